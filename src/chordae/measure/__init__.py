"""Anatomy to numbers, defined once for all modalities."""
