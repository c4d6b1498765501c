"""Finds the left ventricle anywhere in a short-axis stack with a network whose first classes are labels 0 to 2."""

from itertools import product

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats
from chordae.core.labels import Label
from chordae.measure.stack import Stack
from chordae.models.network import Network

SEARCH_DEPTHS = (0.3, 0.5, 0.7)
STEP_MM, MARGIN_MM, FOR_TILES_OF_MM = 100.0, 75.0, 166.4
"""Narrower tiles lie closer in proportion."""
CONVINCING_EVIDENCE = 0.1


def search_for_ventricle(stack: Stack, network: Network) -> Floats:
    """The (row, column) with most cavity inside a wall, over tiles of a few slices of the first frame."""
    first = stack.frames[0]
    depths = [int(depth * len(first)) for depth in SEARCH_DEPTHS]
    scale, along = network.patch_pixels * network.pixel_mm / FOR_TILES_OF_MM, []
    for pixels, step in zip(first.shape[1:], stack.pixel_mm, strict=True):
        reach = max(pixels * step / 2 - MARGIN_MM * scale, 0)
        count = int(np.ceil(2 * reach / (STEP_MM * scale))) + 1
        along.append((pixels - 1) / 2 + np.linspace(-reach, reach, count) / step)
    centres = np.array(list(product(*along)))
    best, best_place = -1.0, np.zeros(2)
    for centre in centres[np.argsort(np.square(centres - centres.mean(axis=0)).sum(axis=1), kind="stable")]:
        window = stack.window(centre, network.patch_pixels, network.pixel_mm)
        found = network.probabilities(network.inputs(window.cut(first), stack.slice_mm)[depths])
        # Squared, so that a faint guess over a wide patch counts for little.
        cavity, wall = (
            ndimage.uniform_filter(
                np.square(found[:, label]).mean(axis=0), round(50 / network.pixel_mm), mode="constant"
            )
            for label in (Label.LV, Label.MYOCARDIUM)
        )
        evidence = cavity * wall
        if evidence.max() > best:
            best = evidence.max()
            best_place = window.to_slice(np.array(np.unravel_index(evidence.argmax(), evidence.shape)))
        if best > CONVINCING_EVIDENCE:
            break
    return best_place
