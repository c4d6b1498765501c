"""A reader's contours, brush strokes and remote regions, put into a stack that is already segmented."""

from dataclasses import replace

import numpy as np

from chordae.analyses.scar.found import ScarAnatomy
from chordae.analyses.scar.settings import Settings
from chordae.analyses.scar.thresholds import enhancement_of, with_scar_by_threshold
from chordae.core.arrays import Integers
from chordae.core.corrections import Edit, of_kind
from chordae.core.errors import Refusal
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.request import Request
from chordae.measure.insertions import INSERTIONS
from chordae.measure.redrawn import CONTOURS, redrawn, slice_of
from chordae.measure.scar_extent import scar_mask
from chordae.measure.short_axis import StandardOrder
from chordae.measure.ventricle import wall_mask

PAINTS = {"scar": Label.SCAR, "no_reflow": Label.NO_REFLOW, "myocardium": Label.MYOCARDIUM}
WALL_CONTOURS = CONTOURS[:2]
EDITS = {
    "paint": tuple(PAINTS),
    "contour": WALL_CONTOURS,
    "erase": WALL_CONTOURS,
    "remote": ("",),
    "omit": ("",),
    "point": INSERTIONS,
}


def correct(scan: Image, found: ScarAnatomy, request: Request[Settings]) -> ScarAnatomy:
    """Contours come first, then thresholded scar is sought again inside them, and the brush has the last word."""
    order = StandardOrder.of(found.grid)
    grid = order.grid
    (labels,) = redrawn(order.standard(found.labels), grid, scan.timing, request.edits)
    remote = {slice_of(edit, grid): grid.to_index(edit.place)[1:] for edit in of_kind(request.edits, "remote")}
    if request.edits[-1].kind == "remote" and not np.any(labels[slice_of(request.edits[-1], grid)] == Label.LV):
        raise Refusal("That slice has no wall round a cavity to take remote muscle from. Choose one that has.")
    # The first threshold was set before the outflow tract was opened, so a second one can differ in the same contours.
    if found.scar_source == "threshold" and of_kind(request.edits, "contour", "erase", "omit", "remote"):
        labels[scar_mask(labels)] = Label.MYOCARDIUM
        labels = with_scar_by_threshold(enhancement_of(labels, found.stack, remote))
    for stroke in of_kind(request.edits, "paint"):
        _paint(labels[slice_of(stroke, grid)], grid, stroke)
    return replace(found, labels=order.stored(labels[None]), remote=remote)


def _paint(plane: Integers, grid: Grid, stroke: Edit) -> None:
    """Relabel the wall under a round brush. Nothing outside the wall can be scar."""
    pixels = np.argwhere(wall_mask(plane))
    places, touched = pixels * grid.spacing[1:], np.zeros(len(pixels), bool)
    for path in stroke.paths:
        corners = grid.to_index(path)[:, 1:] * grid.spacing[1:]
        for start, step in zip(corners, np.diff(corners, axis=0, append=corners[-1:]), strict=True):
            along = np.clip((places - start) @ step / max(step @ step, 1e-12), 0, 1)
            touched |= np.hypot(*(places - start - along[:, None] * step).T) <= stroke.radius
    plane[*pixels[touched].T] = PAINTS[stroke.name]
