"""Frames to stacks: which images belong on one grid, whatever series the scanner put them in."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median, median_low
from typing import TypeVar

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.findings import Finding
from chordae.io.dicom import tags as t
from chordae.io.dicom.clocks import PHASE_CLOCKS, Clock, find_clock, readings, stated_beat_ms
from chordae.io.dicom.frames import Frame, Numbers
from chordae.io.dicom.protocol import PHASE_IN_TEXT, Protocol

Item = TypeVar("Item")

SAME_DIRECTION = 0.005
SAME_SPACING = 0.001
SAME_PLACE_MM = 0.06
SAME_PLACE_IN_THICKNESSES = 0.15
MAX_RATE_CHANGE = 1.3
"""A repeat whose heart rate differs from the stack's by more than this factor shows the heart in another state."""
SEPARATE_SCANS_S = 10
_MOMENT = (
    *(t.SERIES_NUMBER, t.INSTANCE_NUMBER, t.ACQUISITION_NUMBER, t.ACQUISITION_TIME, t.CONTENT_TIME, t.TRIGGER_TIME),
    *(t.PHASE_PERCENT, t.SCAN_OPTIONS, t.TRIGGER_DELAY, t.TEMPORAL_POSITION, t.SERIES_DESCRIPTION),
)


@dataclass(eq=False)
class Slice:
    """The frames at one place."""

    height: float
    """Millimetres along the stack's normal."""
    frames: list[Frame]


@dataclass(eq=False)
class Stack:
    axes: Floats
    """Unit vectors along the normal, down the columns and along the rows: the order of an array's axes."""
    slices: list[Slice]
    findings: list[Finding] = field(default_factory=list)

    @property
    def first(self) -> Frame:
        return self.slices[0].frames[0]

    @property
    def protocol(self) -> Protocol:
        return self.first.protocol

    @cached_property
    def frames(self) -> list[Frame]:
        return [frame for one in self.slices for frame in one.frames]

    @cached_property
    def frame_count(self) -> int:
        return max(len(one.frames) for one in self.slices)

    @cached_property
    def clock(self) -> Clock | None:
        return find_clock([one.frames for one in self.slices])

    @property
    def step(self) -> float:
        """The usual distance between slices."""
        gaps = [upper.height - lower.height for lower, upper in pairwise(self.slices)]
        return median_low(gaps) if gaps else abs(t.number(self.first.tags, t.SLICE_THICKNESS) or 1.0)


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def stacks_of(frames: Sequence[Frame]) -> list[Stack]:
    planes = _plane_numbers(frames)
    stacks = []
    for family in grouped(frames, lambda frame: (frame.protocol, planes[_plane(frame)])):
        row, column = np.mean(list({frame.orientation for frame in family}), axis=0).reshape(2, 3)
        left, _, right = np.linalg.svd([np.cross(row, column), column, row])
        axes = left @ right
        parts = [_slices(part, axes) for part in _series(_without_copies(family))]
        join = _join_slices if family[0].protocol.modality == "MR" else _join_phases
        stacks += join(parts, axes)
    return stacks


def _plane(frame: Frame) -> Numbers:
    return (*frame.orientation, *frame.spacing, frame.pixels.storage.rows, frame.pixels.storage.columns)


def _plane_numbers(frames: Sequence[Frame]) -> dict[Numbers, int]:
    """Numbers each distinct lattice of pixels, so that those which differ by rounding alone share a number."""
    tolerance = np.array([SAME_DIRECTION] * 6 + [SAME_SPACING] * 2 + [0, 0])
    planes = sorted(set(map(_plane, frames)))
    leaders, count, numbers = np.empty((len(planes), len(tolerance))), 0, {}
    for plane in planes:
        leaders[count] = plane
        numbers[plane] = int((np.abs(leaders[: count + 1] - plane) <= tolerance).all(axis=1).argmax())
        count += numbers[plane] == count
    return numbers


def _without_copies(frames: list[Frame]) -> list[Frame]:
    """Drops files exported twice. A copy that was given a new UID is known by its pixels."""
    kept = []
    for alike in grouped(frames, lambda frame: (frame.position, frame.index, *map(frame.tags.get, _MOMENT))):
        if len(alike) > 1:
            alike.sort(key=lambda frame: frame.tags.get(t.SERIES_UID, b""))
            alike = [same[0] for same in grouped(alike, lambda frame: frame.tags.get(t.SOP_INSTANCE) or frame.pixels)]
        if len(alike) > 1:
            alike = [same[0] for same in grouped(alike, lambda frame: zlib.crc32(frame.read().data))]
        kept += alike
    return kept


def _series(frames: list[Frame]) -> list[list[Frame]]:
    """The scanner's series. A UID that only one image has says nothing, as anonymisers give each file its own."""
    sizes = Counter(frame.tags.get(t.SERIES_UID) for frame in frames)

    def key(frame: Frame) -> Hashable:
        uid = frame.tags.get(t.SERIES_UID)
        if frame.protocol.modality == "US":  # Each clip is a file, and all clips may share a series.
            return frame.pixels if frame.pixels.count > 1 else uid
        return (uid if sizes[uid] > 1 else None, frame.series_number)

    parts = grouped(frames, key)
    loose = [part[0] for part in parts if len(part) == 1]
    return [part for part in parts if len(part) > 1] + grouped(loose, lambda frame: frame.protocol.description)


def _tolerance(frame: Frame) -> float:
    return max(SAME_PLACE_MM, SAME_PLACE_IN_THICKNESSES * frame.protocol.thickness)


def _slices(frames: list[Frame], axes: Floats) -> list[Slice]:
    heights = np.array([frame.position for frame in frames]) @ axes[0]
    order = np.argsort(heights, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _tolerance(frames[0])) + 1)
    return [Slice(float(heights[place[len(place) // 2]]), [frames[n] for n in place]) for place in places]


def _when(frame: Frame) -> Numbers:
    counters = (t.number(frame.tags, tag) or 0 for tag in (t.ACQUISITION_NUMBER, t.INSTANCE_NUMBER))
    return (frame.acquired or 0, frame.series_number, *counters, frame.index)


def _join_phases(parts: list[list[Slice]], axes: Floats) -> list[Stack]:
    """CT comes as one series for the whole beat, or as one for each phase."""
    beats: list[list[list[Slice]]] = []
    volumes = [volume for part in parts for volume in _separate_scans(part)]
    for volume in sorted(volumes, key=lambda volume: volume[0].frames[0].series_number):
        beat = next((beat for beat in reversed(beats) if _is_another_phase(volume, beat)), None)
        if beat:
            beat.append(volume)
        else:
            beats.append([volume])
    joined = ([frame for volume in beat for one in volume for frame in one.frames] for beat in beats)
    return [_without_slab_overlap(Stack(axes, _slices(frames, axes))) for frames in joined]


def _separate_scans(slices: list[Slice]) -> list[list[Slice]]:
    """Splits a series that holds passes over the chest many seconds apart, such as arterial and venous."""
    middle = slices[len(slices) // 2].frames
    times = sorted(frame.acquired or 0 for frame in middle)
    if len(slices) == 1 or len(times) == 1 or min(np.diff(times)) < SEPARATE_SCANS_S or _phase_clock(middle):
        return [slices]
    ordered = [Slice(one.height, sorted(one.frames, key=_when)) for one in slices if len(one.frames) == len(times)]
    return [[Slice(one.height, [one.frames[rank]]) for one in ordered] for rank in range(len(times))]


def _phase_clock(frames: Sequence[Frame]) -> list[float] | None:
    """The frames' phases, by the first clock on which they are not all the same."""
    return next((found for clock in PHASE_CLOCKS if len(set(found := readings(clock, frames) or [])) > 1), None)


def _is_another_phase(volume: list[Slice], beat: list[list[Slice]]) -> bool:
    pair = (volume, beat[0])
    frames = [other[len(other) // 2].frames[0] for other in (volume, *beat)]
    if any(len(one.frames) > 1 for other in pair for one in other) or frames[0].protocol.modality != "CT":
        return False
    if len({PHASE_IN_TEXT.sub("", frame.protocol.description) for frame in frames}) > 1:
        return False
    if len({t.number(frame.tags, t.SLICE_THICKNESS) for frame in frames}) > 1:
        return False
    own, others = (np.array([one.height for one in other]) for other in pair)
    shared = (np.abs(own[:, None] - others).min(axis=1) <= SAME_PLACE_MM).sum()
    return bool(shared > 0.6 * min(len(own), len(others)) and len(set(_phase_clock(frames) or ())) == len(frames))


def _without_slab_overlap(stack: Stack) -> Stack:
    """Step-and-shoot CT repeats a few slices where its slabs meet."""
    usual = median_low(len(one.frames) for one in stack.slices)
    doubled = [one for one in stack.slices if len(one.frames) == 2 * usual]
    halves = [grouped(one.frames, lambda frame: frame.tags.get(t.ACQUISITION_NUMBER)) for one in doubled]
    if not doubled or len(doubled) > len(stack.slices) / 4 or any(list(map(len, two)) != [usual] * 2 for two in halves):
        return stack
    for one, two in zip(doubled, halves, strict=True):
        one.frames = max(two, key=lambda frames: _when(frames[0]))
    message = f"{len(doubled)} slices were scanned twice where slabs overlap; the later images are used."
    return Stack(stack.axes, stack.slices, [Finding("info", "slice-repeated", message)])


def _join_slices(parts: list[list[Slice]], axes: Floats) -> list[Stack]:
    """MRI comes slice by slice, in one series or many, and a slice that came out badly is acquired again."""
    takes = [take for part in parts for one in part for take in _takes(one)]
    stacks = []
    for alike in grouped(takes, lambda take: len(take.frames) > 1):
        # Times order the takes only if all have one.
        skip = 0 if all(take.frames[0].acquired is not None for take in alike) else 1
        alike.sort(key=lambda take: min(_when(frame)[skip:] for frame in take.frames))
        passes: list[list[Slice]] = []
        for sweep in _sweeps(alike):
            if passes and not _scans_again(sweep, passes[-1]):
                passes[-1] += sweep
            else:
                passes.append(sweep)
        stacks += [stack for takes in passes for stack in _latest(takes, axes)]
    return stacks


def _takes(one: Slice) -> list[Slice]:
    """Splits the frames at one place of one series where the beat starts again."""
    if len(one.frames) < 4 or not (phases := _phase_clock(one.frames)):
        return [one]
    phase = dict(zip(one.frames, phases, strict=True))
    for skip in (0, 2):
        ordered = sorted(one.frames, key=lambda frame: (*_when(frame)[skip:], phase[frame]))
        restarts = [n for n in range(1, len(ordered)) if phase[ordered[n]] <= phase[ordered[n - 1]]]
        if not restarts:
            break
        takes = [ordered[start:end] for start, end in pairwise([0, *restarts, len(ordered)])]
        sizes = list(map(len, takes))
        overlap = max(phase[take[0]] for take in takes) < min(phase[take[-1]] for take in takes)
        # Short rising runs also arise by chance where the counters are in no order.
        convincing = min(sizes) >= 5 or len(set(phases)) < len(phases)
        if overlap and convincing and max(sizes) - min(sizes) <= 1:
            return [Slice(one.height, take) for take in takes]
    return [one]


def _sweeps(takes: list[Slice]) -> list[list[Slice]]:
    """Cuts takes in order of time into runs through the heart: one series, or steady steps in one direction."""
    tolerance = _tolerance(takes[0].frames[0])
    moves = [move for a, b in pairwise(takes) if (move := abs(a.height - b.height)) > tolerance]
    stride = 2.5 * median(moves) if moves else 0
    # From the end, so that a repeat just before a new run is not taken for that run's start.
    sweeps = [[takes[-1]]]
    for take in takes[-2::-1]:
        sweep = sweeps[-1]
        move = take.height - sweep[-1].height
        steady = abs(move) < stride and move * (sweep[-1].height - sweep[0].height) >= 0
        same_series = take.frames[0].series_number == sweep[-1].frames[0].series_number
        if (steady or same_series) and all(abs(take.height - other.height) > tolerance for other in sweep):
            sweep.append(take)
        else:
            sweeps.append([take])
    return [sweep[::-1] for sweep in sweeps[::-1]]


def _scans_again(sweep: list[Slice], earlier: list[Slice]) -> bool:
    """Whether a run goes over so much of the earlier ground that it is a scan of its own, as stress after rest is."""
    margin = _tolerance(sweep[0].frames[0])
    low, high = min(take.height for take in earlier) - margin, max(take.height for take in earlier) + margin
    again = sum(low <= take.height <= high for take in sweep)
    return again >= 3 and again > len(sweep) / 2 and again > len({round(take.height) for take in earlier}) / 2


def _latest(takes: list[Slice], axes: Floats) -> list[Stack]:
    """A stack of the last take at each place, and one for each repeat that cannot replace its slice."""
    kept: list[Slice] = []
    apart, replaced = [], 0
    for take in takes:
        earlier = next((one for one in kept if abs(one.height - take.height) <= _tolerance(take.frames[0])), None)
        if earlier is None:
            kept.append(take)
        elif _has_their_rate(take, kept) and len(take.frames) >= len(earlier.frames) - 1:
            kept[kept.index(earlier)] = take
            replaced += 1
        else:
            apart.append(take)
    findings = []
    if replaced:
        message = f"{replaced} slice(s) were acquired again; the later images are used."
        findings.append(Finding("info", "slice-repeated", message))
    if apart:
        message = f"{len(apart)} slice(s) were acquired again at another heart rate or with fewer phases, and not used."
        findings.append(Finding("info", "repeat-not-used", message))
    return [Stack(axes, sorted(kept, key=lambda one: one.height), findings), *(_latest(apart, axes) if apart else ())]


def _has_their_rate(take: Slice, others: list[Slice]) -> bool:
    beat = stated_beat_ms(take.frames[0])
    beats = [found for other in others if (found := stated_beat_ms(other.frames[0]))]
    return not beat or not beats or 1 / MAX_RATE_CHANGE < beat / median(beats) < MAX_RATE_CHANGE
