"""`chordae.check_atlas`."""

from typing import TYPE_CHECKING

from chordae.analyses import ANALYSES
from chordae.api.atlases import atlas_source
from chordae.api.options import File, SettingValues, make_request

if TYPE_CHECKING:
    from chordae.evaluation.atlases import AtlasCheck


def check_atlas(folder: File | None = None, *, settings: SettingValues | None = None) -> "AtlasCheck":
    """Validate a folder of atlases, or the simulated set, and score each atlas as segmented from the others."""
    from chordae.evaluation.atlases import leave_one_out

    checked = make_request(ANALYSES["cusps"], {"settings": settings}).settings
    return leave_one_out(atlas_source(folder)(), checked)
