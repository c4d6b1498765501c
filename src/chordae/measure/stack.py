"""A short-axis scan as the analyses take it: checked, in memory and in standard order."""

from dataclasses import dataclass

import numpy as np

from chordae.algorithms.window import Window
from chordae.core.arrays import Array, Floats, Vector
from chordae.core.errors import Refusal
from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.measure.short_axis import StandardOrder, slice_distance

MIN_SLICES = 3
MIN_DEPTH_MM = 25.0
PIXEL_RANGE_MM = (0.2, 4.0)
MAX_SLICE_MM = 25.0


@dataclass(frozen=True, eq=False)
class Stack:
    frames: Array
    """(frames, slices, rows, columns)."""
    grid: Grid
    timing: Timing
    seed: Floats | None = None
    """The (slice, row, column) of a point that the user placed in the cavity."""
    seed_frame: int | None = None

    @property
    def pixel_mm(self) -> Floats:
        return self.grid.spacing[1:]

    @property
    def slice_mm(self) -> float:
        return slice_distance(self.grid)

    @property
    def spacing(self) -> Floats:
        return np.array([self.slice_mm, *self.pixel_mm])

    def window(self, centre: Floats, pixels: int, pixel_mm: float) -> Window:
        return Window(self.grid.shape[1:], self.pixel_mm, centre, pixels, pixel_mm)


def all_frames(image: Image) -> Array:
    return np.stack([image.read(frame) for frame in range(image.frame_count)])


def read_stack(scan: Image, order: StandardOrder, seeds: dict[int | None, Vector] | None = None) -> Stack:
    frames = order.standard(all_frames(scan))
    if frames.dtype.kind == "f":
        frames = np.nan_to_num(frames, nan=0, posinf=0, neginf=0)
    if not seeds:
        return Stack(frames, order.grid, scan.timing)
    frame, seed = next(iter(seeds.items()))
    if not order.grid.contains(seed) or not 0 <= (frame or 0) < len(frames):
        raise Refusal("lv_seed lies outside the stack or its frames. Place it in the left ventricle's cavity.")
    return Stack(frames, order.grid, scan.timing, order.grid.to_index(seed), frame)


def check_is_a_stack(scan: Image, grid: Grid) -> None:
    """Refuse what cannot be a short-axis stack of a heart. `grid` is in standard order."""
    if scan.modality not in (None, "MR"):
        raise Refusal(f"This scan is {scan.modality}, and this analysis needs MRI. `chordae inspect` lists what fits.")
    slices, slice_mm, pixel_mm = grid.shape[0], slice_distance(grid), grid.spacing[1:]
    if slices < MIN_SLICES or slices * slice_mm < MIN_DEPTH_MM:
        raise Refusal(
            f"The scan has {slices} slice(s) covering {slices * slice_mm:.0f} mm, which cannot hold a ventricle. "
            "Give the whole short-axis stack, with its true slice spacing in the header."
        )
    if pixel_mm.min() < PIXEL_RANGE_MM[0] or pixel_mm.max() > PIXEL_RANGE_MM[1] or slice_mm > MAX_SLICE_MM:
        raise Refusal(
            f"Pixels of {pixel_mm[0]:.3g} × {pixel_mm[1]:.3g} mm in slices {slice_mm:.3g} mm apart are not those of a "
            "short-axis stack. Check the spacing in the header."
        )
