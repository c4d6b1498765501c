"""A square window with square pixels on a stack of slices: cut it out, and paste results back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chordae.core.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Window:
    """`pixels` × `pixels` of `pixel_mm` about `centre`, a (row, column) in slices of `shape` and `spacing`."""

    shape: tuple[int, ...]
    spacing: Floats
    centre: Floats
    pixels: int
    pixel_mm: float

    def to_slice(self, positions: Floats) -> Floats:
        """(..., 2) rows and columns of the window as those of the slice."""
        return self.centre + (positions - (self.pixels - 1) / 2) * self.pixel_mm / self.spacing

    def from_slice(self, positions: Floats) -> Floats:
        return (positions - self.centre) * self.spacing / self.pixel_mm + (self.pixels - 1) / 2

    @cached_property
    def box(self) -> tuple[slice, slice]:
        """The rows and columns of the slice that the window covers."""
        first, last = self.to_slice(np.array([[-0.5, -0.5], [self.pixels - 0.5] * 2]))
        starts = np.clip(np.floor(first), 0, self.shape).astype(int)
        stops = np.clip(np.ceil(last) + 1, 0, self.shape).astype(int)
        return slice(starts[0], stops[0]), slice(starts[1], stops[1])

    def cut(self, slices: Array) -> Floats:
        """The window's part of (..., rows, columns), zero beyond their edge."""
        rows, columns = self._cutting
        return rows @ slices[..., self.box[0], self.box[1]].astype(np.float32) @ columns.T

    def paste(self, windows: Floats) -> Floats:
        """(..., pixels, pixels) on the slice's own pixels within `box`."""
        rows, columns = self._pasting
        return rows @ windows @ columns.T

    @cached_property
    def _distances(self) -> list[Floats]:
        """For each axis, millimetres from every pixel of the window to every pixel of the box."""
        own = self.to_slice(np.arange(self.pixels)[:, None].repeat(2, axis=1))
        return [
            np.abs(own[:, axis, None] - np.arange(part.start, part.stop)) * self.spacing[axis]
            for axis, part in enumerate(self.box)
        ]

    @cached_property
    def _cutting(self) -> list[Floats]:
        return [_tent(far, max(step, self.pixel_mm)) for far, step in zip(self._distances, self.spacing, strict=True)]

    @cached_property
    def _pasting(self) -> list[Floats]:
        return [_tent(far.T, self.pixel_mm) for far in self._distances]


def _tent(distances: Floats, reach: float) -> Floats:
    """Linear interpolation as a matrix. A reach beyond the source's spacing also averages away what would alias."""
    weights = np.maximum(1 - distances / reach, 0)
    return (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-6)).astype(np.float32)
