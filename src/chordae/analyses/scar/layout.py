"""How the report names and explains the scar results."""

from chordae.analyses.scar.found import ScarSource
from chordae.core.result import Layout

INDEXED = ("lv_mass", "scar_mass")
"""The measurements that are also given per m² of body surface."""
_SOURCE_NAMES = {"network": "network", "threshold": "threshold", "given": "as drawn"}
_DEFINITIONS = (
    "Scar includes no-reflow, and shares are of the whole wall. Mass is volume at 1.05 g/mL. Transmurality is scar's "
    "share of the wall's thickness where there is scar, and extent is its share of a segment's volume.",
    "Remote muscle is the darkest and most even quarter of each slice's wall, unless a reader moved it. The n-SD "
    "threshold lies that many standard deviations above its mean, and the half-maximum (FWHM) one halfway from its "
    "mean to the scar's peak. Compare figures only with others of the same method.",
)
_CONTOUR_NOTES = {
    "network": "The contours come from the network. Papillary muscles count as cavity.",
    "random-walk": (
        "The contours come from guided random walks with shape templates, and are less exact than the network's. The "
        "shipped templates are from the hearts of Rodero et al. (PLOS Comput Biol 2021; CC BY 4.0)."
    ),
    "labels": "The contours are the given ones.",
}
_SCAR_NOTES = {
    "network": (
        "Scar comes from the network, which was trained on EMIDEC (Lalande et al., Data 2020) and on images simulated "
        "from ACDC (Bernard et al., IEEE TMI 2018), both CC BY-NC-SA 4.0. Its weights are for non-commercial research "
        "only. The only real scar that it has seen is infarct."
    ),
    "threshold": "Scar comes from the half-maximum threshold.",
    "given": "Scar and no-reflow are the given ones.",
}


def layout(method: str, scar_source: ScarSource, sd: float, painted: bool) -> Layout:
    ways = {"": "painted" if painted else _SOURCE_NAMES[scar_source], "_nsd": f"{sd:g} SD", "_fwhm": "FWHM"}
    names = {
        **{f"scar_percent{ending}": f"Scar share ({way})" for ending, way in ways.items()},
        **{f"scar_mass{ending}": f"Scar mass ({way})" for ending, way in ways.items()},
        "no_reflow_percent": "No-reflow share",
        "no_reflow_mass": "No-reflow mass",
        "scar_transmurality": "Mean transmurality of scar",
        "lv_mass": "LV mass",
    }
    return Layout(
        "Late-enhancement MRI",
        names | {f"{name}_index": f"{names[name]}, indexed" for name in INDEXED},
        headline=("scar_percent", "scar_percent_nsd", "scar_percent_fwhm", "scar_mass", "no_reflow_mass", "lv_mass"),
        notes=(_CONTOUR_NOTES[method], _SCAR_NOTES[scar_source], *_DEFINITIONS),
    )
