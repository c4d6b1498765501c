"""Joins series that each hold part of one volume's beat, and parts those that hold several scans."""

from itertools import pairwise
from statistics import median_low

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.findings import Finding
from chordae.core.groups import grouped
from chordae.io.dicom import tags as t
from chordae.io.dicom.clocks import find_clock, readings, stated_beat_ms
from chordae.io.dicom.frames import Frame
from chordae.io.dicom.stacks import SAME_PLACE_MM, Slice, Stack, middle_frames, phases_of, slices_of, when

SEPARATE_SCANS_S = 10
MIN_SHARED_SLICES = 0.6
MAX_SEAM_STEPS = 1.5


def join_phases(parts: list[list[Slice]], axes: Floats) -> list[list[Slice]]:
    beats: list[list[list[Slice]]] = []
    volumes = [volume for part in parts for volume in _separate_scans(part)]
    for volume in sorted(volumes, key=lambda volume: volume[0].frames[0].series_number):
        earlier = reversed(beats) if len(volume) >= 3 else ()
        beat = next((beat for beat in earlier if _belongs_to(volume, beat)), None)
        if beat:
            beat.append(volume)
        else:
            beats.append([volume])
    joined = ([frame for volume in beat for one in volume for frame in one.frames] for beat in beats)
    return [slices_of(frames, axes) for frames in joined]


def _separate_scans(slices: list[Slice]) -> list[list[Slice]]:
    """Splits a series that holds passes over the chest many seconds apart, such as arterial and venous."""
    middle = middle_frames(slices)
    if middle[0].protocol.modality != "CT":
        return [slices]
    times = sorted(frame.acquired or 0 for frame in middle)
    if len(slices) == 1 or len(times) == 1 or min(np.diff(times)) < SEPARATE_SCANS_S or phases_of(middle):
        return [slices]
    ordered = [Slice(one.height, sorted(one.frames, key=when)) for one in slices if len(one.frames) == len(times)]
    return [[Slice(one.height, [one.frames[rank]]) for one in ordered] for rank in range(len(times))]


def _belongs_to(volume: list[Slice], beat: list[list[Slice]]) -> bool:
    middles = [middle_frames(other) for other in (volume, *beat)]
    firsts = [frames[0] for frames in middles]
    scans = {(frame.protocol.words, t.number(frame.tags, t.SLICE_THICKNESS)) for frame in firsts}
    if len(scans) > 1 or firsts[0].protocol.modality == "US":
        return False
    shared, lengths = _shared_slices(volume, beat[0]), (len(volume), len(beat[0]))
    if all(len(one.frames) == 1 for one in (*volume, *beat[0])):
        return shared > MIN_SHARED_SLICES * min(lengths) and len(set(phases_of(firsts) or ())) == len(firsts)
    # Each of these can be measured alone, which a join that leaves holes cannot.
    several = all(len(frames) > 1 for frames in middles)
    return several and shared == max(lengths) and _of_one_scan(middles) and _follow_each_other(middles)


def _shared_slices(volume: list[Slice], other: list[Slice]) -> int:
    own, others = (np.array([one.height for one in slices]) for slices in (volume, other))
    return int((np.abs(own[:, None] - others).min(axis=1) <= SAME_PLACE_MM).sum())


def _of_one_scan(parts: list[list[Frame]]) -> bool:
    times = [frame.acquired for part in parts for frame in part if frame.acquired is not None]
    if times and max(times) - min(times) >= SEPARATE_SCANS_S:
        return False
    # Anonymisers blank the times, and leave these.
    marks = ({(t.number(frame.tags, t.ACQUISITION_NUMBER), stated_beat_ms(frame)) for frame in part} for part in parts)
    return bool(set.intersection(*marks))


def _follow_each_other(parts: list[list[Frame]]) -> bool:
    """Whether each part's phases take up where another's end. Any that interleave or lie apart stand on their own."""
    clock = find_clock([[frame for part in parts for frame in part]])
    if clock is None or not clock.names_phase:
        return False
    ranges = sorted(sorted(readings(clock, part) or ()) for part in parts)
    step = max(np.diff(phases).max() for phases in ranges)
    return all(0 < later[0] - earlier[-1] <= MAX_SEAM_STEPS * step for earlier, later in pairwise(ranges))


def without_slab_overlap(stack: Stack) -> Stack:
    """Step-and-shoot CT repeats a few slices where its slabs meet."""
    usual = median_low(len(one.frames) for one in stack.slices)
    doubled = [one for one in stack.slices if len(one.frames) == 2 * usual]
    halves = [grouped(one.frames, lambda frame: frame.tags.get(t.ACQUISITION_NUMBER)).values() for one in doubled]
    if not doubled or len(doubled) > len(stack.slices) / 4 or any(list(map(len, two)) != [usual] * 2 for two in halves):
        return stack
    for one, two in zip(doubled, halves, strict=True):
        one.frames = max(two, key=lambda frames: when(frames[0]))
    message = f"{len(doubled)} slices were scanned twice where slabs overlap; the later images are used."
    return Stack(stack.axes, stack.slices, [Finding("info", "slice-repeated", message)])
