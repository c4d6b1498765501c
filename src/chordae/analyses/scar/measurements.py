"""Masses, shares and segments from a labelled stack in standard order."""

from collections.abc import Sequence

import numpy as np

from chordae.core.arrays import Floats, Integers, Mask
from chordae.core.corrections import Edit
from chordae.core.findings import Finding
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.core.result import AnalysisResult, Measurement
from chordae.core.views import Bullseye
from chordae.measure.enhancement import Enhancement
from chordae.measure.insertions import insertions_and_bearing
from chordae.measure.scar_extent import ray_transmurality, scar_mask, segment_extent, segment_transmurality
from chordae.measure.ventricle import MUSCLE_G_PER_ML, wall_mask


def add_masses(result: AnalysisResult, labels: Integers, enhancement: Enhancement, grid: Grid, sd: float) -> None:
    wall, scar = wall_mask(labels), scar_mask(labels)

    def add(name: str, part: Mask, ending: str = "") -> None:
        result.measurements[f"{name}_mass{ending}"] = _mass(part, grid)
        result.measurements[f"{name}_percent{ending}"] = Measurement(float(100 * part.sum() / wall.sum()), "%")

    result.measurements["lv_mass"] = _mass(wall, grid)
    add("scar", scar)
    add("no_reflow", labels == Label.NO_REFLOW)
    if enhancement.contrast > 0:
        add("scar", enhancement.by_sd(sd), "_nsd")
        add("scar", enhancement.by_half_maximum(scar), "_fwhm")
    rays = ray_transmurality(labels, grid)
    scarred = rays[np.isfinite(rays)]
    result.measurements["scar_transmurality"] = Measurement(float(scarred.mean()) if len(scarred) else 0.0, "%")


def _mass(part: Mask, grid: Grid) -> Measurement:
    return Measurement(float(part.sum() * grid.voxel_volume / 1000 * MUSCLE_G_PER_ML), "g")


def add_segments(
    result: AnalysisResult, labels: Integers, grid: Grid, orientation_known: bool, edits: Sequence[Edit] = ()
) -> bool:
    """The insertions, and extent and transmurality by AHA segment if they can be told. `labels` hold the RV."""
    insertions, bearing = insertions_and_bearing(labels[None], 0, grid, orientation_known, edits)
    if insertions is not None:
        result.points["rv_insertion"] = insertions
    if bearing is None:
        message = (
            "The anterior wall cannot be told from the inferior one, which takes a true orientation in the header and "
            "a right ventricle, so there are no AHA segments. "
        )
        message += "Nor is there an rv_insertion." if insertions is None else "rv_insertion is in no known order."
        result.findings.append(Finding("info", "no-aha-segments", message))
        return False
    _add_by_segment(result, "scar_percent", "Scar extent", segment_extent(labels, grid, bearing))
    _add_by_segment(result, "scar_transmurality", "Transmurality of scar", segment_transmurality(labels, grid, bearing))
    return True


def _add_by_segment(result: AnalysisResult, name: str, title: str, values: Floats) -> None:
    result.bullseyes.append(Bullseye(title, "%", values))
    for index in np.flatnonzero(np.isfinite(values)):
        result.measurements[f"{name}_aha{index + 1}"] = Measurement(float(values[index]), "%")
