"""Reading a volume between its voxels."""

import numpy as np

from chordae.core.arrays import Array, Floats, Points
from chordae.core.grid import Grid
from chordae.core.kernels import kernel


@kernel(fastmath=True, inline="always")
def interpolate(volume: Array, z: float, y: float, x: float, outside: float) -> float:
    """The trilinear value at an index. The outermost voxels reach half a step beyond their centres."""
    depth, height, width = volume.shape
    if not (-0.5 <= z <= depth - 0.5 and -0.5 <= y <= height - 0.5 and -0.5 <= x <= width - 0.5):
        return outside
    z, y, x = max(z, 0.0), max(y, 0.0), max(x, 0.0)
    z0, y0, x0 = int(z), int(y), int(x)
    z1, y1, x1 = min(z0 + 1, depth - 1), min(y0 + 1, height - 1), min(x0 + 1, width - 1)
    z, y, x = z - z0, y - y0, x - x0
    near = (volume[z0, y0, x0] * (1 - x) + volume[z0, y0, x1] * x) * (1 - y)
    near += (volume[z0, y1, x0] * (1 - x) + volume[z0, y1, x1] * x) * y
    far = (volume[z1, y0, x0] * (1 - x) + volume[z1, y0, x1] * x) * (1 - y)
    far += (volume[z1, y1, x0] * (1 - x) + volume[z1, y1, x1] * x) * y
    return near * (1 - z) + far * z


@kernel()
def _sample(volume: Array, points: Points, to_index: Floats, outside: float) -> Floats:
    values = np.empty(len(points), np.float32)
    for n in range(len(points)):
        a, b, c = points[n]
        z = to_index[0, 0] * a + to_index[0, 1] * b + to_index[0, 2] * c + to_index[0, 3]
        y = to_index[1, 0] * a + to_index[1, 1] * b + to_index[1, 2] * c + to_index[1, 3]
        x = to_index[2, 0] * a + to_index[2, 1] * b + to_index[2, 2] * c + to_index[2, 3]
        values[n] = interpolate(volume, z, y, x, outside)
    return values


def sample(volume: Array, grid: Grid, points: Points, outside: float = 0.0) -> Floats:
    """Trilinear values at (..., 3) points."""
    flat = np.ascontiguousarray(points, np.float64).reshape(-1, 3)
    return _sample(volume, flat, np.linalg.inv(grid.affine), float(outside)).reshape(points.shape[:-1])


def nearest(volume: Array, grid: Grid, points: Points) -> Array:
    """The value of the voxel that holds each point, and zero outside the volume."""
    index = np.rint(grid.to_index(points)).astype(np.intp)
    within = np.clip(index, 0, np.array(grid.shape) - 1)
    return volume[within[..., 0], within[..., 1], within[..., 2]] * (index == within).all(axis=-1)


@kernel(fastmath=True)
def _block_means(volume: Array, low: Array, shape: Array, block: Array) -> Floats:
    means = np.empty((shape[0], shape[1], shape[2]), np.float32)
    line = np.empty(shape[2] * block[2], np.float32)
    share = np.float32(1 / block.prod())
    for z in range(shape[0]):
        for y in range(shape[1]):
            line[:] = 0
            for dz in range(block[0]):
                for dy in range(block[1]):
                    row = volume[low[0] + z * block[0] + dz, low[1] + y * block[1] + dy, low[2] :]
                    for x in range(len(line)):
                        line[x] += row[x]
            for x in range(shape[2]):
                total = np.float32(0)
                for dx in range(block[2]):
                    total += line[x * block[2] + dx]
                means[z, y, x] = total * share
    return means


@kernel(fastmath=True)
def _fill(target: Array, volume: Floats, to_index: Floats, outside: float) -> None:
    for k in range(target.shape[0]):
        for j in range(target.shape[1]):
            z = to_index[0, 0] * k + to_index[0, 1] * j + to_index[0, 3]
            y = to_index[1, 0] * k + to_index[1, 1] * j + to_index[1, 3]
            x = to_index[2, 0] * k + to_index[2, 1] * j + to_index[2, 3]
            for i in range(target.shape[2]):
                value = interpolate(
                    volume, z + to_index[0, 2] * i, y + to_index[1, 2] * i, x + to_index[2, 2] * i, outside
                )
                target[k, j, i] = np.rint(min(max(value, -32768.0), 32767.0))


@kernel(fastmath=True)
def _fill_rows(target: Array, volume: Floats, to_index: Floats, outside: float) -> None:
    """`_fill` for grids whose rows run the same way: four whole rows are blended at a time, which vectorises."""
    depth, height, width = volume.shape
    line = np.empty(width + 1, np.float32)
    for k in range(target.shape[0]):
        for j in range(target.shape[1]):
            z = to_index[0, 0] * k + to_index[0, 1] * j + to_index[0, 3]
            y = to_index[1, 0] * k + to_index[1, 1] * j + to_index[1, 3]
            start = to_index[2, 0] * k + to_index[2, 1] * j + to_index[2, 3]
            if not (-0.5 <= z <= depth - 0.5 and -0.5 <= y <= height - 0.5):
                target[k, j] = outside
                continue
            z, y = max(z, 0.0), max(y, 0.0)
            line[:] = 0
            for plane, z_share in ((int(z), 1 - z % 1), (min(int(z) + 1, depth - 1), z % 1)):
                for row, y_share in ((int(y), 1 - y % 1), (min(int(y) + 1, height - 1), y % 1)):
                    source, share = volume[plane, row], np.float32(z_share * y_share)
                    for i in range(width):
                        line[i] += share * source[i]
            line[width] = line[width - 1]
            for i in range(target.shape[2]):
                x = start + to_index[2, 2] * i
                before = int(min(max(x, 0.0), width - 1.0))
                value = line[before] + max(x - before, 0.0) * (line[before + 1] - line[before])
                target[k, j, i] = np.rint(min(max(value, -32768.0), 32767.0)) if -0.5 <= x <= width - 0.5 else outside


def resample(volume: Array, grid: Grid, target: Grid, outside: float) -> Array:
    """An int16 copy on an isotropic grid. Finer voxels are averaged first, so that noise falls instead of aliasing."""
    size = np.array(grid.shape)
    block = np.clip(np.floor(target.spacing[0] / grid.spacing + 0.25).astype(np.int64), 1, size)
    reach = grid.to_index(target.corners)
    low = np.clip((np.floor(reach.min(axis=0) / block).astype(np.int64) - 1) * block, 0, size - block)
    high = np.clip(np.ceil(reach.max(axis=0)).astype(np.int64) + 2 * block, low + block, size)
    shape = (high - low) // block
    coarse = Grid.from_axes(tuple(shape), grid.to_world(low + (block - 1) / 2), (grid.affine[:3, :3] * block).T)
    result = np.empty(target.shape, np.int16)
    means = _block_means(np.ascontiguousarray(volume), low, shape, block)
    to_index = np.linalg.inv(coarse.affine) @ target.affine
    fill = _fill_rows if np.abs(to_index[:2, 2]).max() < 1e-9 else _fill
    fill(result, means, to_index, float(outside))
    return result
