"""Linear maps that act on each axis of a volume in turn, as three small matrix products."""

from collections.abc import Sequence

import numpy as np

from chordae.core.arrays import Array, Floats
from chordae.core.grid import Grid

LEAST_SIGMA = 0.45
"""In voxels. A narrower Gaussian would not interpolate between them."""


def along_axes(matrices: Sequence[Floats], volumes: Floats) -> Floats:
    """Apply an (out, in) matrix to each of the last three axes."""
    slices, rows, columns = matrices
    lead = volumes.shape[:-3]

    def across_slices(values: Floats) -> Floats:
        return (slices @ values.reshape(*lead, values.shape[-3], -1)).reshape(*lead, -1, *values.shape[-2:])

    def within_slices(values: Floats) -> Floats:
        return rows @ (values.reshape(-1, values.shape[-1]) @ columns.T).reshape(*values.shape[:-1], -1)

    # The product across slices is the efficient one, so it gets the larger array.
    if len(slices) < volumes.shape[-3]:
        return within_slices(across_slices(volumes))
    return across_slices(within_slices(volumes))


def gaussian_rows(centres: Floats, size: int, sigma: float) -> Floats:
    """A row of Gaussian weights over `size` samples for each centre, each summing to 1."""
    squares = ((np.arange(size) - centres[:, None]) / sigma) ** 2
    squares -= squares.min(axis=1, keepdims=True)
    # Tails are cut, since products with denormal numbers are very slow.
    weights = np.exp(-squares / 2) * (squares < 12)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def spread_evenly(size: int, step: float) -> Floats:
    """Indices `step` apart that span `size` samples, about the same middle."""
    count = max(round(size / step), 2)
    return (size - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)


def blurred(volumes: Floats, grid: Grid, sigma_mm: float) -> Floats:
    sizes = zip(grid.shape, sigma_mm / grid.spacing, strict=True)
    return along_axes([gaussian_rows(np.arange(size), size, sigma) for size, sigma in sizes], volumes)


def smoothed(volume: Array, grid: Grid, sigma_mm: float, spacing_mm: float) -> tuple[Floats, Grid]:
    """A blurred copy on a grid of another spacing, with the same middle and axes."""
    steps = spacing_mm / grid.spacing
    centres = [spread_evenly(size, step) for size, step in zip(grid.shape, steps, strict=True)]
    sigmas = np.maximum(sigma_mm / grid.spacing, LEAST_SIGMA)
    matrices = [gaussian_rows(centres[n], grid.shape[n], sigmas[n]) for n in range(3)]
    values = along_axes(matrices, volume.astype(np.float32, copy=False))
    origin = grid.to_world(np.array([axis[0] for axis in centres]))
    return values, Grid.from_axes(values.shape, origin, (grid.affine[:3, :3] * steps).T)
