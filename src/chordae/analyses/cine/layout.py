"""How the report names and explains the cine results."""

from chordae.core.result import Layout

_VOLUMES = {
    "ef": "ejection fraction",
    "edv": "end-diastolic volume",
    "esv": "end-systolic volume",
    "sv": "stroke volume",
    "volume": "volume",
}
_SIZES = {
    **{f"lv_{name}": f"LV {words}" for name, words in _VOLUMES.items()},
    "lv_mass": "LV mass",
    **{f"rv_{name}": f"RV {words}" for name, words in _VOLUMES.items()},
    "cardiac_output": "Cardiac output",
}
INDEXED = tuple(name for name in _SIZES if not name.endswith("_ef"))
"""The measurements that are also given per m² of body surface."""
NAMES = {
    **_SIZES,
    **{f"{name}_index": f"{_SIZES[name]}, indexed" for name in INDEXED},
    "lv_peak_ejection_rate": "LV peak ejection rate",
    "lv_peak_filling_rate": "LV peak filling rate",
    "lv_volume_rate": "LV rate of volume change",
    "wall_thickness": "Mean wall thickness",
    "wall_thickness_es": "Mean wall thickness at end-systole",
    "wall_thickening": "Mean wall thickening",
    **{f"lv_blood_{name}": f"LV {words}, blood alone" for name, words in _VOLUMES.items()},
    **{f"lv_circle_{name}": f"LV {words}, enclosing circles" for name, words in _VOLUMES.items()},
}
_DEFINITIONS = (
    "End-diastole and end-systole are the frames where the left ventricle is fullest and emptiest, unless a "
    "reader chose others; the right ventricle is read at the same frames. Volumes are sums over slices, and mass is "
    "the wall's volume at 1.05 g/mL."
)
_METHOD_NOTES = {
    "network": (
        "Papillary muscles and trabeculae count as cavity, not as mass.",
        "The network was trained on ACDC (Bernard et al., IEEE TMI 2018; CC BY-NC-SA 4.0) and the Sunnybrook data "
        "(Radau et al., 2009; CC0). Its weights are for non-commercial research only.",
    ),
    "clustering": (
        "Papillary muscles count as cavity in the headline numbers, which come from the convex hull of the blood in "
        "each slice. Blood alone and its enclosing circles are given beside them (Lynch, Ghita and Whelan).",
    ),
    "labels": ("The contours are the given ones: papillary muscles count as cavity where they were drawn so.",),
}


def layout(method: str) -> Layout:
    return Layout(
        "Short-axis cine MRI",
        NAMES,
        headline=("lv_ef", "lv_edv", "lv_esv", "lv_volume", "lv_mass", "rv_ef", "rv_volume"),
        plots=(("lv_volume", "rv_volume", "lv_blood_volume", "lv_circle_volume"), ("lv_volume_rate",)),
        notes=(*_METHOD_NOTES[method], _DEFINITIONS),
    )
