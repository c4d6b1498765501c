"""`chordae.mitral`."""

from typing import Unpack

from chordae.api.commands import StudyLike, run
from chordae.api.options import Options
from chordae.api.result import Result


def mitral(study: StudyLike, **options: Unpack[Options]) -> Result:
    """The mitral annulus's shape and motion from long-axis cine MRI. `series` may name several."""
    return run("mitral", study, **options)
