"""Short-axis cine MRI: volumes, ejection fraction, mass and wall thickness."""
