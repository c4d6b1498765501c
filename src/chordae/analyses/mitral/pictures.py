"""Each view with its points and their paths, for the report."""

import numpy as np

from chordae.analyses.mitral.annulus import Tracked
from chordae.core.arrays import Floats
from chordae.core.long_axis import VIEW_NAMES, VIEW_POINTS
from chordae.core.views import Cut, Overlay
from chordae.measure.slice_cuts import grey

PIXELS, PIXEL_MM, BELOW_VALVE_MM = 176, 0.9, 22.0


def view_cuts(tracked: dict[str, Tracked], phases: Floats) -> list[Cut]:
    """With the apex down. A view with other frames than the slider's shows the nearest that it has."""
    cuts = []
    for name, own in tracked.items():
        first, second = own.points[0]
        centre = (first + second) / 2 + BELOW_VALVE_MM * own.to_apex
        patch = own.view.patch(centre, own.to_apex, second - first, PIXELS, PIXEL_MM)
        shown = own.phases_apart(phases).argmin(axis=1)
        places = patch.from_world(own.points)[..., ::-1]
        paths = list(np.concatenate([places, places[:1]]).swapaxes(0, 1))
        overlays = [
            Overlay("Mitral diameter", [[places[frame]] for frame in shown]),
            Overlay("Path through the beat", [paths] * len(shown)),
            Overlay("Hinges", [[places[frame]] for frame in shown], dots=True),
        ]
        left, right = (point.partition("_")[2] for point in VIEW_POINTS[name])
        title = f"{VIEW_NAMES[name].capitalize()}: {left} on the left, {right} on the right"
        cuts.append(Cut(title, grey(own.view.cut(patch))[shown], PIXEL_MM, overlays))
    return cuts
