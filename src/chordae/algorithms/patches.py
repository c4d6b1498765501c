"""A square of pixels at any place and angle in space."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Floats, Points, Vector
from chordae.core.grid import Grid


@dataclass(frozen=True, eq=False)
class Patch:
    """`pixels` × `pixels` about `centre`. The rows of `axes` are the directions down it and across it."""

    centre: Vector
    axes: Floats
    pixels: int
    pixel_mm: float

    @property
    def points(self) -> Points:
        """(rows, columns, 3): the centre of each pixel."""
        return self.to_world(np.moveaxis(np.indices((self.pixels, self.pixels)), 0, -1))

    @property
    def grid(self) -> Grid:
        """As a volume of one slice."""
        steps = self.pixel_mm * np.array([np.cross(*self.axes), *self.axes])
        return Grid.from_axes((1, self.pixels, self.pixels), self.to_world(np.zeros(2)), steps)

    def to_world(self, positions: Floats) -> Points:
        """From (row, column)."""
        return self.centre + (positions - (self.pixels - 1) / 2) * self.pixel_mm @ self.axes

    def from_world(self, points: Points) -> Floats:
        return (points - self.centre) @ self.axes.T / self.pixel_mm + (self.pixels - 1) / 2
