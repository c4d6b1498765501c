"""A reader's contours in a short-axis label map of (frames, slices, rows, columns)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage
from skimage.draw import polygon

from chordae.algorithms.carry import neighbours
from chordae.algorithms.parts import bounds
from chordae.core.arrays import Floats, Integers, Mask
from chordae.core.corrections import Edit, of_kind
from chordae.core.errors import Refusal
from chordae.core.grid import Grid
from chordae.core.image import Timing
from chordae.core.labels import Label
from chordae.measure.ventricle import wall_mask

CONTOURS = ("lv_endocardium", "lv_epicardium", "rv_endocardium")
CARRIED_BEATS = 0.12
"""How far to each side a change reaches."""
CARRIED_WHOLE_FROM = 0.75
"""The weight from which a neighbour, too, gains or loses a whole contour."""
MARGIN_PIXELS = 8


def inside(name: str, plane: Integers) -> Mask:
    """What a contour encloses in one slice. Without a wall there is no epicardium."""
    if name == "lv_epicardium":
        wall = wall_mask(plane)
        return wall | (plane == Label.LV.value) if wall.any() else wall
    return plane == (Label.LV if name == "lv_endocardium" else Label.RV).value


def slice_of(edit: Edit, grid: Grid) -> int:
    return int(np.clip(np.rint(grid.to_index(edit.place)[0]), 0, grid.shape[0] - 1))


def redrawn(found: Integers, grid: Grid, timing: Timing, edits: Sequence[Edit]) -> Integers:
    """A copy with the contours drawn and erased, and the slices left out."""
    labels = found.copy()
    # End-diastole and end-systole alone are not each other's neighbours.
    reach = max(round(CARRIED_BEATS * len(labels)), 1) if timing.coverage in ("whole", "partial") else 0
    settled: dict[tuple[str, int], set[int]] = defaultdict(set)
    for edit in of_kind(edits, "contour", "erase", "omit"):
        if edit.kind == "omit":
            labels[slice(None) if edit.frame is None else edit.frame, slice_of(edit, grid)] = Label.BACKGROUND
            continue
        index, frame = slice_of(edit, grid), edit.frame or 0
        planes, done = labels[:, index], settled[edit.name, index]
        before = inside(edit.name, planes[frame])
        _redraw(planes[frame], edit.name, _enclosed((grid.to_index(path)[:, 1:] for path in edit.paths), before.shape))
        after = inside(edit.name, planes[frame])
        done.add(frame)
        others = neighbours(frame, len(labels), reach, timing.coverage == "whole", done)
        # A frame that a given label map leaves empty was not contoured, and one slice would pass for its volume.
        others = {other: weight for other, weight in others.items() if labels[other].any()}
        _carry(planes, edit.name, before, after, others, grid.spacing[1:])
    for frame, (old, new) in enumerate(zip(found, labels, strict=True)):
        if not np.any(new == Label.LV.value) and np.any(old == Label.LV.value):
            raise Refusal(f"That would leave frame {frame} without a left ventricle. Keep a contour in it.")
    return labels


def _enclosed(paths: Iterable[Floats], shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside an odd number of the paths."""
    mask = np.zeros(shape, bool)
    for path in paths:
        mask[polygon(*path.T, shape)] ^= True
    return mask


def _redraw(plane: Integers, name: str, mask: Mask) -> None:
    """The cavity prevails over the wall, and both over the right ventricle."""
    cavity, wall = plane == Label.LV.value, wall_mask(plane)
    if name == "lv_endocardium":
        plane[cavity & ~mask] = Label.MYOCARDIUM if wall.any() else Label.BACKGROUND
        plane[mask] = Label.LV
    elif name == "lv_epicardium":
        plane[wall & ~mask] = Label.BACKGROUND
        plane[mask & ~cavity & ~wall] = Label.MYOCARDIUM
    else:
        plane[plane == Label.RV.value] = Label.BACKGROUND
        plane[mask & ~cavity & ~wall] = Label.RV


def _carry(planes: Integers, name: str, before: Mask, after: Mask, others: dict[int, float], pixel_mm: Floats) -> None:
    """Move each neighbour's contour as this one moved, but never past it: one that was right all along stays."""
    if not others or np.array_equal(before, after):
        return
    masks = {other: inside(name, planes[other]) for other in others}
    if not (before.any() and after.any()):
        for other, own in masks.items():
            if others[other] >= CARRIED_WHOLE_FROM and own.any() == before.any():
                _redraw(planes[other], name, after)
        return
    box = bounds(np.any([before, after, *masks.values()], axis=0), MARGIN_PIXELS)
    old, new = _depth(before[box], pixel_mm), _depth(after[box], pixel_mm)
    for other, own in masks.items():
        if own.any():
            depth = _depth(own[box], pixel_mm)
            own[box] = np.clip(depth + others[other] * (new - old), np.minimum(depth, new), np.maximum(depth, new)) > 0
            _redraw(planes[other], name, own)


def _depth(mask: Mask, pixel_mm: Floats) -> Floats:
    """Millimetres inside the mask's border, negative outside it."""
    inward, outward = (ndimage.distance_transform_edt(side, pixel_mm) - pixel_mm.min() / 2 for side in (mask, ~mask))
    return np.where(mask, inward, -outward)
