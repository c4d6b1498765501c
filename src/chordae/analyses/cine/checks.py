"""Reasons to refuse or doubt a short-axis label map of (frames, slices, rows, columns)."""

import numpy as np

from chordae.analyses.cine.measurements import Frames
from chordae.analyses.cine.stack import no_ventricle
from chordae.core.arrays import Integers
from chordae.core.errors import Refusal
from chordae.core.findings import Finding
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.core.result import AnalysisResult
from chordae.measure.short_axis import slice_distance
from chordae.measure.stack import Stack
from chordae.measure.ventricle import base_comes_first, cavity_slices, wall_mask

MIN_CAVITY_ML = 10.0
MIN_CAVITY_LENGTH_MM = 25.0
OPEN_APEX_SHARE = 0.3
"""Of the widest cavity's area. A last slice that holds more has a further slice of cavity beyond it."""
WIDE_SLICES_MM = 12.0
MAX_MASS_CHANGE = 0.3
MIN_EF_PERCENT, MAX_EF_PERCENT = 5.0, 90.0
EDV_RANGE_ML = (30.0, 600.0)
MAX_STEP_SHARE = 0.5
"""Of the stroke volume, between neighbouring frames of a finely sampled beat."""


def check_found_a_ventricle(labels: Integers, stack: Stack) -> None:
    """Refuse an automatic result that is no ventricle, or not the one that the seed marks."""
    areas = np.count_nonzero(labels == Label.LV, axis=(2, 3))
    fullest = areas[areas.sum(axis=1).argmax()]
    too_small = fullest.sum() * stack.grid.voxel_volume / 1000 < MIN_CAVITY_ML
    if too_small or not areas.any(axis=1).all() or np.count_nonzero(fullest) * stack.slice_mm < MIN_CAVITY_LENGTH_MM:
        raise no_ventricle()
    if stack.seed is not None:
        _, row, column = np.clip(np.round(stack.seed).astype(int), 0, np.array(stack.grid.shape) - 1)
        if not np.any(labels[:, :, row, column] == Label.LV):
            raise Refusal("The left ventricle that was found does not hold lv_seed. Move it to the cavity's centre.")


def coverage_findings(labels: Integers, grid: Grid, frames: Frames) -> list[Finding]:
    """Whether the slices span the ventricle, and closely enough."""
    areas = np.count_nonzero(labels == Label.LV.value, axis=(2, 3))[frames.contoured]
    areas = areas if base_comes_first(labels[frames.fullest]) else areas[:, ::-1]
    fullest = areas[areas.sum(axis=1).argmax()]
    findings = []
    if areas[:, 0].all():
        message = (
            "The ventricle fills the most basal slice in every frame, so the stack may miss the base, "
            "and volumes and mass may be too small."
        )
        findings.append(Finding("warning", "base-not-covered", message))
    elif fullest[0]:
        message = "The ventricle reaches the most basal slice in diastole, so the stack has no margin at the base."
        findings.append(Finding("info", "base-at-edge", message))
    if fullest[-1] > OPEN_APEX_SHARE * fullest.max():
        message = (
            f"The cavity in the most apical slice is still {fullest[-1] / fullest.max():.0%} of its widest area, "
            "so the stack misses the apex, and volumes and mass are too small."
        )
        findings.append(Finding("warning", "apex-not-covered", message))
    if any(np.any(np.abs(np.diff(cavity_slices(labels[frame]))) > 1) for frame in {frames.fullest, frames.emptiest}):
        message = "A slice within the ventricle has no cavity, so the volume may be too small. Check its contours."
        findings.append(Finding("warning", "cavity-interrupted", message))
    if slice_distance(grid) > WIDE_SLICES_MM:
        message = (
            f"Slices are {slice_distance(grid):.1f} mm apart, where 10 or less is usual. "
            "Counting or leaving out one basal slice changes volumes and ejection fraction markedly."
        )
        findings.append(Finding("warning", "wide-slice-spacing", message))
    if any(np.any(edge == Label.LV) for edge in (labels[..., [0, -1], :], labels[..., [0, -1]])):
        message = "The left ventricle touches the edge of the image, so part of it may be missing."
        findings.append(Finding("warning", "ventricle-cut-off", message))
    return findings


def plausibility_findings(result: AnalysisResult, labels: Integers, frames: Frames) -> list[Finding]:
    """Numbers that hearts hardly give."""
    value = {name: found.value for name, found in result.measurements.items()}
    findings = []

    def doubt(code: str, message: str) -> None:
        findings.append(Finding("warning", code, f"{message} Check the contours."))

    size = value.get("lv_edv") or value["lv_volume"]
    if size > EDV_RANGE_ML[1] or (frames.span_the_beat and size < EDV_RANGE_ML[0]):
        doubt("unusual-size", f"A left ventricle of {size:.0f} mL is not an adult's; the spacing may be wrong.")
    if not frames.span_the_beat:
        return findings
    if not MIN_EF_PERCENT <= value["lv_ef"] <= MAX_EF_PERCENT:
        doubt("unusual-ef", f"An ejection fraction of {value['lv_ef']:.0f} % is rare; the frames may not span a beat.")
    if value.get("rv_sv", 1) <= 0:
        doubt("rv-does-not-empty", "The right ventricle is no smaller at end-systole than at end-diastole.")
    diastolic, systolic = (np.count_nonzero(wall_mask(labels[frame])) for frame in frames.extremes)
    if diastolic and systolic and abs(change := systolic / diastolic - 1) > MAX_MASS_CHANGE:
        doubt("mass-not-conserved", f"The wall's volume changes by {change:+.0%} in systole, and muscle keeps its own.")
    if "lv_volume_rate" in result.curves:
        step = np.abs(np.diff(result.curves["lv_volume"].values)).max()
        if step > MAX_STEP_SHARE * value["lv_sv"]:
            doubt("volume-jumps", f"The volume jumps by {step:.0f} mL between two frames.")
    return findings
