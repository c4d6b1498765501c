"""Local cross-correlation between a fixed volume and others on its grid, with its exact derivative."""

import numpy as np

from chordae.algorithms.separable import along_axes, gaussian_rows, spread_evenly
from chordae.core.arrays import Floats

WINDOW_STEP = 1.4
"""Windows lie this many standard deviations apart. Closer ones would cost more and say the same."""


class LocalCorrelation:
    """The weighted mean of the correlation in Gaussian windows of `sigma` voxels.

    A window whose variance is below `noise` counts for little, so that speckle in blood is not matched.
    """

    def __init__(self, fixed: Floats, weights: Floats, sigma: float, noise: float) -> None:
        self.fixed, self.noise = fixed, noise
        self.windows = [gaussian_rows(spread_evenly(size, WINDOW_STEP * sigma), size, sigma) for size in fixed.shape]
        self.mean, square, self.weights = along_axes(self.windows, np.stack([fixed, fixed**2, weights]))
        self.variance = np.maximum(square - self.mean**2, 0) + noise
        self.weights /= max(self.weights.sum(), 1e-9)

    def __call__(self, moved: Floats) -> tuple[float, Floats]:
        """The score, from -1 to 1, and its derivative by each voxel of `moved`."""
        mean, square, product = (along_axes(self.windows, v) for v in (moved, moved * moved, moved * self.fixed))
        variance = np.maximum(square - mean**2, 0) + self.noise
        by_product = self.weights / np.sqrt(variance * self.variance)
        scores = by_product * (product - mean * self.mean)
        by_square = scores / variance
        pulls = np.stack([by_product, by_square, by_square * mean - by_product * self.mean])
        slope, by_moved, constant = along_axes([window.T for window in self.windows], pulls)
        slope *= self.fixed
        by_moved *= moved
        slope -= by_moved
        slope += constant
        return float(scores.sum()), slope
