"""The structures that are compared, as sets of label values."""

from collections.abc import Set
from dataclasses import dataclass

from chordae.core.labels import Label


@dataclass(frozen=True)
class Structure:
    title: str
    label: int
    """A reference that lacks this value did not draw the structure."""
    parts: tuple[int, ...] = ()
    """Other values that lie inside it."""

    @property
    def values(self) -> tuple[int, ...]:
        return (self.label, *self.parts)


HEART = {
    "lv": Structure("LV cavity", Label.LV),
    "myocardium": Structure("Myocardium", Label.MYOCARDIUM, (Label.SCAR, Label.NO_REFLOW)),
    "rv": Structure("RV cavity", Label.RV),
    "la": Structure("Left atrium", Label.LA),
    "ra": Structure("Right atrium", Label.RA),
    "aorta": Structure("Aorta", Label.AORTA),
    "pulmonary_artery": Structure("Pulmonary artery", Label.PULMONARY_ARTERY),
    "other_wall": Structure("Other wall", Label.OTHER_WALL),
    "scar": Structure("Scar", Label.SCAR, (Label.NO_REFLOW,)),
    "no_reflow": Structure("No-reflow", Label.NO_REFLOW),
}
CUSPS = {
    "left_cusp": Structure("Left coronary cusp", 1),
    "non_cusp": Structure("Non-coronary cusp", 2),
    "right_cusp": Structure("Right coronary cusp", 3),
    "cusps": Structure("All cusps", 1, (2, 3)),
}
LESIONS = ("scar", "no_reflow")
"""A healthy heart lacks these, so their absence from a label map is an answer."""


def is_judged(analysis: str, name: str, present: Set[int]) -> bool:
    """Whether a reference that holds the values `present` says anything of a structure."""
    if analysis == "cusps":
        return present >= set(CUSPS[name].values)
    if name in LESIONS:
        return analysis == "scar" and not present.isdisjoint(HEART["myocardium"].values)
    return HEART[name].label in present


def sought_by(analysis: str, method: str) -> tuple[str, ...]:
    """The structures that an analysis sets out to label, and so has missed if they are absent."""
    if analysis == "cusps":
        return tuple(CUSPS)
    if method == "clustering":
        return ("lv",)
    others = {"cine": ("myocardium", "rv"), "scar": ("myocardium", *LESIONS), "ct": ("la", "aorta")}
    return ("lv", *others.get(analysis, ()))


def structures_of(analysis: str) -> dict[str, Structure]:
    return CUSPS if analysis == "cusps" else HEART
