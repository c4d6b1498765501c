"""Which frames are end-diastole and end-systole."""

from collections.abc import Sequence

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.corrections import PHASES, Edit, of_kind
from chordae.core.errors import Refusal
from chordae.core.image import Timing


def extreme_frames(volumes: Floats, timing: Timing, edits: Sequence[Edit]) -> tuple[int, int]:
    """The fullest frame and the emptiest that has a cavity, unless a reader chose others."""
    found = int(volumes.argmax()), int(np.where(volumes > 0, volumes, np.inf).argmin())
    chosen = {edit.name: edit.frame or 0 for edit in of_kind(edits, "phase")}
    diastole, systole = (chosen.get(name, frame) for name, frame in zip(PHASES, found, strict=True))
    if chosen and not timing.shows_function:
        raise Refusal("The frames do not span a beat, so there is no end-diastole or end-systole to choose.")
    if chosen and not 0 < volumes[systole] < volumes[diastole]:
        raise Refusal(
            f"End-systole (frame {systole}) must have a cavity, and a smaller one than end-diastole "
            f"(frame {diastole}). Choose another frame."
        )
    return diastole, systole
