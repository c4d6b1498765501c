"""How far scar reaches round and through the wall of a short-axis label map."""

import numpy as np

from chordae.core.arrays import Floats, Integers, Mask
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.measure.segments import Bearing, segment_map, segment_means
from chordae.measure.ventricle import cavity_slices, centroid, wall_mask
from chordae.measure.wall import MIN_WALL_MM, means_of_rays, ray_lengths

LEAST_SCAR_MM = 1.0
"""A ray with less only grazes the scar."""
LEAST_CAVITY_MM2 = 20.0
"""Rays from a mere speck of cavity run along the wall, and not across it."""


def scar_mask(labels: Integers) -> Mask:
    """Scar, of which no-reflow is a part."""
    return (labels == Label.SCAR.value) | (labels == Label.NO_REFLOW.value)


def segment_extent(labels: Integers, grid: Grid, bearing: Bearing) -> Floats:
    """The percentage of each of the 16 segments' wall that is scar."""
    return segment_means(segment_map(labels, grid, bearing), 100.0 * scar_mask(labels))


def ray_transmurality(labels: Integers, grid: Grid) -> Floats:
    """(cavity slices from base to apex, rays): scar's percentage of the wall's thickness; NaN where it has none."""
    shares = []
    for plane in labels[cavity_slices(labels)]:
        cavity = plane == Label.LV
        centre, is_open = centroid(cavity), cavity.sum() * grid.spacing[1:].prod() >= LEAST_CAVITY_MM2
        scar, wall = (ray_lengths(mask, centre, grid.spacing[1:]) for mask in (scar_mask(plane), wall_mask(plane)))
        shares.append(np.where(is_open & (scar >= LEAST_SCAR_MM), 100 * scar / np.maximum(wall, MIN_WALL_MM), np.nan))
    return np.array(shares)


def segment_transmurality(labels: Integers, grid: Grid, bearing: Bearing, extent: Floats) -> Floats:
    """The mean over each segment's scarred rays. Where its `extent` is 0, or NaN for want of wall, so is this."""
    means = means_of_rays(ray_transmurality(labels, grid), bearing)
    # A ray at a segment's edge can graze its neighbour's scar.
    return np.where(extent > 0, np.nan_to_num(means), extent)
