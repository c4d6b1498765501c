"""Scans and points in; results out."""
