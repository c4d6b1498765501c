"""Numbers, names and frames in words."""

import math
from dataclasses import dataclass

from chordae.core.image import Timing
from chordae.core.result import AnalysisResult


@dataclass(frozen=True)
class Row:
    key: str
    name: str
    value: str
    unit: str
    frame: int | None
    truth: str
    error: str


def number(value: float, like: float | None = None, signed: bool = False) -> str:
    """About three significant figures, or as many decimals as `like` gets."""
    if not math.isfinite(value):
        return "–"
    size = abs(value if like is None else like)
    decimals = 0 if size >= 100 else 1 if size >= 1 or size == 0 else 2
    return f"{value:{'+' if signed else ''}z.{decimals}f}".replace("-", "−")


def rows(result: AnalysisResult, keys: list[str]) -> list[Row]:
    """Those of `keys` that were measured."""
    table = []
    for key in keys:
        if found := result.measurements.get(key):
            truth = error = ""
            if key in result.truth:
                truth = number(result.truth[key], found.value)
                error = number(found.value - result.truth[key], found.value, signed=True)
            name = result.layout.names.get(key, key)
            table.append(Row(key, name, number(found.value), found.unit, found.frame, truth, error))
    return table


def frame_names(timing: Timing | None, count: int) -> list[str]:
    """The shortest telling name of each frame: its phase, its time or its number."""
    if timing and timing.phases is not None:
        return [f"{100 * phase:.0f} % R–R" for phase in timing.phases]
    if timing and timing.times_ms is not None:
        return [f"{time:.0f} ms" for time in timing.times_ms]
    return [f"frame {frame}" for frame in range(count)]
