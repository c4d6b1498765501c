"""Smoothing the paths of points through a beat without flattening their peaks."""

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats, Points

FEWEST_FRAMES = 5
OUTLIER_MM = 1.5


def _trend(paths: Points, driver: Floats) -> Points:
    """The part of (frames, points, 3) paths that follows `driver` in a straight line, ignoring stray frames."""
    design = np.column_stack([np.ones(len(driver)), (driver - driver.mean()) / (driver.std() + 1e-9)])
    weights = np.ones(paths.shape[:2])
    for _ in range(6):
        normal = np.einsum("fp,fi,fj->pij", weights, design, design) + np.diag([0, 1e-6])
        trend = np.einsum(
            "fi,pic->fpc", design, np.linalg.solve(normal, np.einsum("fp,fi,fpc->pic", weights, design, paths))
        )
        weights = 1 / (1 + ((paths - trend) ** 2).sum(axis=2) / OUTLIER_MM**2)
    return trend


def consensus(paths: Points, driver: Floats, cyclic: bool) -> Points:
    """Where the other frames expect each frame's points, given a signal such as a volume that moves with them."""
    if len(paths) < FEWEST_FRAMES:
        return paths
    trend = _trend(paths, driver)
    return trend + ndimage.median_filter(
        paths - trend, (len(paths) // 8 * 2 + 3, 1, 1), mode="wrap" if cyclic else "mirror"
    )


def smooth_paths(paths: Points, driver: Floats, cyclic: bool, width: float) -> Points:
    """Keep what follows `driver`, and blur the rest over `width` frames."""
    if len(paths) < FEWEST_FRAMES:
        return paths
    trend = _trend(paths, driver)
    return trend + ndimage.gaussian_filter1d(paths - trend, width, axis=0, mode="wrap" if cyclic else "nearest")
