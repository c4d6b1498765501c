"""Distances between rings and reference points."""

import numpy as np
from scipy.spatial import KDTree

from chordae.core.arrays import Points
from chordae.measure.rings import closed_path, evenly_spaced


def distance_to_ring(points: Points, ring: Points) -> float:
    """The mean distance in mm from points to a closed, ordered ring."""
    return float(KDTree(evenly_spaced(closed_path(ring), 2000)).query(points)[0].mean())


def distance_between(first: Points, second: Points) -> float:
    """The mean distance between two closed rings, both ways."""
    return (distance_to_ring(first, second) + distance_to_ring(second, first)) / 2


def frame_distances(points: Points | list[Points], rings: Points) -> np.ndarray:
    return np.array([distance_to_ring(own, ring) for own, ring in zip(points, rings, strict=True)])
