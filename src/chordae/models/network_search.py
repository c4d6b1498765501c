"""Finds the left ventricle in a short-axis stack, and judges it, with a network whose first classes are 0 to 2."""

from itertools import product

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats
from chordae.core.findings import Finding
from chordae.core.labels import Label
from chordae.measure.stack import Stack, no_ventricle
from chordae.models.network import Network

SEARCH_DEPTHS = (0.3, 0.5, 0.7)
STEP_MM, MARGIN_MM, FOR_TILES_OF_MM = 100.0, 75.0, 166.4
"""Narrower tiles lie closer in proportion."""
VENTRICLE_MM = 50
CONVINCING_EVIDENCE = 0.1


def search_for_ventricle(stack: Stack, network: Network) -> Floats:
    """The (row, column) with most cavity inside a wall, over tiles of a few slices, unless a seed tells."""
    if stack.seed is not None:
        return stack.seed[1:]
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
        sure = np.square(found[:, [Label.LV, Label.MYOCARDIUM]]).mean(axis=0)
        size = round(VENTRICLE_MM / network.pixel_mm)
        cavity, wall = ndimage.uniform_filter(sure, size, mode="constant", axes=(1, 2))
        evidence = cavity * wall
        if evidence.max() > best:
            best = evidence.max()
            best_place = window.to_slice(np.array(np.unravel_index(evidence.argmax(), evidence.shape)))
        if best > CONVINCING_EVIDENCE:
            break
    return best_place


def blur_findings(cavity: Floats, wall: Floats, unsure: float, hopeless: float) -> list[Finding]:
    """Doubt or refuse by the share of the cavity and wall that their probabilities expect to be labelled wrongly."""
    right = sum(np.square(plane).sum(dtype=float) for plane in (*cavity, *wall))
    blur = 1 - right / max(cavity.sum() + wall.sum(), 1e-6)
    if blur > hopeless:
        raise no_ventricle()
    message = "The network is less sure of these contours than of a usual scan's. Check them on every slice."
    return [Finding("warning", "uncertain-contours", message)] if blur > unsure else []
