"""Coherent point drift (Myronenko and Song, 2010) with a low-rank field and only near neighbours."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from chordae.algorithms.alignment import lengths
from chordae.core.arrays import Floats, Points

POINTS = 1200
RANK = 60
NEIGHBOURS = 6
ITERATIONS = 8
SEARCHES = (0, 1, 4)
"""The iterations that seek neighbours anew, which is most of the work. Points soon move too little to change them."""
OUTLIER_SIGMAS = 3.0
START_SIGMA_MM = 4.0
"""Small, which keeps neighbouring frames' correspondences; the usual wide start collapses the shape first."""


def _spread(points: Points, count: int) -> Points:
    return points[np.random.default_rng(0).permutation(len(points))[:count]]


def drift(source: Points, target: Points, width_mm: float, stiffness: float) -> Points:
    """Move `source` smoothly onto `target`. The field is fitted on a sample and then applied to every point."""
    moving, fixed = _spread(source, POINTS), _spread(target, 2 * POINTS)
    centres = moving[:RANK]

    def kernel(points: Points) -> Floats:
        return np.exp(cdist(points, centres, "sqeuclidean") / (-2 * width_mm**2))

    basis, gram = kernel(moving), kernel(centres) + 1e-6 * np.eye(len(centres))
    weights, variance = np.zeros_like(centres), START_SIGMA_MM**2
    for iteration in range(ITERATIONS):
        moved = moving + basis @ weights
        if iteration in SEARCHES:
            partners = KDTree(moved, balanced_tree=False).query(fixed, NEIGHBOURS)[1].T.copy()
        distances = lengths(moved.take(partners, axis=0) - fixed)
        match = np.exp(distances**2 / (-2 * variance))
        match /= match.sum(axis=0) + np.exp(-(OUTLIER_SIGMAS**2) / 2)
        mass = np.bincount(partners.ravel(), match.ravel(), len(moving))
        pull = np.stack([np.bincount(partners.ravel(), (match * x).ravel(), len(moving)) for x in fixed.T], 1)
        system = (basis.T * mass) @ basis + stiffness * variance * gram
        weights = np.linalg.solve(system, basis.T @ (pull - mass[:, None] * moving))
        variance = max(float((match * distances**2).sum() / (3 * mass.sum() + 1e-9)), 1.0)
    return source + kernel(source) @ weights
