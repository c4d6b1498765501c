"""A stack to an `Image`: an even lattice of slices and phases, with each repair kept as a finding."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from chordae.core.arrays import Array, Floats
from chordae.core.errors import Refusal
from chordae.core.findings import Finding
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.core.threads import MOST_THREADS, usable_cores
from chordae.io import limits
from chordae.io.dicom import tags as t
from chordae.io.dicom.frames import Frame
from chordae.io.dicom.lattice import Blend, Lattice, lattice_of
from chordae.io.dicom.pixels import fits_int16
from chordae.io.dicom.source import DicomSource
from chordae.io.dicom.stacks import Stack
from chordae.io.dicom.timing import timing_of
from chordae.io.placement import orientation_unknown

ALIGNED_PIXELS = 0.5
UNSHEARED_PIXELS = 0.25


def assemble(stack: Stack, name: str) -> Image:
    storage, modality = stack.first.pixels.storage, stack.protocol.modality
    limits.check_volume(name, stack.frame_count, (len(stack.slices), storage.rows, storage.columns), 2)
    if (clock := stack.clock) is None:
        raise Refusal(
            f"{name} has several images at one place, and nothing tells their order (see {stack.first.quoted}). "
            "Export one reconstruction alone, with its cardiac phase tags."
        )
    lattice = lattice_of(stack, clock, name)
    grid, shifts = _place(stack, lattice)
    timing, doubts = timing_of(clock, lattice.times, stack)
    findings = [*stack.findings, *lattice.findings, *doubts, *_identity_findings(stack)]
    if shifts:
        message = "Some slices are shifted within their plane; they were moved onto one grid."
        findings.append(Finding("info", "slices-shifted", message))
    oriented = t.POSITION in stack.first.tags
    if not oriented:
        findings.append(orientation_unknown("An echo volume has no patient coordinates"))
    narrow = all(fits_int16(frame.pixels.storage, *frame.rescale) for frame in stack.frames)
    read = _Reader(lattice.images, grid.shape, np.int16 if narrow else np.float32, shifts)
    source = DicomSource(grid, lattice.images, frozenset(shifts))
    return Image(grid, len(lattice.images), read, timing, modality or None, oriented, tuple(findings), source)


def _place(stack: Stack, lattice: Lattice) -> tuple[Grid, dict[Frame, Floats]]:
    """The grid, and the offset in pixels of each image that lies off it."""
    spacing, in_plane = np.array(stack.first.spacing), stack.axes[1:]
    positions = np.array([frame.position for frame in stack.frames])
    rise = positions @ stack.axes[0] - lattice.start
    offsets = positions @ in_plane.T / spacing
    # Gantry tilt moves every slice sideways by the same amount, which a sheared grid describes exactly.
    drift = np.zeros(2)
    if len(stack.slices) > 2:
        each = np.array([one.frames[0].position for one in stack.slices]) @ stack.axes.T
        slope = np.median(np.diff(each[:, 1:], axis=0) / np.diff(each[:, :1], axis=0), axis=0) / spacing
        overall = (each[-1, 1:] - each[0, 1:]) / (each[-1, 0] - each[0, 0]) / spacing
        # The ends give the slope with less rounding noise, unless one of them is itself shifted.
        slope = min((overall, slope, drift), key=lambda trial: _scatter(offsets - rise[:, None] * trial))
        drift = slope if np.abs(slope).max() * np.ptp(rise) > UNSHEARED_PIXELS else drift
    offsets -= rise[:, None] * drift
    corner = np.median(offsets, axis=0)
    offsets -= corner
    shifted = np.flatnonzero(np.abs(offsets).max(axis=1) > ALIGNED_PIXELS)
    pixel_steps = in_plane * spacing[:, None]
    steps = np.vstack([lattice.step * (stack.axes[0] + drift @ pixel_steps), pixel_steps])
    storage = stack.first.pixels.storage
    shape = (len(lattice.images[0]), storage.rows, storage.columns)
    grid = Grid.from_axes(shape, lattice.start * stack.axes[0] + corner @ pixel_steps, steps)
    return grid, {stack.frames[n]: offsets[n] for n in shifted}


def _scatter(offsets: Floats) -> float:
    return float(np.abs(offsets - np.median(offsets, axis=0)).sum())


def _identity_findings(stack: Stack) -> list[Finding]:
    def count(tag: int) -> int:
        return len({frame.tags.get(tag) for frame in stack.frames})

    mixed = {
        "frame of reference": count(t.FRAME_OF_REFERENCE) > 1,
        "series": count(t.SERIES_UID) > max(count(t.SERIES_NUMBER), count(t.SERIES_DESCRIPTION)),
        "study": count(t.STUDY_UID) > 1,
    }
    if not any(mixed.values()):
        return []
    message = (
        f"The files differ in their {' and '.join(name for name in mixed if mixed[name])} UIDs, as after some "
        "anonymisers. They were joined because patient, geometry and timing agree."
    )
    return [Finding("info", "uids-differ", message)]


def _read_file(pairs: list[tuple[Frame, Array]]) -> None:
    with pairs[0][0].pixels.open() as stream:
        for frame, out in pairs:
            frame.read_into(out, stream)


@dataclass(frozen=True, eq=False)
class _Reader:
    images: list[list[Blend]]
    shape: tuple[int, int, int]
    dtype: type
    shifts: dict[Frame, Floats]

    def __call__(self, index: int) -> Array:
        volume: Array = np.empty(self.shape, self.dtype)
        plain = []
        for out, blend in zip(volume, self.images[index], strict=True):
            if len(blend) == 1 and (frame := next(iter(blend))) not in self.shifts:
                plain.append((frame, out))
            else:
                mixed = sum(weight * self._aligned(frame) for frame, weight in blend.items())
                out[:] = np.rint(mixed) if self.dtype is np.int16 else mixed
        # So that each file is opened once, and read forwards.
        plain.sort(key=lambda pair: (id(pair[0].pixels), pair[0].index))
        files = [list(pairs) for _, pairs in groupby(plain, lambda pair: pair[0].pixels)]
        if len(files) > 1 and plain[0][0].pixels.is_packed:
            with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool:
                list(pool.map(_read_file, files))
        else:
            for pairs in files:
                _read_file(pairs)
        return volume

    def _aligned(self, frame: Frame) -> Array:
        if frame not in self.shifts:
            return frame.read()
        from scipy import ndimage

        return ndimage.shift(frame.read(), self.shifts[frame], order=1, mode="nearest")
