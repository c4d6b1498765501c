"""Reasons to doubt or refuse what was found."""

import numpy as np

from chordae.core.errors import Refusal
from chordae.core.result import Curve

POSSIBLE = {
    "aortic_annulus_area": (100, 1300),
    "mitral_d_area": (200, 3500),
    "aorto_mitral_angle": (80, 180),
    "mitral_saddle_height": (0, 22),
}
"""Wide of every adult heart and of most children's."""


def review(frames, roots, inflows, valves, grid):
    return []


def check_sizes(curves: dict[str, Curve]) -> None:
    for name, (low, high) in POSSIBLE.items():
        values = curves[name].values
        for frame in np.flatnonzero(~((values >= low) & (values <= high))):
            raise Refusal(
                f"A ring is not anatomically possible: {name} is {values[frame]:.0f} {curves[name].unit} in frame {frame}, "
                f"outside {low} to {high}. Check the scan's voxel size, and that both valves are in view and enhanced."
            )
