"""Thickness of the left ventricle's wall in short-axis slices."""

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats, Integers, Mask
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.measure.segments import Bearing, segment_means, slice_levels
from chordae.measure.ventricle import cavity_slices, centroid, wall_mask

RAY_ANGLES = np.radians(np.arange(2.5, 360, 5))
RAY_STEP_MM = 0.5
RAY_LENGTH_MM = 80.0
MIN_WALL_MM = 1.0


def ray_lengths(mask: Mask, centre: Floats, pixel_mm: Floats) -> Floats:
    """Millimetres of one slice's `mask` along each of RAY_ANGLES from a (row, column)."""
    radii = np.arange(RAY_STEP_MM / 2, RAY_LENGTH_MM, RAY_STEP_MM)
    directions = np.stack([np.sin(RAY_ANGLES), np.cos(RAY_ANGLES)]) / pixel_mm[:, None]
    samples = centre[:, None, None] + directions[:, :, None] * radii
    return ndimage.map_coordinates(mask.astype(np.float32), samples, order=1).sum(axis=1) * RAY_STEP_MM


def ray_thickness(labels: Integers, pixel_mm: Floats) -> Floats:
    """Thickness in mm along each of RAY_ANGLES from the centre of one slice's cavity; NaN where the wall is open."""
    cavity = labels == Label.LV
    inner, radial = (ray_lengths(mask, centroid(cavity), pixel_mm) for mask in (cavity, wall_mask(labels)))
    # A ray meets a wall that is not circular at a slant, which would make it read thick.
    middle = ndimage.gaussian_filter1d(inner + radial / 2, 2, mode="wrap")
    slope = (np.roll(middle, -1) - np.roll(middle, 1)) / (2 * (RAY_ANGLES[1] - RAY_ANGLES[0]))
    return np.where(radial >= MIN_WALL_MM, radial * middle / np.hypot(middle, slope), np.nan)


def segment_thickness(labels: Integers, grid: Grid, bearing: Bearing) -> Floats:
    """Mean thickness in mm of each of the 16 segments.

    The thirds are those of this frame's cavity, so they follow the base as it descends.
    """
    held = cavity_slices(labels)
    segments = np.array([bearing.segments(level, RAY_ANGLES) for level in slice_levels(len(held))])
    return segment_means(segments, np.array([ray_thickness(labels[index], grid.spacing[1:]) for index in held]))
