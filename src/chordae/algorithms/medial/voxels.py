"""A medial sheet's balls as a label map."""

import numpy as np

from chordae.core.anatomy import Mesh
from chordae.core.arrays import Floats, Integers
from chordae.core.grid import Grid
from chordae.core.kernels import kernel

STEPS = 4
BALL_PLACES = np.array([(i, j, STEPS - i - j) for i in range(STEPS + 1) for j in range(STEPS + 1 - i)]) / STEPS
"""Where balls are set in each triangle: close enough that the hollows between them are a hundredth of a radius."""


@kernel(fastmath=True)
def _paint(labels: Integers, depths: Floats, balls: Floats, reach: Floats, values: Integers, steps: Floats) -> None:
    for n in range(len(balls)):
        k0, j0, i0, radius = balls[n, 0], balls[n, 1], balls[n, 2], balls[n, 3]
        dk, dj, di = radius * reach[0], radius * reach[1], radius * reach[2]
        for k in range(max(int(k0 - dk + 1), 0), min(int(k0 + dk + 1), labels.shape[0])):
            for j in range(max(int(j0 - dj + 1), 0), min(int(j0 + dj + 1), labels.shape[1])):
                for i in range(max(int(i0 - di + 1), 0), min(int(i0 + di + 1), labels.shape[2])):
                    square = 0.0
                    for axis in range(3):
                        square += (
                            steps[axis, 0] * (k - k0) + steps[axis, 1] * (j - j0) + steps[axis, 2] * (i - i0)
                        ) ** 2
                    depth = radius - np.sqrt(square)
                    if depth > depths[k, j, i]:
                        depths[k, j, i], labels[k, j, i] = depth, values[n]


def sheet_labels(sheet: Mesh, grid: Grid) -> Integers:
    """Each voxel whose centre is in some ball takes the label of the face whose ball holds it deepest."""
    assert sheet.radii is not None and sheet.face_labels is not None
    steps = np.ascontiguousarray(grid.affine[:3, :3])
    indices, reach = grid.to_index(sheet.vertices), np.linalg.norm(np.linalg.inv(steps), axis=1)
    margin = reach * sheet.radii.max() + 1
    low, high = np.clip([indices.min(axis=0) - margin, indices.max(axis=0) + margin + 1], 0, grid.shape).astype(int)
    balls = (BALL_PLACES @ np.column_stack([indices - low, sheet.radii])[sheet.faces]).reshape(-1, 4)
    values, box = np.repeat(sheet.face_labels, len(BALL_PLACES)).astype(np.uint8), np.zeros(high - low, np.uint8)
    _paint(box, np.zeros(box.shape, np.float32), balls, reach, values, steps)
    labels = np.zeros(grid.shape, np.uint8)
    labels[tuple(map(slice, low, high))] = box
    return labels
