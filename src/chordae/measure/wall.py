"""Thickness of the left ventricle's wall in short-axis slices."""

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Array, Floats, Integers, Mask
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.measure.segments import Bearing, segment_means, slice_levels
from chordae.measure.ventricle import centroid, wall_mask

RAY_ANGLES = np.radians(np.arange(2.5, 360, 5))
RAY_STEP_MM = 0.5
RAY_LENGTH_MM = 80.0
RAY_RADII_MM = np.arange(RAY_STEP_MM / 2, RAY_LENGTH_MM, RAY_STEP_MM)
MIN_WALL_MM = 1.0


def along_rays(image: Array, centre: Floats, pixel_mm: Floats) -> Floats:
    """One slice's values at (RAY_ANGLES, RAY_RADII_MM) from a (row, column)."""
    directions = np.stack([np.sin(RAY_ANGLES), np.cos(RAY_ANGLES)]) / pixel_mm[:, None]
    samples = centre[:, None, None] + directions[:, :, None] * RAY_RADII_MM
    return ndimage.map_coordinates(image.astype(np.float32), samples, order=1)


def ray_lengths(mask: Mask, centre: Floats, pixel_mm: Floats) -> Floats:
    """Millimetres of one slice's `mask` along each ray."""
    return along_rays(mask, centre, pixel_mm).sum(axis=1) * RAY_STEP_MM


def nearest_ray(down_mm: Floats, across_mm: Floats) -> Integers:
    """Which of RAY_ANGLES passes nearest to each offset from the centre."""
    return (np.arctan2(down_mm, across_mm) / (2 * np.pi) * len(RAY_ANGLES) // 1).astype(int) % len(RAY_ANGLES)


def ray_thickness(labels: Integers, pixel_mm: Floats) -> Floats:
    """Thickness in mm along each of RAY_ANGLES from the centre of one slice's cavity; NaN where the wall is open."""
    cavity = labels == Label.LV
    inner, radial = (ray_lengths(mask, centroid(cavity), pixel_mm) for mask in (cavity, wall_mask(labels)))
    # A ray meets a wall that is not circular at a slant, which would make it read thick.
    middle = ndimage.gaussian_filter1d(inner + radial / 2, 2, mode="wrap")
    slope = (np.roll(middle, -1) - np.roll(middle, 1)) / (2 * (RAY_ANGLES[1] - RAY_ANGLES[0]))
    return np.where(radial >= MIN_WALL_MM, radial * middle / np.hypot(middle, slope), np.nan)


def segment_thickness(labels: Integers, grid: Grid, bearing: Bearing, base_first: bool) -> Floats:
    """Mean thickness in mm of each of the 16 segments.

    The thirds are those of this frame's cavity, so they follow the base as it descends.
    """
    held = np.flatnonzero((labels == Label.LV).any(axis=(1, 2)))[:: 1 if base_first else -1]
    rays = np.array([ray_thickness(labels[index], grid.spacing[1:]) for index in held])
    return means_of_rays(rays, bearing)


def means_of_rays(rays: Floats, bearing: Bearing) -> Floats:
    """By segment, for the (cavity slices from base to apex, RAY_ANGLES) values that are finite."""
    return segment_means(np.array([bearing.segments(level, RAY_ANGLES) for level in slice_levels(len(rays))]), rays)
