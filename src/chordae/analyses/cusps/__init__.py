"""Aortic cusps from 3D echo: multi-atlas label fusion, then a medial model."""
