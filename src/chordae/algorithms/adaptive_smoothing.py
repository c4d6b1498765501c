"""Edge-preserving smoothing by local and contextual discontinuities (Chen, as used by Lynch, Ghita and Whelan)."""

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats


def adaptive_smoothing(
    images: Floats, alpha: float, theta: float, edge_scale: float, radius: int, passes: int
) -> Floats:
    """Smooth each of (..., rows, columns). `edge_scale` is the paper's S, in the images' own grey levels.

    Each pass moves a pixel toward the weighted mean of its eight neighbours. Both weights fall as a discontinuity
    rises, which fixes the signs that the paper's text has lost: η = exp(−α Φ(σ̃², θ)) and γ = exp(−E / S).
    """
    smooth: Floats = images.astype(np.float32)
    gain = np.exp(-np.float32(alpha) * contextual_discontinuity(smooth, radius, theta))
    for _ in range(passes):
        weights = gain * np.exp(-local_discontinuity(smooth) / np.float32(edge_scale))
        total = _neighbour_sum(weights)
        pull = _neighbour_sum(weights * smooth) - total * smooth
        smooth = smooth + gain * pull / np.maximum(total, np.finfo(np.float32).tiny)
    return smooth


def local_discontinuity(images: Floats) -> Floats:
    """E: the mean absolute difference across each pixel, horizontally, vertically and along both diagonals."""
    around = _neighbours(images)
    return np.sum([np.abs(around[n] - around[-1 - n]) for n in range(4)], axis=0) / 4


def contextual_discontinuity(images: Floats, radius: int, theta: float) -> Floats:
    """Φ: the variance around each pixel, scaled to 0-1 over its image, and zero where it is below `theta`."""
    mean, mean_square = (ndimage.uniform_filter(each, 2 * radius + 1, axes=(-2, -1)) for each in (images, images**2))
    variance = mean_square - mean**2
    variance -= variance.min(axis=(-2, -1), keepdims=True)
    variance /= np.maximum(variance.max(axis=(-2, -1), keepdims=True), np.finfo(np.float32).tiny)
    return variance * (variance >= theta)


def _neighbours(images: Floats) -> list[Floats]:
    """The eight shifted images, ordered so that opposite neighbours are equally far from either end."""
    rows, columns = images.shape[-2:]
    padded = np.pad(images, [(0, 0)] * (images.ndim - 2) + [(1, 1)] * 2, mode="edge")
    return [padded[..., r : r + rows, c : c + columns] for r in range(3) for c in range(3) if (r, c) != (1, 1)]


def _neighbour_sum(images: Floats) -> Floats:
    first, *others = _neighbours(images)
    return sum(others, first)
