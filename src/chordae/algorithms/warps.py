"""An affine map after a sum of B-spline displacement fields, and volumes pulled through it."""

from dataclasses import dataclass

import numpy as np

from chordae.algorithms.alignment import Transform
from chordae.algorithms.separable import along_axes
from chordae.core.arrays import Array, Floats, Integers
from chordae.core.grid import Grid
from chordae.core.kernels import kernel

IDENTITY = Transform(np.eye(3), np.zeros(3))


def offsets(grid: Grid) -> list[Floats]:
    """Each voxel's distance in mm from the grid's middle, along each axis."""
    return [(np.arange(size) - (size - 1) / 2) * step for size, step in zip(grid.shape, grid.spacing, strict=True)]


def spline_rows(positions: Floats, knots: int, spacing: float) -> Floats:
    """The cubic B-spline weights at each position, of `knots` knots that lie evenly about zero."""
    distance = np.abs(positions[:, None] / spacing - (np.arange(knots) - (knots - 1) / 2))
    return ((np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Spline:
    spacing: float
    coefficients: Floats
    """(3, knots, knots, knots) in mm along the fixed grid's axes, about its middle."""

    def bases(self, grid: Grid) -> list[Floats]:
        counts = self.coefficients.shape[1:]
        return [spline_rows(axis, count, self.spacing) for axis, count in zip(offsets(grid), counts, strict=True)]


@dataclass(frozen=True, eq=False)
class Warp:
    """From a fixed volume to a moving one. Splines hold for any grid with the fixed one's middle and axes."""

    affine: Transform
    splines: tuple[Spline, ...] = ()

    def field(self, grid: Grid) -> Floats:
        """(3, slices, rows, columns) displacements in mm along the grid's axes."""
        total = np.zeros((3, *grid.shape), np.float32)
        for spline in self.splines:
            total += along_axes(spline.bases(grid), spline.coefficients)
        return total

    def index_maps(self, grid: Grid, moving: Grid) -> tuple[Floats, Floats]:
        """What takes a fixed index (3 × 4) and a displacement (3 × 3) to a moving index."""
        world = np.eye(4)
        world[:3, :3], world[:3, 3] = self.affine.matrix, self.affine.shift
        matrix = (np.linalg.inv(moving.affine) @ world @ grid.affine)[:3]
        return matrix.astype(np.float32), (matrix[:, :3] / grid.spacing).astype(np.float32)

    def pull(self, volumes: Array, moving: Grid, grid: Grid) -> Floats:
        """(n, ...) moving volumes on the fixed `grid`. Their outermost voxels continue for ever."""
        field, maps = self.field(grid), self.index_maps(grid, moving)
        return np.stack([warped(np.ascontiguousarray(volume, np.float32), *maps, field)[0] for volume in volumes])

    def pull_labels(self, labels: Integers, moving: Grid, grid: Grid) -> Integers:
        """Each label is interpolated by itself, which keeps thin sheets smoother than the nearest voxel would."""
        return likeliest(self.pull(each_label(labels, int(labels.max())), moving, grid))


def on_grid(target: Grid, volume: Array, grid: Grid) -> Floats:
    """A volume's trilinear values on another grid. Its outermost voxels continue for ever."""
    return Warp(IDENTITY).pull(volume[None], grid, target)[0]


def each_label(labels: Integers, count: int = 3) -> Floats:
    """A label map as the probabilities of labels 1 to `count`."""
    return (labels == np.arange(1, count + 1, dtype=np.uint8)[:, None, None, None]).astype(np.float32)


def likeliest(probabilities: Floats) -> Integers:
    """The label map of the probabilities of labels 1, 2, …. It is 0 where together they are under a half."""
    inside = probabilities.sum(axis=0) >= 0.5
    labels = np.zeros(inside.shape, np.uint8)
    labels[inside] = probabilities[:, inside].argmax(axis=0) + 1
    return labels


@kernel(fastmath=True, error_model="numpy")
def warped(volume: Floats, matrix: Floats, by_field: Floats, field: Floats) -> tuple[Floats, Floats]:
    """Trilinear values at each displaced voxel, and their (3, ...) slopes along the moving volume's axes."""
    _, slices, rows, columns = field.shape
    values, slopes = np.empty((slices, rows, columns), np.float32), np.empty(field.shape, np.float32)
    flat, row, plane = volume.ravel(), np.uint32(volume.shape[2]), np.uint32(volume.shape[1] * volume.shape[2])
    # Each row is done in passes, so that all but the fetching of voxels is vectorised.
    corner, one = np.empty(columns, np.uint32), np.uint32(1)
    share, free = np.empty((3, columns), np.float32), np.empty((3, columns), np.float32)
    cell = np.empty((8, columns), np.float32)
    for k in range(slices):
        for j in range(rows):
            corner[:] = 0
            for axis in range(3):
                start = np.float32(matrix[axis, 0] * k + matrix[axis, 1] * j + matrix[axis, 3])
                step, last = matrix[axis, 2], np.float32(volume.shape[axis] - 1.001)
                a, b, c, size = by_field[axis, 0], by_field[axis, 1], by_field[axis, 2], np.uint32(volume.shape[axis])
                for i in range(columns):
                    at = start + step * np.float32(i) + a * field[0, k, j, i] + b * field[1, k, j, i]
                    at += c * field[2, k, j, i]
                    within = min(max(at, np.float32(0)), last)
                    whole = np.int32(within)
                    corner[i] = corner[i] * size + np.uint32(whole)
                    share[axis, i], free[axis, i] = within - np.float32(whole), np.float32(within == at)
            for i in range(columns):
                near, far = corner[i], corner[i] + plane
                cell[0, i], cell[1, i], cell[2, i] = flat[near], flat[near + one], flat[near + row]
                cell[3, i], cell[4, i], cell[5, i] = flat[near + row + one], flat[far], flat[far + one]
                cell[6, i], cell[7, i] = flat[far + row], flat[far + row + one]
            for i in range(columns):
                z, y, x = share[0, i], share[1, i], share[2, i]
                d0, d1 = cell[1, i] - cell[0, i], cell[3, i] - cell[2, i]
                d2, d3 = cell[5, i] - cell[4, i], cell[7, i] - cell[6, i]
                v0, v2 = cell[0, i] + x * d0, cell[4, i] + x * d2
                e0, e2 = cell[2, i] + x * d1 - v0, cell[6, i] + x * d3 - v2
                v0, v2, d0, d2 = v0 + y * e0, v2 + y * e2, d0 + y * (d1 - d0), d2 + y * (d3 - d2)
                values[k, j, i] = v0 + z * (v2 - v0)
                slopes[0, k, j, i] = (v2 - v0) * free[0, i]
                slopes[1, k, j, i] = (e0 + z * (e2 - e0)) * free[1, i]
                slopes[2, k, j, i] = (d0 + z * (d2 - d0)) * free[2, i]
    return values, slopes
