"""Distances in mm between points, and from points to rings and arcs."""

import numpy as np
from scipy.spatial import KDTree

from chordae.core.arrays import Floats, Points
from chordae.measure.rings import closed_path, evenly_spaced

PATH_SAMPLES = 2000
"""Under 0.1 mm apart on any valve."""


def point_distances(found: Points, reference: Points) -> Floats:
    """Between namesakes: (..., 3) to (...)."""
    return np.linalg.norm(np.subtract(found, reference), axis=-1)


def distances_to_path(points: Points, path: Points) -> Floats:
    """From each point to an open, ordered path."""
    return KDTree(evenly_spaced(path, PATH_SAMPLES)).query(points)[0]


def distance_to_ring(points: Points, ring: Points) -> float:
    """The mean distance from points to a closed, ordered ring."""
    return float(distances_to_path(points, closed_path(ring)).mean())


def distance_between(first: Points, second: Points) -> float:
    """The mean distance between two closed rings, both ways."""
    return (distance_to_ring(first, second) + distance_to_ring(second, first)) / 2


def frame_distances(points: Points | list[Points], rings: Points) -> Floats:
    """`distance_to_ring` in each frame."""
    return np.array([distance_to_ring(own, ring) for own, ring in zip(points, rings, strict=True)])
