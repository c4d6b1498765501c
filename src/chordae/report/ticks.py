"""The round numbers along an axis."""

import math

import numpy as np

from chordae.core.arrays import Floats

OVERHANG = 0.02
"""The share of a step by which values may pass the last tick, rather than add another."""


def ticks(low: float, high: float, finest: float = 0.01) -> Floats:
    """At least two round values, which span `low` to `high`."""
    rough = max((high - low) / 5, finest)
    decade = 10 ** math.floor(math.log10(rough))
    step = decade * next(factor for factor in (1, 2, 5, 10) if factor * decade >= rough)
    first, last = math.floor(low / step + OVERHANG), math.ceil(high / step - OVERHANG)
    return step * np.arange(first, max(last, first + 1) + 1, dtype=float)


def named(positions: list[float], values: Floats) -> list[tuple[float, str]]:
    """Each tick's place and text."""
    return [(at, f"{value:zg}".replace("-", "−")) for at, value in zip(positions, values, strict=True)]
