"""A short-axis stack in one standard axis order, so that results do not depend on how a file stored it."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Array, Floats
from chordae.core.grid import Grid

# Directions in LPS. None is parallel or perpendicular to a patient axis, so axis-aligned files meet no tie.
TOWARD_APEX = np.array([0.7, -0.55, -0.45])
DOWN_THE_SCREEN = np.array([0.1, 0.2, -0.97])
ACROSS_THE_SCREEN = np.array([0.6, 0.8, 0.05])
MIN_SLICE_TO_PIXEL_RATIO = 1.2


@dataclass(frozen=True, eq=False)
class StandardOrder:
    """Slices from base to apex and shown as seen from the apex, if the header is true to the patient."""

    axes: tuple[int, int, int]
    """The stored axis behind each standard one."""
    flipped: tuple[int, ...]
    """The standard axes that run against the stored ones, counted from the end."""
    grid: Grid

    @classmethod
    def of(cls, stored: Grid) -> "StandardOrder":
        steps, spacing = stored.affine[:3, :3].T, stored.spacing
        thick = spacing.max() > MIN_SLICE_TO_PIXEL_RATIO * np.median(spacing)
        across = int(np.argmax(spacing) if thick else np.argmin(stored.shape))
        in_plane = [axis for axis in range(3) if axis != across]
        down, sideways = sorted(in_plane, key=lambda axis: -abs(steps[axis] @ DOWN_THE_SCREEN) / spacing[axis])
        order = [across, down, sideways]
        steps, shape = steps[order], np.array(stored.shape)[order]
        against = (steps * [TOWARD_APEX, DOWN_THE_SCREEN, ACROSS_THE_SCREEN]).sum(axis=1) < 0
        origin = stored.affine[:3, 3] + (against * (shape - 1)) @ steps
        grid = Grid.from_axes(tuple(shape), origin, np.where(against[:, None], -steps, steps))
        return cls((across, down, sideways), tuple(int(axis) - 3 for axis in np.flatnonzero(against)), grid)

    def standard(self, frames: Array) -> Array:
        """A view of stored (frames, ·, ·, ·) as (frames, slices, rows, columns)."""
        return np.flip(frames.transpose(0, *(axis + 1 for axis in self.axes)), self.flipped)

    def stored(self, frames: Array) -> Array:
        return np.flip(frames, self.flipped).transpose(0, *(np.argsort(self.axes) + 1))


def slice_normal(grid: Grid) -> Floats:
    """The unit normal of the slices, pointing the way that they are counted."""
    normal = np.cross(grid.affine[:3, 1], grid.affine[:3, 2])
    return normal / np.linalg.norm(normal) * np.sign(normal @ grid.affine[:3, 0])


def slice_distance(grid: Grid) -> float:
    """Millimetres between neighbouring planes, which is less than the step where the stack is sheared."""
    return float(slice_normal(grid) @ grid.affine[:3, 0])
