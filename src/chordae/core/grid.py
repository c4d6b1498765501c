"""Where the voxels of an array lie in the patient."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Floats, Mask, Points, Vector
from chordae.core.errors import Refusal

MIN_VOXEL_MM3 = 1e-9


@dataclass(frozen=True, eq=False)
class Grid:
    """A (slice, row, column) array's shape, and the 4 × 4 map from an index in that order to LPS millimetres.

    The axes may have either handedness and need not be perpendicular (gantry tilt).
    """

    shape: tuple[int, int, int]
    affine: Floats

    def __post_init__(self) -> None:
        if len(self.shape) != 3 or min(self.shape) < 1:
            raise Refusal(f"Expected a volume with three non-empty axes, but its shape is {self.shape}.")
        if not np.isfinite(self.affine).all() or self.voxel_volume < MIN_VOXEL_MM3:
            raise Refusal("The scan's header gives its voxels no size or direction. Export it again with its geometry.")

    @classmethod
    def from_axes(cls, shape: tuple[int, ...], origin: Vector, steps: Floats) -> "Grid":
        """A grid whose first voxel is centred on `origin`; row n of `steps` is one step along array axis n."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = np.transpose(steps), origin
        slices, rows, columns = (int(size) for size in shape)
        return cls((slices, rows, columns), affine)

    @classmethod
    def axial(cls, shape: tuple[int, ...], origin: Vector, spacing: float | Floats) -> "Grid":
        """A grid of axial slices, with `spacing` in array order (z, y, x)."""
        return cls.from_axes(shape, origin, np.eye(3)[::-1] * np.broadcast_to(spacing, 3)[:, None])

    @property
    def spacing(self) -> Floats:
        """Millimetres per step along each array axis."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_volume(self) -> float:
        """In mm³."""
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @property
    def corners(self) -> Points:
        """The centres of the eight outermost voxels."""
        return self.to_world(np.array(list(np.ndindex(2, 2, 2))) * (np.array(self.shape) - 1))

    def part(self, box: tuple[slice, ...]) -> "Grid":
        """The grid of `array[box]`, for slices with a start of 0 or more and no step."""
        shape = tuple(min(side.stop, size) - side.start for side, size in zip(box, self.shape, strict=True))
        return Grid.from_axes(shape, self.to_world(np.array([side.start for side in box])), self.affine[:3, :3].T)

    def padded(self) -> "Grid":
        """The grid of `np.pad(array, 1)`."""
        return Grid.from_axes(tuple(size + 2 for size in self.shape), self.to_world(-np.ones(3)), self.affine[:3, :3].T)

    def to_world(self, indices: Floats) -> Points:
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points: Points) -> Floats:
        return (points - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def contains(self, points: Points) -> Mask:
        """Whether each point lies in some voxel."""
        index = self.to_index(points)
        return ((index >= -0.5) & (index <= np.array(self.shape) - 0.5)).all(axis=-1)
