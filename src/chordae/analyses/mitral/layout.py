"""How the report names and explains the mitral results."""

from chordae.analyses.mitral.cohorts import NOTE
from chordae.core.long_axis import VIEW_NAMES, WALLS
from chordae.core.result import Layout

_WALLS = [wall for pair in WALLS.values() for wall in pair]
INDEXED = ("mitral_ellipse_area", "mitral_ellipse_perimeter")
NAMES = {
    "mapse": "MAPSE, mean of the walls",
    **{f"mapse_{wall}": f"MAPSE, {wall}" for wall in _WALLS},
    "peak_systolic_velocity": "Peak systolic velocity (s′)",
    "peak_diastolic_velocity": "Peak diastolic velocity",
    "peak_early_diastolic_velocity": "Peak early diastolic velocity (e′)",
    "peak_late_diastolic_velocity": "Peak late diastolic velocity (a′)",
    "mitral_ellipse_area": "Annular area",
    "mitral_ellipse_area_index": "Annular area, indexed",
    "mitral_ellipse_max_area": "Largest annular area",
    "mitral_ellipse_min_area": "Smallest annular area",
    "mitral_ellipse_perimeter": "Annular perimeter",
    "mitral_ellipse_perimeter_index": "Annular perimeter, indexed",
    "mitral_ellipse_major_diameter": "Major diameter",
    "mitral_ellipse_minor_diameter": "Minor diameter",
    "mitral_height": "Annular height",
    **{
        f"mitral_diameter_{view}{ending}": f"Diameter in the {words} view{when}"
        for view, words in VIEW_NAMES.items()
        for ending, when in (("", ""), ("_es", " at end-systole"))
    },
    "excursion": "Excursion, mean of the walls",
    **{f"excursion_{wall}": f"Excursion, {wall}" for wall in _WALLS},
    "velocity": "Velocity toward the apex, mean of the walls",
}
LAYOUT = Layout(
    "Mitral annulus in long-axis cine MRI",
    NAMES,
    headline=(
        "mapse",
        "mitral_ellipse_area",
        "mitral_ellipse_perimeter",
        "peak_systolic_velocity",
        "peak_diastolic_velocity",
    ),
    plots=(
        tuple(f"excursion_{wall}" for wall in _WALLS),
        ("velocity",),
        ("mitral_ellipse_area",),
        tuple(f"mitral_diameter_{view}" for view in VIEW_NAMES),
    ),
    notes=(
        "The points are where the mitral leaflets hinge. MAPSE is their travel toward the apex, between the frames in "
        "which each view's valve is highest and lowest. Velocities are means of the walls' peaks, taken between "
        "neighbouring frames, so they read lower than tissue Doppler's.",
        "Area, perimeter and diameters are those of the first frame, at the R wave. The ellipse lies in the best plane "
        "through the six points, and the height is their spread across it. Even in simulation, the odd study "
        "has an area that is 10 % off, and nothing in the scan tells which.",
        "The network learnt from simulated long-axis views, starting from one trained on ACDC (Bernard et al., IEEE "
        "TMI 2018; CC BY-NC-SA 4.0). Its weights are for non-commercial research only. It has been checked on one "
        "real study, so look at the points.",
    ),
    comparison_note=NOTE,
)
