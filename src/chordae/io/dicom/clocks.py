"""Finds the time axis: which attribute tells a stack's phases apart, and what it says about the beat."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import Literal

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.findings import Finding
from chordae.core.image import Timing
from chordae.io.beat import BEAT_RANGE_MS, coverage_of, is_beat, span, unverified
from chordae.io.dicom import tags as t
from chordae.io.dicom.frames import Frame
from chordae.io.dicom.protocol import RANGE_IN_TEXT, phase_in

MS_PER_MINUTE = 60_000
MAX_DELAY_IN_BEATS = 1.6
"""Leaves room for a stated heart rate that differs from the one during the scan."""
MIN_NOTED_GAP = 0.075
MIN_UNSTATED_BEAT_MS = 450
"""Times that end sooner than this are more likely systole alone than a whole beat at over 130 a minute."""


@dataclass(frozen=True)
class Clock:
    name: str
    unit: Literal["%", "ms", "clip", "rank"]
    """Percent of the beat or milliseconds since the R wave; milliseconds into a clip; or order alone."""
    read: Callable[[Frame], float | None]
    names_phase: bool = True
    """Whether it reads the same when a phase is acquired again, and skips a step where one is lost."""


def stated_beat_ms(frame: Frame) -> float | None:
    tags = frame.tags
    for tag in (t.NOMINAL_INTERVAL, t.RR_INTERVAL_NOMINAL, t.RR_INTERVAL_SPECIFIED):
        if is_beat(interval := t.number(tags, tag) or 0):
            return interval
    rate = t.number(tags, t.HEART_RATE) or _number_in(tags.get(t.SCAN_OPTIONS), rb"RATEAVG(\d+)BPM")
    return MS_PER_MINUTE / rate if rate and is_beat(MS_PER_MINUTE / rate) else None


@lru_cache(maxsize=1024)
def _number_in(text: bytes | None, pattern: bytes) -> float | None:
    found = re.search(pattern, text or b"")
    return float(found[1]) if found else None


def _tag(tag: int) -> Callable[[Frame], float | None]:
    return lambda frame: t.number(frame.tags, tag)


def _delay(tag: int) -> Callable[[Frame], float | None]:
    def read(frame: Frame) -> float | None:
        delay = t.number(frame.tags, tag)
        if delay is None or delay <= BEAT_RANGE_MS[0]:
            return delay
        beat = stated_beat_ms(frame)
        return delay if delay <= (MAX_DELAY_IN_BEATS * beat if beat else BEAT_RANGE_MS[1]) else None

    return read


def _scan_option(pattern: bytes) -> Callable[[Frame], float | None]:
    return lambda frame: _number_in(frame.tags.get(t.SCAN_OPTIONS), pattern)


def _described(unit: str, ranges: bool = False) -> Callable[[Frame], float | None]:
    def read(frame: Frame) -> float | None:
        found = phase_in(frame.protocol.description)
        if found and found[1] == unit and (ranges or not RANGE_IN_TEXT.search(frame.protocol.description)):
            return found[0]
        return None

    return read


LOOSELY_DESCRIBED = Clock("the series descriptions", "%", _described("%", ranges=True))
"""`3 - 40%` reads like a range, and is taken for a phase only where it differs between frames."""
CLOCKS = (
    Clock("the echo clip's times", "clip", lambda frame: frame.clip_ms),
    Clock("NominalPercentageOfCardiacPhase", "%", _tag(t.PHASE_PERCENT)),
    Clock("ScanOptions", "%", _scan_option(rb"TP(-?\d+(?:\.\d+)?)PC")),
    Clock("TriggerTime", "ms", _delay(t.TRIGGER_TIME)),
    Clock("NominalCardiacTriggerDelayTime", "ms", _delay(t.TRIGGER_DELAY)),
    Clock("ScanOptions", "ms", _scan_option(rb"TP(\d+)MS")),
    Clock("the series descriptions", "%", _described("%")),
    LOOSELY_DESCRIBED,
    Clock("the series descriptions", "ms", _described("ms")),
    Clock("TemporalPositionIdentifier", "rank", _tag(t.TEMPORAL_POSITION)),
    Clock("TemporalPositionIndex", "rank", _tag(t.TEMPORAL_INDEX)),
    Clock("Philips' phase number", "rank", _tag(t.PHILIPS_PHASE_NUMBER)),
    Clock("ContentTime", "rank", lambda f: t.seconds(f.tags.get(t.CONTENT_DATE), f.tags.get(t.CONTENT_TIME)), False),
    Clock("InstanceNumber", "rank", _tag(t.INSTANCE_NUMBER), False),
    Clock("their order in the file", "rank", lambda frame: frame.index, False),
)
PHASE_CLOCKS = [clock for clock in CLOCKS if clock.names_phase]


def readings(clock: Clock, frames: Sequence[Frame]) -> list[float] | None:
    """The clock's value for every frame, or None if one lacks it."""
    values = []
    for frame in frames:
        if (value := clock.read(frame)) is None:
            return None
        values.append(value)
    return values


def find_clock(slices: Sequence[Sequence[Frame]]) -> Clock | None:
    """The most telling clock that gives each frame of every slice its own value."""
    single, repeats = all(len(frames) == 1 for frames in slices), False
    for clock in CLOCKS:
        # Phases that come twice are two scans, which a counter would string into one beat.
        if (single and clock is LOOSELY_DESCRIBED) or (repeats and not clock.names_phase):
            continue
        for frames in slices:
            distinct = len(set(readings(clock, frames) or ()))
            if distinct < len(frames):
                repeats |= clock.names_phase and 1 < distinct <= (len(frames) + 1) / 2
                break
        else:
            return clock
    return None


def timing_of(clock: Clock, values: Floats, frames: Sequence[Frame]) -> tuple[Timing, list[Finding]]:
    """The timing of frames at `values` of the clock. `frames` holds one of each slice."""
    count = len(values)
    stated = [beat for frame in frames if (beat := stated_beat_ms(frame))]
    beat = median(stated) if stated else None
    if clock.unit == "%":
        phases = values / 100
        beat = beat or _beat_from_delay(clock, frames)
        return _with_gap_noted(Timing(coverage_of(phases), phases, phases * beat if beat else None, beat))
    if count == 1:
        return Timing("single", values / beat if beat and clock.unit == "ms" else None, beat_ms=beat), []
    if clock.unit == "rank":
        doubt = unverified(f"The phases are told apart only by {clock.name}, which gives no times or rates")
        return Timing(Timing.assumed(count).coverage, beat_ms=beat), [doubt]
    if clock.unit == "clip":
        doubt = unverified("An echo clip does not say where its beats begin")
        return Timing(Timing.assumed(count).coverage, None, values - values[0], beat), [doubt]
    step = float(np.median(np.diff(values)))
    if beat:
        beat = beat if values[-1] < beat else span(values)
        return _with_gap_noted(Timing(coverage_of(values / beat), values / beat, values, beat))
    doubt = unverified("The scan does not state the heart rate")
    if count == 2:
        return Timing("extremes" if values[0] < 0.25 * step else "partial", None, values), [doubt]
    if values[0] > 1.25 * step or span(values) < MIN_UNSTATED_BEAT_MS:
        return Timing("partial", None, values), []
    return Timing("whole", values / span(values), values, span(values)), [doubt]


def _with_gap_noted(timing: Timing) -> tuple[Timing, list[Finding]]:
    """A finding where frames pass for a whole beat but leave out more than a step around the R wave."""
    if timing.coverage != "whole" or timing.phases is None:
        return timing, []
    gap = 1 + timing.phases[0] - timing.phases[-1]
    if gap <= max(1.6 * np.diff(timing.phases).max(), MIN_NOTED_GAP):
        return timing, []
    message = f"No frame covers {gap:.0%} of the beat around end-diastole, so volumes and ejection fraction may be low."
    return timing, [Finding("warning", "beat-incomplete", message)]


def _beat_from_delay(clock: Clock, frames: Sequence[Frame]) -> float | None:
    """The beat's length, where frames give their phase both in percent and in milliseconds."""
    for frame in frames:
        percent, delay = (
            clock.read(frame),
            t.number(frame.tags, t.TRIGGER_DELAY) or t.number(frame.tags, t.TRIGGER_TIME),
        )
        if percent and delay and is_beat(100 * delay / percent):
            return 100 * delay / percent
    return None
