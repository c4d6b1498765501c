"""A label map from elsewhere, checked before it is measured."""

import numpy as np

from chordae.core.arrays import Integers
from chordae.core.errors import Refusal
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.measure.short_axis import StandardOrder
from chordae.measure.stack import all_frames
from chordae.measure.ventricle import enclosed_share, wall_mask

MAX_CORNER_ERROR_MM = 1.0
MIN_ENCLOSED_SHARE = 0.7
MAX_BARE_CAVITY_ASPECT = 1.6
MAX_SHARED_BORDER = 0.1


def checked_labels(given: Image, grid: Grid, frame_count: int) -> Integers:
    """The map in standard order, if it lies on `grid` and can be a heart."""
    order = StandardOrder.of(given.grid)
    if order.grid.shape != grid.shape or np.abs(order.grid.corners - grid.corners).max() > MAX_CORNER_ERROR_MM:
        raise Refusal(
            f"The label map ({_describe(order.grid)}) does not lie on the scan's grid ({_describe(grid)}). "
            "Export it with the scan's own size, spacing and position."
        )
    if given.frame_count != frame_count:
        raise Refusal(
            f"The label map has {given.frame_count} frame(s) and the scan {frame_count}. "
            "Give it the scan's frames; those that were not contoured may be empty."
        )
    values = order.standard(all_frames(given))
    if not (values.min() >= 0 and values.max() <= max(Label)) or np.any(values != values.astype(np.uint8)):
        raise Refusal(f"The label map holds values other than 0 to {max(Label)}. Renumber them with --label-map.")
    labels = values.astype(np.uint8)
    _check_anatomy(labels[(labels == Label.LV).sum(axis=(1, 2, 3)).argmax()], grid)
    return labels


def _describe(grid: Grid) -> str:
    sizes, steps = " × ".join(map(str, grid.shape)), " × ".join(f"{step:.3g}" for step in grid.spacing)
    return f"{sizes} voxels of {steps} mm from {np.round(grid.affine[:3, 3], 1).tolist()}"


def _check_anatomy(labels: Integers, grid: Grid) -> None:
    wall = wall_mask(labels)

    def enclosure(label: Label) -> float:
        # Only slices with wall, since some readers draw the epicardium on fewer slices than the cavity.
        planes = [pair for pair in zip(labels == label, wall, strict=True) if pair[0].any() and pair[1].any()]
        return float(np.median([enclosed_share(*pair) for pair in planes])) if planes else 0.0

    expected = "1 must be the left ventricle's cavity, 2 its myocardium and 3 the right ventricle."
    side_by_side = np.hstack(list(labels))
    if enclosed_share(side_by_side == Label.MYOCARDIUM, side_by_side == Label.LV) > MIN_ENCLOSED_SHARE:
        raise Refusal(f"Label 1 surrounds label 2, so the two are swapped: {expected} Add --label-map 1=2,2=1.")
    if wall.any() and enclosed_share(side_by_side == Label.RV, side_by_side == Label.LV) > MAX_SHARED_BORDER:
        raise Refusal(
            f"Label 3 lies against the cavity, as EMIDEC's infarct does: {expected} "
            "If 3 is scar and 4 no-reflow, add --label-map 3=9,4=10."
        )
    if enclosure(Label.RV) > max(enclosure(Label.LV), MIN_ENCLOSED_SHARE):
        raise Refusal(
            f"The myocardium surrounds label 3, not label 1, so the ventricles are swapped, as in ACDC: {expected} "
            "Add --label-map 1=3,3=1."
        )
    if not np.any(labels == Label.LV):
        raise Refusal(f"The label map has no label 1: {expected} Renumber it with --label-map.")
    if wall.any() and enclosure(Label.LV) < MIN_ENCLOSED_SHARE:
        raise Refusal(f"Label 2 does not surround label 1: {expected} Renumber the map with --label-map.")
    if not wall.any() and _aspect(labels == Label.LV, grid) > MAX_BARE_CAVITY_ASPECT:
        raise Refusal(f"Label 1 is not round in the short axis: {expected} Renumber the map with --label-map.")


def _aspect(cavity: Integers, grid: Grid) -> float:
    """The median over slices of a region's long axis over its short one."""
    spreads = [
        np.linalg.eigvalsh(np.cov((np.argwhere(plane) * grid.spacing[1:]).T)) for plane in cavity if plane.sum() > 9
    ]
    return float(np.median([np.sqrt(long / max(short, 1e-6)) for short, long in spreads])) if spreads else np.inf
