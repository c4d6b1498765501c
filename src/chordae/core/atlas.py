"""The aortic valve's landmarks, and a labelled echo volume that others are segmented from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

# `chordae --help` lists the landmarks, and must not wait for numpy.
if TYPE_CHECKING:
    from chordae.core.arrays import Array, Integers, Vector
    from chordae.core.grid import Grid

CUSPS = ("left", "non-coronary", "right")
"""In the order of their labels, 1 to 3."""
HINGES = ("left_hinge", "non_hinge", "right_hinge")
COMMISSURES = ("non_left_commissure", "right_non_commissure", "left_right_commissure")
"""Commissure n joins cusp n to the next."""
LANDMARKS = HINGES + COMMISSURES


@dataclass(frozen=True, eq=False)
class Atlas:
    name: str
    grid: Grid
    image: Array
    labels: Integers
    points: dict[str, Vector]
    """Three or more of `LANDMARKS`."""
    simulated: bool = False
