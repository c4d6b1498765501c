"""`chordae.cusps`, and the check of a folder of atlases."""

from typing import TYPE_CHECKING, Unpack

from chordae.analyses import ANALYSES
from chordae.api.atlases import atlas_source
from chordae.api.commands import StudyLike, run
from chordae.api.options import File, Options, SettingValues, make_request
from chordae.api.result import Result

if TYPE_CHECKING:
    from chordae.evaluation.atlases import AtlasCheck


def cusps(study: StudyLike, **options: Unpack[Options]) -> Result:
    """The aortic cusps, their medial model and their sizes from 3D echo, given `points` or `labels`."""
    return run("cusps", study, **options)


def check_atlas(folder: File | None = None, *, settings: SettingValues | None = None) -> "AtlasCheck":
    """Validate a folder of atlases, or the simulated set, and score each atlas as segmented from the others."""
    from chordae.evaluation.atlases import leave_one_out

    checked = make_request(ANALYSES["cusps"], {"settings": settings}).settings
    return leave_one_out(atlas_source(folder)(), checked)
