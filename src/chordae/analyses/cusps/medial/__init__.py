"""The continuous medial model of the three cusps. docs/medial-model.md describes it."""

from chordae.analyses.cusps.medial.fit import fit_cusps, fit_label_map
from chordae.analyses.cusps.medial.model import CuspModel

__all__ = ["CuspModel", "fit_cusps", "fit_label_map"]
