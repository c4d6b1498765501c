"""Continuous medial models: a smooth sheet with a radius at each point, whose balls fill a thin object."""
