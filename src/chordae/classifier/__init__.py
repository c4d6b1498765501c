"""The regurgitation classifier of On et al.: features of many studies to a model, with an honest estimate of it."""
