"""The codes for chordae's structures, measurements and units: standard ones, or else those of a private scheme."""

from dataclasses import dataclass

from chordae.core.labels import Label
from chordae.io.dicom.export import codes
from chordae.io.dicom.export.codes import Code

PRIVATE_SCHEME = "99CHORDAE"
MEANING_BYTES = 64
Lab = tuple[int, int, int]
"""A colour as DICOM takes it, in CIE L*a*b*."""


def private(name: str, meaning: str) -> Code:
    return Code(name, PRIVATE_SCHEME, meaning.encode()[:MEANING_BYTES].decode(errors="ignore").strip())


@dataclass(frozen=True)
class Structure:
    """One segment of a segmentation."""

    name: str
    labels: tuple[int, ...]
    code: Code
    colour: Lab
    measurements: tuple[str, ...] = ()
    """Those that are the size of this segment."""
    category: Code = codes.ANATOMICAL_STRUCTURE
    region: Code = codes.HEART


def _lesion(name: str, labels: tuple[int, ...], code: Code, colour: Lab, *measurements: str) -> Structure:
    abnormal = codes.ABNORMAL_STRUCTURE
    return Structure(name, labels, code, colour, measurements, abnormal, codes.MYOCARDIUM)


def _cusp(label: int, key: str, name: str, colour: Lab) -> Structure:
    return Structure(name, (label,), private(key, name), colour, (f"{key}_area",), region=codes.AORTIC_VALVE)


_SCAR = (Label.SCAR, Label.NO_REFLOW)
HEART = (
    Structure(
        "Left ventricle cavity", (Label.LV,), codes.LEFT_VENTRICLE, (58, 43, 26), ("lv_edv", "lv_esv", "lv_volume")
    ),
    Structure("Myocardium", (Label.MYOCARDIUM, *_SCAR), codes.MYOCARDIUM, (78, -56, 28), ("lv_mass",)),
    Structure(
        "Right ventricle cavity", (Label.RV,), codes.RIGHT_VENTRICLE, (63, -1, -33), ("rv_edv", "rv_esv", "rv_volume")
    ),
    Structure("Left atrium", (Label.LA,), codes.LEFT_ATRIUM, (68, 1, -21)),
    Structure("Right atrium", (Label.RA,), codes.RIGHT_ATRIUM, (73, -23, -1)),
    Structure("Aorta", (Label.AORTA,), codes.AORTA, (80, 4, 20), region=codes.CHEST),
    Structure("Pulmonary artery", (Label.PULMONARY_ARTERY,), codes.PULMONARY_ARTERY, (73, -10, 10), region=codes.CHEST),
    Structure("Other wall", (Label.OTHER_WALL,), private("other_wall", "Other wall of the heart"), (59, 19, 12)),
    _lesion("Scar", _SCAR, codes.SCAR, (82, 10, 74), "scar_mass"),
    _lesion("No-reflow", (Label.NO_REFLOW,), private("no_reflow", "No-reflow"), (75, 36, -38), "no_reflow_mass"),
)
CUSPS = (
    _cusp(1, "left_cusp", "Left coronary cusp", (64, 56, 36)),
    _cusp(2, "non_cusp", "Non-coronary cusp", (78, -56, 28)),
    _cusp(3, "right_cusp", "Right coronary cusp", (72, -8, -44)),
)

PROCEDURES = {"CT": codes.CARDIAC_CT, "MR": codes.CARDIAC_MRI, "US": codes.ECHOCARDIOGRAPHY}
_ALGORITHM_FAMILIES = {
    "network": codes.ARTIFICIAL_INTELLIGENCE,
    "clustering": codes.CLUSTER_ANALYSIS,
    "labels": codes.MANUAL_PROCESSING,
}

# Only where the standard's concept is chordae's: it has none for a D-shaped annulus, say, or for MAPSE.
_MEASUREMENTS = {
    "lv_edv": codes.LV_EDV,
    "lv_esv": codes.LV_ESV,
    "lv_sv": codes.STROKE_VOLUME,
    "lv_sv_index": codes.STROKE_INDEX,
    "lv_mass": codes.WALL_MASS,
    "lv_peak_ejection_rate": codes.PEAK_EJECTION_RATE,
    "lv_peak_filling_rate": codes.PEAK_FILLING_RATE,
    "rv_edv": codes.RV_EDV,
    "rv_esv": codes.RV_ESV,
    "rv_sv": codes.RV_STROKE_VOLUME,
    "rv_sv_index": codes.RV_STROKE_INDEX,
    "cardiac_output": codes.CARDIAC_OUTPUT,
    "cardiac_output_index": codes.CARDIAC_INDEX,
    "aortic_annulus_area": codes.AREA,
    "aortic_annulus_perimeter": codes.PERIMETER,
    **dict.fromkeys(("lv_volume", "rv_volume", "la_volume"), codes.VOLUME),
}
_BY_MODALITY = {
    ("lv_ef", "CT"): codes.LV_EF_BY_CT,
    ("lv_ef", "MR"): codes.LV_EF_BY_MR,
    ("rv_ef", "MR"): codes.RV_EF_BY_MR,
}
_SITES = {
    ("lv_", "wall_"): codes.LEFT_VENTRICLE,
    ("rv_",): codes.RIGHT_VENTRICLE,
    ("la_",): codes.LEFT_ATRIUM,
    ("scar_", "no_reflow_"): codes.MYOCARDIUM,
    ("mitral_", "mapse"): codes.MITRAL_ANNULUS,
    ("aortic_",): codes.AORTIC_ANNULUS,
    ("orifice_", "cusp_", "left_cusp_", "non_cusp_", "right_cusp_"): codes.AORTIC_VALVE,
}
_POINTS = {"apex": codes.APEX, "mitral_annulus": codes.MITRAL_ANNULUS, "aortic_annulus": codes.AORTIC_ANNULUS}
_UCUM_SPELLING = {"²": "2", "³": "3", "mL": "ml", "L/": "l/", "°": "deg"}


def structures(analysis: str) -> tuple[Structure, ...]:
    return CUSPS if analysis == "cusps" else HEART


def algorithm_family(method: str) -> Code:
    # The other methods all fit a shape to the image.
    return _ALGORITHM_FAMILIES.get(method, codes.DEFORMABLE_MODELS)


def measurement_code(name: str, words: str, modality: str) -> Code:
    return _BY_MODALITY.get((name, modality)) or _MEASUREMENTS.get(name) or private(name, words)


def site_code(measurement: str) -> Code:
    return next((code for starts, code in _SITES.items() if measurement.startswith(starts)), codes.HEART)


def point_code(name: str) -> Code:
    return _POINTS.get(name) or private(name, name.replace("_", " "))


def unit_code(unit: str) -> Code:
    for ours, theirs in _UCUM_SPELLING.items():
        unit = unit.replace(ours, theirs)
    return Code(unit, "UCUM", unit) if unit else codes.NO_UNITS
