"""Decides where the left ventricle ends in each frame, from the network's view and from what a heart can do.

Whether the last slice counts in systole is the largest single error in an ejection fraction. The network sees one
frame at a time, whereas a reader compares it with end-diastole: the muscle keeps its volume, and an atrium fills
while a ventricle empties.
"""

import numpy as np

from chordae.analyses.cine.consistency import fullest_frame, tidy
from chordae.core.arrays import Floats, Mask
from chordae.core.labels import Label
from chordae.measure.ventricle import base_comes_first, cavity_slices

# These three are from the experts' contours of the ACDC patients outside the test set.
SYSTOLIC_WALL_GAIN = 0.14
"""Contours take in trabeculae as these close up, so the wall's volume seems to grow."""
WALL_RATIO_SPREAD = 0.10
GROWING_BASE_SHARE = 0.02
"""How often a ventricle's top slice is larger in systole than in diastole."""

TAIL_DEGREES = 4
"""Of Student's t, so that one odd heart does not overrule a sure network."""
MAX_DESCENT_SLICES = 3
MIN_PRESENCE = 0.15
"""Below this, the network has drawn too little for a contour to be made of it."""
SURE_PRESENCE = 0.9
"""A sure contour gives a little less than 1, for its soft edge."""


def settle_the_base(probabilities: Floats) -> None:
    """Make each basal slice of (frames, slices, classes, rows, columns) clearly ventricle or clearly not."""
    diastole = fullest_frame(probabilities[:, :, Label.LV].sum(axis=(2, 3)))
    labels = tidy(probabilities[diastole].argmax(axis=1))
    if np.count_nonzero((labels == Label.LV).any(axis=(1, 2))) <= MAX_DESCENT_SLICES:
        return
    held = cavity_slices(labels)
    from_base = probabilities[:, held[0] :] if base_comes_first(labels) else probabilities[:, held[0] :: -1]
    cavity, wall = (from_base[:, :, label].sum(axis=(2, 3)) for label in (Label.LV, Label.MYOCARDIUM))
    reach = min(MAX_DESCENT_SLICES, len(held) // 2)
    # A contour drawn with probability p throughout gives p.
    presence = np.square(from_base[:, :reach, Label.LV]).sum(axis=(2, 3)) / np.maximum(cavity[:, :reach], 1)
    presence = presence.clip(1e-3, 1 - 1e-3)
    emptied = np.maximum(cavity[diastole, reach:].sum() - cavity[:, reach:].sum(axis=1), 0)
    contraction = emptied / max(emptied.max(), 1)
    to_sure = SURE_PRESENCE / presence.clip(MIN_PRESENCE, SURE_PRESENCE)
    cavity[:, :reach] *= to_sure
    wall[:, :reach] *= to_sure
    for frame in np.flatnonzero(contraction):
        grown = (cavity[frame, :reach] > cavity[diastole, :reach]) & (contraction[frame] > 0.5)
        top = _top_slice(presence[frame], grown, wall[frame] / wall[diastole].sum(), contraction[frame])
        for index in range(reach):
            _scale_ventricle(from_base[frame, index], 0 if index < top else to_sure[frame, index])


def _top_slice(presence: Floats, grown: Mask, wall_shares: Floats, contraction: float) -> int:
    """The most probable first slice of the ventricle, counted from the diastolic base."""
    odds = np.log(presence / (1 - presence)) + np.where(grown, np.log(GROWING_BASE_SHARE), 0)
    odds[presence < MIN_PRESENCE] = -np.inf
    tops = range(len(presence) + 1)
    surprise = (np.array([wall_shares[top:].sum() for top in tops]) - 1 - SYSTOLIC_WALL_GAIN * contraction) ** 2
    likelihood = -(TAIL_DEGREES + 1) / 2 * np.log1p(surprise / WALL_RATIO_SPREAD**2 / TAIL_DEGREES)
    return int(np.argmax(likelihood + np.array([odds[top:].sum() for top in tops])))


def _scale_ventricle(plane: Floats, factor: float) -> None:
    """Scale the left ventricle's share of a (classes, rows, columns) plane, at the background's cost."""
    left = plane[Label.LV : Label.MYOCARDIUM + 1]
    before = left.sum(axis=0)
    left *= factor
    plane[Label.BACKGROUND] = np.maximum(plane[Label.BACKGROUND] + before - left.sum(axis=0), 0)
