"""The codes for chordae's structures, measurements and units.

Standard ones are taken from pydicom's copy of PS3.16, never typed in. The rest are in a declared private scheme.
"""

from dataclasses import dataclass

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from chordae.core.labels import Label

SCT, DCM, LOINC = codes.SCT, codes.DCM, codes.LN
PRIVATE_SCHEME = "99CHORDAE"
MEANING_BYTES = 64


def private(name: str, meaning: str) -> Code:
    return Code(name, PRIVATE_SCHEME, meaning.encode()[:MEANING_BYTES].decode(errors="ignore").strip())


@dataclass(frozen=True)
class Structure:
    """One segment of a segmentation."""

    name: str
    labels: tuple[int, ...]
    code: Code
    colour: str
    measurements: tuple[str, ...] = ()
    """Those that are the size of this segment."""
    category: Code = SCT.AnatomicalStructure
    region: Code = SCT.Heart


def _lesion(name: str, labels: tuple[int, ...], code: Code, colour: str, *measurements: str) -> Structure:
    abnormal = SCT.MorphologicallyAbnormalStructure
    return Structure(name, labels, code, colour, measurements, abnormal, SCT.LeftVentricleMyocardium)


def _cusp(label: int, key: str, name: str, colour: str) -> Structure:
    return Structure(name, (label,), private(key, name), colour, (f"{key}_area",), region=SCT.AorticValve)


_SCAR = (Label.SCAR, Label.NO_REFLOW)
HEART = (
    Structure("Left ventricle cavity", (Label.LV,), SCT.LeftVentricle, "#d9695f", ("lv_edv", "lv_esv", "lv_volume")),
    Structure("Myocardium", (Label.MYOCARDIUM, *_SCAR), SCT.LeftVentricleMyocardium, "#4cdb8b", ("lv_mass",)),
    Structure("Right ventricle cavity", (Label.RV,), SCT.RightVentricle, "#6c9bd1", ("rv_edv", "rv_esv", "rv_volume")),
    Structure("Left atrium", (Label.LA,), SCT.LeftAtrium, "#93a7cc"),
    Structure("Right atrium", (Label.RA,), SCT.RightAtrium, "#7fbfb5"),
    Structure("Aorta", (Label.AORTA,), SCT.Aorta, "#dcc3a1", region=SCT.Chest),
    Structure("Pulmonary artery", (Label.PULMONARY_ARTERY,), SCT.PulmonaryArtery, "#a9b8a0", region=SCT.Chest),
    Structure("Other wall", (Label.OTHER_WALL,), private("other_wall", "Other wall of the heart"), "#b5817a"),
    _lesion("Scar", _SCAR, SCT.ScarTissue, "#ffc233", "scar_mass"),
    _lesion("No-reflow", (Label.NO_REFLOW,), private("no_reflow", "No-reflow"), "#d9a3ff", "no_reflow_mass"),
)
CUSPS = (
    _cusp(1, "left_cusp", "Left coronary cusp", "#ff6b5e"),
    _cusp(2, "non_cusp", "Non-coronary cusp", "#4cdb8b"),
    _cusp(3, "right_cusp", "Right coronary cusp", "#4db8ff"),
)

PROCEDURES = {"CT": SCT.CardiacCT, "MR": SCT.CardiacMRI, "US": SCT.Echocardiography}
ALGORITHM_FAMILIES = {
    "network": DCM.ArtificialIntelligence,
    "clustering": DCM.ClusterAnalysis,
    "labels": DCM.ManualProcessing,
}
"""By method. The others all fit a shape to the image."""

# Only where the standard's concept is chordae's: it has none for a D-shaped annulus, say, or for MAPSE.
_MEASUREMENTS = {
    "lv_edv": LOINC.LeftVentricularEDVolume,
    "lv_esv": LOINC.LeftVentricularESVolume,
    "lv_sv": SCT.StrokeVolume,
    "lv_sv_index": SCT.StrokeIndex,
    "lv_mass": DCM.WallMass,
    "lv_peak_ejection_rate": DCM.PeakEjectionRate,
    "lv_peak_filling_rate": DCM.PeakFillingRate,
    "rv_edv": LOINC.RightVentricularEDVolume,
    "rv_esv": LOINC.RightVentricularESVolume,
    "rv_sv": SCT.RVStrokeVolume,
    "rv_sv_index": SCT.RVStrokeIndex,
    "cardiac_output": SCT.CardiacOutput,
    "cardiac_output_index": SCT.CardiacIndex,
    "aortic_annulus_area": SCT.Area,
    "aortic_annulus_perimeter": SCT.Perimeter,
    **dict.fromkeys(("lv_volume", "rv_volume", "la_volume"), SCT.Volume),
}
_BY_MODALITY = {
    ("lv_ef", "CT"): LOINC.LeftVentricularEjectionFractionByCT,
    ("lv_ef", "MR"): LOINC.LeftVentricularEjectionFractionByMR,
    ("rv_ef", "MR"): LOINC.RightVentricularEjectionFractionByMR,
}
_SITES = {
    ("lv_", "wall_"): SCT.LeftVentricle,
    ("rv_",): SCT.RightVentricle,
    ("la_",): SCT.LeftAtrium,
    ("scar_", "no_reflow_"): SCT.LeftVentricleMyocardium,
    ("mitral_", "mapse"): SCT.MitralAnnulus,
    ("aortic_",): SCT.AorticValveRing,
    ("orifice_", "cusp_", "left_cusp_", "non_cusp_", "right_cusp_"): SCT.AorticValve,
}
_POINTS = {"apex": SCT.ApexOfLeftVentricle, "mitral_annulus": SCT.MitralAnnulus, "aortic_annulus": SCT.AorticValveRing}
_UCUM_SPELLING = {"²": "2", "³": "3", "mL": "ml", "L/": "l/", "°": "deg"}


def structures(analysis: str) -> tuple[Structure, ...]:
    return CUSPS if analysis == "cusps" else HEART


def measurement_code(name: str, words: str, modality: str) -> Code:
    return _BY_MODALITY.get((name, modality)) or _MEASUREMENTS.get(name) or private(name, words)


def site_code(measurement: str) -> Code:
    return next((code for starts, code in _SITES.items() if measurement.startswith(starts)), SCT.Heart)


def point_code(name: str) -> Code:
    return _POINTS.get(name) or private(name, name.replace("_", " "))


def unit_code(unit: str) -> Code:
    for ours, theirs in _UCUM_SPELLING.items():
        unit = unit.replace(ours, theirs)
    return Code(unit, "UCUM", unit) if unit else codes.UCUM.NoUnits
