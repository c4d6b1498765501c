"""What the CT analysis keeps between its two steps, and the landmarks that follow from the rings."""

from dataclasses import dataclass, field

import numpy as np

from chordae.analyses.ct.valves import corrected, find_trigones, posterior_segment
from chordae.analyses.ct.wall import Wall
from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Points
from chordae.core.labels import Label

TRIGONES = ("left_trigone", "right_trigone")


@dataclass(eq=False, kw_only=True)
class Heart(Anatomy):
    roots: list[Wall] = field(default_factory=list)
    """Each frame's traced aortic root, in which moved hinges cut a new ring. A label map gives none."""
    size: float = 1.0
    cut_off: set[Label] = field(default_factory=set)


def trigones_and_posterior(points: dict[str, Points], given: Points, cyclic: bool) -> dict[str, Points]:
    """From the rings and the apex in `points`. `given` are (frames, 2, 3) trigones, NaN where there is none."""
    frames = list(zip(points["mitral_annulus"], points["aortic_annulus"], points["apex"][:, 0], strict=True))
    trigones = corrected(np.array([find_trigones(*frame) for frame in frames]), given, TRIGONES, cyclic)
    posterior = np.array([posterior_segment(*frame, ends) for frame, ends in zip(frames, trigones, strict=True)])
    return {"mitral_posterior": posterior, "left_trigone": posterior[:, :1], "right_trigone": posterior[:, -1:]}
