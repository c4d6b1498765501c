"""The geometry of curve plots and bull's-eyes, which the template draws as SVG."""

import math
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.image import Timing
from chordae.core.result import AnalysisResult
from chordae.core.views import Bullseye
from chordae.report.colours import CURVES
from chordae.report.text import number

LEFT, RIGHT, TOP, BOTTOM = 46, 388, 10, 170
"""The plotting area within a drawing of 400 × 206."""
SCALE = np.array([[247, 251, 240], [186, 228, 188], [95, 188, 200], [43, 125, 186], [16, 52, 120]])
"""Bull's-eye colours from low to high."""
WALLS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
AHA_RINGS = (
    ("Basal", 100, 73, WALLS),
    ("Mid", 73, 46, WALLS),
    ("Apical", 46, 17, ("anterior", "septal", "inferior", "lateral")),
)
SEGMENT_NAMES = (*(f"{level} {wall}" for level, _, _, walls in AHA_RINGS for wall in walls), "Apex")


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    path: str
    dots: str
    values: list[str]


@dataclass(frozen=True)
class Plot:
    unit: str
    axis_name: str
    xs: list[float]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]


@dataclass(frozen=True)
class Segment:
    name: str
    path: str
    centre: tuple[float, float]
    value: str
    fill: str
    dark: bool


@dataclass(frozen=True)
class Target:
    title: str
    unit: str
    low: str
    high: str
    segments: list[Segment]


def plots(result: AnalysisResult) -> list[Plot]:
    """A plot for each of the layout's groups that has a curve of several frames."""
    drawable = {
        name for name, curve in result.curves.items() if len(curve.values) > 1 and np.isfinite(curve.values).any()
    }
    groups = [[name for name in group if name in drawable] for group in result.layout.plots]
    return [_plot(result, group) for group in groups if group]


def _plot(result: AnalysisResult, names: list[str]) -> Plot:
    # The second colour is the warm one, which the aortic ring has everywhere else.
    names = sorted(names, key=lambda name: name.startswith("aortic"))
    values = np.array([result.curves[name].values for name in names], float)
    axis_name, times = _time_axis(result.timing, values.shape[1])
    known = values[np.isfinite(values)]
    # A curve that hardly changes must look flat, so the axis spans at least a tenth of its size.
    spare = max(0.1 * np.abs(known).max() - np.ptp(known), 0) / 2
    levels = ticks(known.min() - spare, known.max() + spare)
    marks = ticks(times[0], times[-1], 1.0)
    marks = marks[(marks >= times[0]) & (marks <= times[-1])]
    xs, x_ticks = (np.interp(at, times[[0, -1]], [LEFT, RIGHT]).round(1).tolist() for at in (times, marks))
    y_ticks, *heights = (np.interp(at, levels[[0, -1]], [BOTTOM, TOP]).round(1).tolist() for at in (levels, *values))
    lines = []
    for name, colour, curve, ys in zip(names, cycle(CURVES), values, heights, strict=False):
        shown = np.isfinite(curve)
        # A missing value breaks the line.
        points = [(n > 0 and shown[n - 1], f"{xs[n]} {ys[n]}") for n in np.flatnonzero(shown)]
        path = "".join(("L" if joined else "M") + point for joined, point in points)
        dots = "".join(f"M{point}h0" for _, point in points)
        lines.append(Line(result.layout.names.get(name, name), colour, path, dots, [number(v) for v in curve]))
    return Plot(result.curves[names[0]].unit, axis_name, xs, named(x_ticks, marks), named(y_ticks, levels), lines)


def _time_axis(timing: Timing | None, count: int) -> tuple[str, Floats]:
    if timing and timing.phases is not None and (np.diff(timing.phases) > 0).all():
        return "% R–R", 100 * timing.phases
    if timing and timing.times_ms is not None and (np.diff(timing.times_ms) > 0).all():
        return "ms", timing.times_ms
    return "frame", np.arange(count, dtype=float)


def ticks(low: float, high: float, finest: float = 0.01) -> Floats:
    """At least two round values, which span `low` to `high`."""
    rough = max((high - low) / 5, finest)
    decade = 10 ** math.floor(math.log10(rough))
    step = decade * next(factor for factor in (1, 2, 5, 10) if factor * decade >= rough)
    first = math.floor(low / step + 0.02)
    return step * np.arange(first, max(math.ceil(high / step - 0.02), first + 1) + 1, dtype=float)


def named(positions: list[float], values: Floats) -> list[tuple[float, str]]:
    return [(at, f"{value:zg}".replace("-", "−")) for at, value in zip(positions, values, strict=True)]


def targets(bullseyes: list[Bullseye]) -> list[Target]:
    """Bull's-eyes of one unit share a scale, so that their colours can be compared."""
    drawn = []
    for bullseye in bullseyes:
        alike = np.concatenate([[0.0], *(other.values for other in bullseyes if other.unit == bullseye.unit)])
        low, high = ticks(np.nanmin(alike), np.nanmax(alike))[[0, -1]]
        segments = [
            _segment(*place, value, low, high) for place, value in zip(_aha_places(), bullseye.values, strict=False)
        ]
        drawn.append(Target(bullseye.title, bullseye.unit, f"{low:zg}", f"{high:g}", segments))
    return drawn


def _aha_places() -> list[tuple[str, str, tuple[float, float]]]:
    """Each segment's name, outline and centre: anterior on top, and the septum on the left."""

    def at(radius: float, turn: float) -> tuple[float, float]:
        return round(-radius * math.sin(turn), 1), round(-radius * math.cos(turn), 1)

    places = []
    for level, outer, inner, walls in AHA_RINGS:
        half = math.pi / len(walls)
        for index, wall in enumerate(walls):
            middle = 2 * half * index
            a, b, c, d = (
                "{} {}".format(*at(radius, middle + side * half))
                for radius, side in ((outer, -1), (outer, 1), (inner, 1), (inner, -1))
            )
            path = f"M{a}A{outer} {outer} 0 0 0 {b}L{c}A{inner} {inner} 0 0 1 {d}Z"
            places.append((f"{level} {wall}", path, at((outer + inner) / 2, middle)))
    return [*places, ("Apex", "M-17 0a17 17 0 0 0 34 0a17 17 0 0 0 -34 0Z", (0.0, 0.0))]


def _segment(name: str, path: str, centre: tuple[float, float], value: float, low: float, high: float) -> Segment:
    if not math.isfinite(value):
        return Segment(name, path, centre, number(value), "#e3e6ea", False)
    share = (value - low) / (high - low)
    fill = "#" + "".join(f"{round(np.interp(share, np.linspace(0, 1, len(SCALE)), part)):02x}" for part in SCALE.T)
    # A segment has room for three digits.
    return Segment(name, path, centre, number(value, like=3 * (high - low)), fill, share > 0.62)
