"""A volume on which solids are painted one over another, with partial volumes at their edges."""

import numpy as np

from chordae.core.arrays import Array, Vector
from chordae.core.grid import Grid
from chordae.simulate.shapes import Pose, Shape, Tube, nodes

AIR_HU, LUNG_HU, FAT_HU, TISSUE_HU, PLAIN_BLOOD_HU = -1000.0, -820.0, -95.0, 50.0, 45.0
BLOCK = 4
"""A shape is evaluated once for each block of this many voxels a side, and per voxel only near its surface."""
NEAR_MM = 4.6
"""Half a block's diagonal, and a margin for shapes whose distances are only approximate."""


class Canvas:
    """HU and heart labels on 1 mm voxels along the scanner's axes."""

    def __init__(self, low: Vector, high: Vector) -> None:
        blocks = np.ceil((high - low) / BLOCK).astype(int)[::-1]
        self.grid = Grid.axial(tuple(blocks * BLOCK), low, 1.0)
        self.hu = np.full(self.grid.shape, AIR_HU, np.float32)
        self.labels = np.zeros(self.grid.shape, np.uint8)
        self._centres = nodes(Grid.axial(tuple(blocks), low + (BLOCK - 1) / 2, BLOCK)).reshape(*blocks, 3)
        self._offsets = nodes(Grid.axial((BLOCK,) * 3, np.full(3, (1 - BLOCK) / 2), 1.0))

    def paint(self, pose: Pose, shape: Shape, hu: float | Shape, label: int | Shape | None = None) -> None:
        """Fill a shape that is written in `pose`. The HU and the label may be functions of position too."""
        window = self._window(pose, shape)
        centres = pose.local(self._centres[window].reshape(-1, 3))
        distance = shape(centres) * pose.scale
        solid = distance < -NEAR_MM if not (callable(hu) or callable(label)) else np.zeros(len(distance), bool)
        near = (distance < NEAR_MM) & ~solid
        values, labels = (_in_blocks(volume)[window] for volume in (self.hu, self.labels))
        inside, edge = solid.reshape(values.shape[:3]), near.reshape(values.shape[:3])
        if solid.any():
            values[inside] = hu
            if label is not None:
                labels[inside] = label

        offsets = self._offsets @ (pose.axes.T / pose.scale).astype(np.float32)
        points = (centres[near][:, None] + offsets).reshape(-1, 3)
        distance = shape(points) * np.float32(pose.scale)
        under = values[edge].reshape(-1)
        under += np.clip(0.5 - distance, 0, 1) * ((hu(points) if callable(hu) else np.float32(hu)) - under)
        values[edge] = under.reshape(-1, BLOCK, BLOCK, BLOCK)
        if label is not None:
            named, covered = labels[edge].reshape(-1), distance < 0
            named[covered] = label(points[covered]) if callable(label) else label
            labels[edge] = named.reshape(-1, BLOCK, BLOCK, BLOCK)

    def _window(self, pose: Pose, shape: Shape) -> tuple[slice, ...]:
        """The blocks that a shape can reach, where that is known."""
        if not isinstance(shape, Tube):
            return (slice(None),) * 3
        indices = self.grid.to_index(pose.outer(shape.knots[:, :3]))
        reach = shape.knots[:, 3].max() * pose.scale + 1
        low, high = (indices.min(axis=0) - reach) // BLOCK, (indices.max(axis=0) + reach) // BLOCK + 1
        return tuple(slice(max(int(start), 0), max(int(end), 0)) for start, end in zip(low, high, strict=True))


def _in_blocks(volume: Array) -> Array:
    """A view whose first three axes choose a block."""
    slices, rows, columns = np.array(volume.shape) // BLOCK
    return volume.reshape(slices, BLOCK, rows, BLOCK, columns, BLOCK).transpose(0, 2, 4, 1, 3, 5)
