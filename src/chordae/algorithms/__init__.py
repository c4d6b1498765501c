"""Arrays to arrays, with no knowledge of anatomy."""
