"""Joins series that each hold one phase of the same volume, and parts those that hold several scans."""

from statistics import median_low

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.findings import Finding
from chordae.io.dicom import tags as t
from chordae.io.dicom.stacks import SAME_PLACE_MM, Slice, Stack, grouped, phases_of, slices_of, when

SEPARATE_SCANS_S = 10


def join_phases(parts: list[list[Slice]], axes: Floats) -> list[list[Slice]]:
    beats: list[list[list[Slice]]] = []
    volumes = [volume for part in parts for volume in _separate_scans(part)]
    for volume in sorted(volumes, key=lambda volume: volume[0].frames[0].series_number):
        earlier = reversed(beats) if len(volume) >= 3 else ()
        beat = next((beat for beat in earlier if _is_another_phase(volume, beat)), None)
        if beat:
            beat.append(volume)
        else:
            beats.append([volume])
    joined = ([frame for volume in beat for one in volume for frame in one.frames] for beat in beats)
    return [slices_of(frames, axes) for frames in joined]


def _separate_scans(slices: list[Slice]) -> list[list[Slice]]:
    """Splits a series that holds passes over the chest many seconds apart, such as arterial and venous."""
    middle = slices[len(slices) // 2].frames
    if middle[0].protocol.modality != "CT":
        return [slices]
    times = sorted(frame.acquired or 0 for frame in middle)
    if len(slices) == 1 or len(times) == 1 or min(np.diff(times)) < SEPARATE_SCANS_S or phases_of(middle):
        return [slices]
    ordered = [Slice(one.height, sorted(one.frames, key=when)) for one in slices if len(one.frames) == len(times)]
    return [[Slice(one.height, [one.frames[rank]]) for one in ordered] for rank in range(len(times))]


def _is_another_phase(volume: list[Slice], beat: list[list[Slice]]) -> bool:
    pair = (volume, beat[0])
    frames = [other[len(other) // 2].frames[0] for other in (volume, *beat)]
    if any(len(one.frames) > 1 for other in pair for one in other) or frames[0].protocol.modality == "US":
        return False
    if len({frame.protocol.words for frame in frames}) > 1:
        return False
    if len({t.number(frame.tags, t.SLICE_THICKNESS) for frame in frames}) > 1:
        return False
    own, others = (np.array([one.height for one in other]) for other in pair)
    shared = (np.abs(own[:, None] - others).min(axis=1) <= SAME_PLACE_MM).sum()
    return bool(shared > 0.6 * min(len(own), len(others)) and len(set(phases_of(frames) or ())) == len(frames))


def without_slab_overlap(stack: Stack) -> Stack:
    """Step-and-shoot CT repeats a few slices where its slabs meet."""
    usual = median_low(len(one.frames) for one in stack.slices)
    doubled = [one for one in stack.slices if len(one.frames) == 2 * usual]
    halves = [grouped(one.frames, lambda frame: frame.tags.get(t.ACQUISITION_NUMBER)) for one in doubled]
    if not doubled or len(doubled) > len(stack.slices) / 4 or any(list(map(len, two)) != [usual] * 2 for two in halves):
        return stack
    for one, two in zip(doubled, halves, strict=True):
        one.frames = max(two, key=lambda frames: when(frames[0]))
    message = f"{len(doubled)} slices were scanned twice where slabs overlap; the later images are used."
    return Stack(stack.axes, stack.slices, [Finding("info", "slice-repeated", message)])
