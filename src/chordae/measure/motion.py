"""How far the base of the heart moves."""

import numpy as np

from chordae.algorithms.alignment import plane_normal, unit
from chordae.core.arrays import Floats, Points, Vector


def excursion(ring: Points, apex: Vector) -> Floats:
    """Travel of a (frames, points, 3) ring toward the apex, in mm from its highest position."""
    # Projected on the normal of the beat's mean plane, so that sideways rocking does not count as descent.
    axis = unit(np.mean([plane_normal(points, apex) for points in ring], axis=0))
    position = ring.mean(axis=1) @ axis
    return position - position.min()


def strain(lengths: Floats) -> Floats:
    """Change from the greatest length, in per cent."""
    return 100 * (lengths / lengths.max() - 1)
