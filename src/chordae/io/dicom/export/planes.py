"""The pixels of a segmentation: one bit for each pixel of each source image that a segment touches."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from chordae.core.arrays import Array, Integers, Mask
from chordae.core.grid import Grid
from chordae.io.dicom.export.vocabulary import Structure

PARALLEL_WITHIN_VOXELS = 1e-3


class Segment(NamedTuple):
    structure: Structure
    slices: list[int]
    """Of the source, against its images' normal."""
    rows: Array
    """(slices, rows, bytes), with each row's bits filling whole bytes."""


def segments(structures: Iterable[Structure], labels: Array, grid: Grid, target: Grid) -> list[Segment]:
    """Those that have a pixel on `target`, where each pixel takes the nearest label."""
    labels, (slices, rows, columns) = _nearest(labels, grid, target)
    order, highest = np.array(against_normal(target, range(len(slices)))), labels.max()
    found = []
    for structure in (one for one in structures if min(one.labels) <= highest):
        # Slices and rows are repeated last, when they are an eighth of the size.
        packed = _packed_rows(reduce(np.logical_or, (labels == int(label) for label in structure.labels)), columns)
        filled_rows = np.asarray(packed.any(axis=2))
        touched = order[filled_rows[np.ix_(slices[order], rows)].any(axis=1)]
        if len(touched):
            found.append(Segment(structure, touched.tolist(), packed[slices[touched]].take(rows, axis=1)))
    return found


def against_normal(grid: Grid, slices: Iterable[int]) -> list[int]:
    return sorted(slices, reverse=bool(np.linalg.det(grid.affine) < 0))


def pixel_data(found: Sequence[Segment], columns: int) -> list[Array]:
    """In parts that follow each other. DICOM leaves no bits between rows, planes or segments."""
    parts = [segment.rows for segment in found]
    if columns % 8 == 0:
        return parts
    bits = np.unpackbits(np.concatenate(parts), axis=2, count=columns, bitorder="little")
    return [np.packbits(bits, bitorder="little")]


def _nearest(labels: Array, grid: Grid, target: Grid) -> tuple[Array, list[Integers]]:
    """Labels, and for each axis of `target` the index into them at each of its steps."""
    to_index = np.linalg.inv(grid.affine) @ target.affine
    scales, offsets = to_index.diagonal()[:3], to_index[:3, 3]
    if np.abs((to_index[:3, :3] - np.diag(scales)) * target.shape).max() > PARALLEL_WITHIN_VOXELS:
        from chordae.algorithms.regrid import labels_on

        return labels_on(target, labels, grid), [np.arange(size) for size in target.shape]
    # Whatever lies outside takes its zero from a border.
    indices = [
        1 + np.floor(scale * np.arange(steps) + offset + 0.5).astype(int).clip(-1, size)
        for scale, offset, steps, size in zip(scales, offsets, target.shape, grid.shape, strict=True)
    ]
    return np.pad(labels, 1), indices


def _packed_rows(mask: Mask, columns: Integers) -> Array:
    """The bits of `mask[:, :, columns]`. Most rows are empty, and are passed over."""
    filled = mask.any(axis=2)
    packed = np.zeros((*filled.shape, math.ceil(len(columns) / 8)), np.uint8)
    packed[filled] = np.packbits(mask[filled].take(columns, axis=1), axis=1, bitorder="little")
    return packed
