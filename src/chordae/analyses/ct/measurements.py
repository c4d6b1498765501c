"""Curves and peaks from the chambers and rings."""

from dataclasses import asdict

import numpy as np

from chordae.algorithms.sampling import nearest
from chordae.algorithms.surfaces import vertex_normals
from chordae.analyses.ct.heart import Heart
from chordae.analyses.ct.settings import Settings
from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Floats, Mask
from chordae.core.findings import Finding
from chordae.core.image import Image, Timing
from chordae.core.labels import Label
from chordae.core.request import Request
from chordae.core.result import AnalysisResult, Curve, Measurement
from chordae.measure.function import indexed, pump_function, why_no_function
from chordae.measure.motion import excursion, strain
from chordae.measure.phases import extreme_frames
from chordae.measure.rings import d_shape, hinge_angle, ring_size, saddle_height

SYSTOLE = (0.0, 0.45)
MID_TO_LATE_DIASTOLE = (0.6, 0.9)
USUAL_EF = (5, 90)
PADDING_HU = -1000
CUT_OFF_VERTICES = {Label.LV: 12, Label.LA: 60, Label.AORTA: 30}
"""Each stands for about 3 mm² of surface."""


def cut_off_chambers(anatomy: Anatomy, scan: Image) -> set[Label]:
    """The chambers that reach the edge of the scan or of its reconstructed circle in some frame."""
    found = set()
    for frame, mesh in enumerate(anatomy.meshes["left_heart"]):
        assert mesh.face_labels is not None and anatomy.resampled is not None
        beyond = mesh.vertices + 2.5 * vertex_normals(mesh.vertices, mesh.faces)
        padding = nearest(anatomy.resampled.read(frame), anatomy.grid, beyond) <= PADDING_HU
        unseen = (padding | ~scan.grid.contains(beyond))[mesh.faces].all(axis=1)
        # The working grid is meant to end inside the aorta, but not inside anything that is measured.
        unseen |= ~anatomy.grid.contains(beyond)[mesh.faces].any(axis=1) & (mesh.face_labels != Label.AORTA.value)
        vertices = np.bincount(mesh.face_labels[unseen], minlength=len(Label)) / 2
        found |= {label for label, least in CUT_OFF_VERTICES.items() if vertices[label] >= least}
    return found


def _peak(curve: Curve, sign: int = 1) -> Measurement:
    frame = int(np.argmax(sign * curve.values))
    return Measurement(float(curve.values[frame]), curve.unit, frame)


def chamber_results(result: AnalysisResult, anatomy: Heart, scan: Image, request: Request[Settings]) -> Floats:
    """Add volumes and function to `result`, and return the ventricle's volume in each frame."""
    ventricle, atrium = (
        np.array([np.count_nonzero(labels == label.value) for labels in anatomy.labels])
        * anatomy.grid.voxel_volume
        / 1000
        for label in (Label.LV, Label.LA)
    )
    cut_off, points = anatomy.cut_off, anatomy.points
    extremes = extreme_frames(ventricle, scan.timing, request.edits)
    curves, values = result.curves, result.measurements
    for label, code, message in (
        (Label.LV, "ventricle-cut-off", "The scan ends inside the ventricle, so its volumes and strain are left out."),
        (Label.LA, "atrium-cut-off", "The scan ends inside the left atrium, so its volume is left out."),
        (
            Label.AORTA,
            "aorta-cut-off",
            "The scan ends inside the ascending aorta. Check that it shows all three sinuses.",
        ),
    ):
        if label in cut_off:
            result.findings.append(Finding("info" if label == Label.AORTA else "warning", code, message))
    if Label.LV not in cut_off:
        curves["lv_volume"] = Curve("mL", ventricle)
    if Label.LA not in cut_off:
        curves["la_volume"] = Curve("mL", atrium)

    if not scan.timing.shows_function:
        result.findings.append(why_no_function(scan.timing))
        if scan.frame_count == 1:
            values |= {name: _peak(curve) for name, curve in curves.items()}
    else:
        apex = points["apex"][:, 0]
        curves["mitral_excursion"] = Curve("mm", excursion(points["mitral_posterior"], apex.mean(axis=0)))
        curves["aortic_excursion"] = Curve("mm", excursion(points["aortic_annulus"], apex.mean(axis=0)))
        values |= {"mapse": _peak(curves["mitral_excursion"]), "aortic_excursion": _peak(curves["aortic_excursion"])}
        if Label.LV not in cut_off:
            lengths = np.linalg.norm(points["mitral_posterior"].mean(axis=1) - apex, axis=1)
            curves["lv_long_axis_strain"] = Curve("%", strain(lengths))
            curves["lv_volume_fraction"] = Curve("%", 100 * ventricle / ventricle.max())
            values |= pump_function("lv", ventricle, extremes)
            values["lv_long_axis_strain"] = _peak(curves["lv_long_axis_strain"], -1)
            if not USUAL_EF[0] < values["lv_ef"].value < USUAL_EF[1]:
                message = "The ejection fraction is hardly possible. Check that the frames are the phases of one beat."
                result.findings.append(Finding("warning", "unusual-ef", message))
        if Label.LA not in cut_off:
            values |= {"la_volume": _peak(curves["la_volume"]), "la_min_volume": _peak(curves["la_volume"], -1)}
    values |= indexed(values, ("lv_edv", "lv_esv", "lv_sv", "lv_volume", "la_volume"), request.body_surface_m2)
    return ventricle


def _sizing_frames(timing: Timing, volumes: Floats) -> tuple[Mask, Mask]:
    """Which frames are in systole, and which in mid to late diastole; none where that cannot be told."""
    count, phases = len(volumes), timing.phases
    if timing.coverage == "extremes":
        return volumes == volumes.min(), volumes == volumes.max()
    if phases is None and timing.coverage == "whole":
        # Without stated phases, the beat starts at the fullest frame and systole ends at the emptiest.
        steps = (np.arange(count) - volumes.argmax()) % count
        phases = np.interp(steps, [0, steps[volumes.argmin()], count], [0, 0.4, 1])
    if phases is None:
        return np.zeros(count, bool), np.zeros(count, bool)
    systole, diastole = (
        (phases >= low - 1e-6) & (phases <= high + 1e-6) for low, high in (SYSTOLE, MID_TO_LATE_DIASTOLE)
    )
    return systole, diastole


def _ring_sizes(anatomy: Anatomy, frame: int) -> tuple[dict[str, float], dict[str, float]]:
    """One frame's aortic and mitral sizes, each with its area first."""
    mitral, aortic, posterior, apex = (
        anatomy.points[name][frame] for name in ("mitral_annulus", "aortic_annulus", "mitral_posterior", "apex")
    )
    ring, d = ring_size(aortic), d_shape(posterior)
    sizes = asdict(ring) | {"area_diameter": ring.area_diameter, "perimeter_diameter": ring.perimeter_diameter}
    return {f"aortic_annulus_{name}": value for name, value in sizes.items()}, {
        "mitral_d_area": d.area,
        "mitral_d_perimeter": d.perimeter,
        "mitral_trigone_distance": d.trigone_distance,
        "mitral_septal_lateral": d.septal_lateral,
        "mitral_intercommissural": d.intercommissural,
        "mitral_saddle_height": saddle_height(mitral),
        "aorto_mitral_angle": hinge_angle(aortic, posterior, apex[0]),
    }


def ring_results(result: AnalysisResult, anatomy: Anatomy, timing: Timing, volumes: Floats) -> None:
    """Add every ring size as a curve, and as a measurement from the frame in which that valve is sized."""
    per_valve = zip(*(_ring_sizes(anatomy, frame) for frame in range(len(volumes))), strict=True)
    valves = (("aortic", "systole"), ("mitral", "mid to late diastole"))
    for sizes, proper, (valve, usual) in zip(per_valve, _sizing_frames(timing, volumes), valves, strict=True):
        areas = np.array([next(iter(size.values())) for size in sizes])
        frame = int(np.argmax(areas * proper if proper.any() else areas))
        for name in sizes[0]:
            unit = "mm²" if name.endswith("area") else "°" if name.endswith("angle") else "mm"
            result.curves[name] = Curve(unit, np.array([size[name] for size in sizes]))
            result.measurements[name] = Measurement(sizes[frame][name], unit, frame)
        if not proper.any():
            when = "an unknown phase" if timing.phases is None else f"{100 * timing.phases[frame]:.0f} % of the beat"
            message = f"The {valve} annulus is usually sized in {usual}, but this size is from {when}."
            result.findings.append(Finding("warning", f"{valve}-size-phase", message))
