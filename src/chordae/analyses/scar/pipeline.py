"""Late-enhancement MRI: find the wall and its scar by either method, and measure them the same way."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from chordae.analyses.scar.checks import (
    check_found_a_ventricle,
    check_is_one_frame,
    coverage_findings,
    enhancement_findings,
)
from chordae.analyses.scar.corrections import EDITS, correct
from chordae.analyses.scar.found import ScarAnatomy, Wall
from chordae.analyses.scar.layout import INDEXED, layout
from chordae.analyses.scar.measurements import add_masses, add_segments
from chordae.analyses.scar.right_ventricle import right_by_grey
from chordae.analyses.scar.settings import Settings
from chordae.analyses.scar.thresholds import enhancement_of, with_scar_by_threshold
from chordae.core.anatomy import Anatomy
from chordae.core.corrections import WithRegions, of_kind
from chordae.core.errors import Refusal
from chordae.core.findings import Finding
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.request import Request
from chordae.core.result import AnalysisResult
from chordae.measure.enhancement import Enhancement
from chordae.measure.function import indexed
from chordae.measure.given_labels import checked_labels
from chordae.measure.insertions import INSERTIONS
from chordae.measure.scar_extent import scar_mask
from chordae.measure.short_axis import StandardOrder
from chordae.measure.slice_cuts import slice_cuts
from chordae.measure.stack import Stack, check_is_a_stack, read_stack
from chordae.measure.ventricle import wall_mask

__all__ = ["EDITS", "correct", "measure", "segment"]

BLACK, WHITE = -0.4, 1.9
"""Where muscle is 0 and blood is 1."""


def segment(scan: Image, request: Request[Settings]) -> Anatomy:
    """Label the left ventricle's cavity, wall, scar and no-reflow on the scan's own grid."""
    order = StandardOrder.of(scan.grid)
    check_is_a_stack(scan, order.grid)
    check_is_one_frame(scan)
    stack = _from_zero(read_stack(scan, order, request.points.get("lv_seed")))
    # Idle BLAS threads spin, and would take the cores from the network's. The walk's matrices are too small for them.
    with threadpool_limits(1):
        found = _find_wall(stack, request) if request.labels is None else _given_wall(stack, request.labels, request)
    labels = found.labels if found.scar_source else with_scar_by_threshold(found.labels, stack, {})
    return ScarAnatomy(
        scan.grid,
        order.stored(labels[None]),
        findings=found.findings,
        stack=stack,
        scar_source=found.scar_source or "threshold",
        right=found.right,
    )


def measure(scan: Image, anatomy: Anatomy, request: Request[Settings]) -> AnalysisResult:
    order = StandardOrder.of(anatomy.grid)
    labels, grid = np.ascontiguousarray(order.standard(anatomy.labels)[0]), order.grid
    if not isinstance(anatomy, ScarAnatomy):
        stack = _from_zero(read_stack(scan, order))
        anatomy = ScarAnatomy(**vars(anatomy), stack=stack, scar_source="given", right=None)
    method = request.method if request.labels is None else "labels"
    painted = bool(of_kind(request.edits, "paint"))
    result = AnalysisResult(method, layout(method, anatomy.scar_source, request.settings.sd, painted))
    enhancement = enhancement_of(labels, anatomy.stack, anatomy.remote)
    add_masses(result, labels, enhancement, grid, request.settings.sd)
    result.measurements |= indexed(result.measurements, INDEXED, request.body_surface_m2)
    result.findings += anatomy.findings + enhancement_findings(labels, enhancement) + coverage_findings(labels, grid)

    right = labels == Label.RV if np.any(labels == Label.RV) else anatomy.right
    by_grey = right is None or not right.any()
    right = right_by_grey(enhancement) if by_grey else right
    oriented = labels if right is None else np.where(right & (labels == 0), Label.RV, labels)
    placed = any(edit.name == INSERTIONS[0] for edit in request.edits)
    if add_segments(result, oriented, grid, scan.orientation_known, request.edits) and by_grey and not placed:
        message = "The right ventricle was found by its grey level alone, so the segments may be turned. Check them."
        result.findings.append(Finding("warning", "approximate-segments", message))

    regions = {"remote_muscle": order.stored(enhancement.remote[None])}
    result.anatomy = WithRegions(
        anatomy.grid, anatomy.labels, result.points, findings=anatomy.findings, regions=regions
    )
    result.cuts = slice_cuts(_windowed(anatomy.stack, enhancement), labels[None]) if request.pictures else []
    return result


def _windowed(stack: Stack, enhancement: Enhancement) -> Stack:
    """For the pictures: muscle nearly black and blood light grey, as readers set it."""
    if enhancement.contrast <= 0:
        return stack
    relative = enhancement.excess / enhancement.slice_contrast[:, None, None]
    return replace(stack, frames=np.clip(relative, BLACK, WHITE)[None] - BLACK)


def _from_zero(stack: Stack) -> Stack:
    """Windows are padded with zero, which must mean the same whatever a phase-sensitive scan's offset."""
    frames = stack.frames.astype(np.float32)
    if frames.min() == frames.max():
        raise Refusal("Every pixel of the scan has the same value. Export it again.")
    return replace(stack, frames=frames - frames.min())


def _find_wall(stack: Stack, request: Request[Settings]) -> Wall:
    if request.method == "random-walk":
        from chordae.analyses.scar.by_walk import segment_by_walk

        found = segment_by_walk(stack, request.settings, request.templates)
    else:
        from chordae.analyses.scar.by_network import segment_by_network

        found = segment_by_network(stack, request.settings)
    check_found_a_ventricle(found.labels, stack)
    return found


def _given_wall(stack: Stack, given: Image, request: Request[Settings]) -> Wall:
    labels = checked_labels(given, stack.grid, 1)[0]
    if not wall_mask(labels).any():
        raise Refusal("The label map has no myocardium (label 2), and scar is sought inside it. Draw the epicardium.")
    if scar_mask(labels).any():
        return Wall(labels, "given")
    if request.method == "random-walk":
        return Wall(labels)
    from chordae.analyses.scar.by_network import scar_by_network

    return scar_by_network(stack, labels, request.settings)
