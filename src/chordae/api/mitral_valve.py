"""The mitral analysis, and its demo."""

from typing import Unpack

from chordae.api.commands import StudyLike, run
from chordae.api.options import Options
from chordae.api.result import Result
from chordae.core.errors import Refusal

DEMO_FRAMES = (1, 50)


def mitral(study: StudyLike, **options: Unpack[Options]) -> Result:
    """The mitral annulus's shape and motion from long-axis cine MRI. `series` may name several."""
    return run("mitral", study, **options)


def mitral_demo(seed: int = 519, frames: int = 25) -> Result:
    """Analyse three simulated long-axis views. The known values are in `result.analyses["mitral"].truth`."""
    from chordae.simulate.long_axis import simulate_long_axes

    if seed < 0 or not DEMO_FRAMES[0] <= frames <= DEMO_FRAMES[1]:
        raise Refusal("The demo needs a seed of 0 or more, and {} to {} frames.".format(*DEMO_FRAMES))
    simulated = simulate_long_axes(seed, frames)
    result = mitral(simulated.study)
    result.analyses["mitral"].truth = simulated.truth
    if source := result.analyses["mitral"].source:
        source.options["demo"] = {"seed": seed, "frames": frames}
    return result
