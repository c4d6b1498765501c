"""DICOM in and out. `study.py` is where reading starts."""
