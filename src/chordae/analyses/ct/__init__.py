"""Contrast CT: chambers, both annuli and function."""
