"""Carrying a change made in some frames of a beat to the others."""

import numpy as np

from chordae.core.arrays import Floats


def carried(shifts: Floats, cyclic: bool) -> Floats:
    """(frames, ...) shifts with each NaN filled in from the frames on either side, or zero if no frame has one."""
    frames, columns = np.arange(len(shifts)), shifts.reshape(len(shifts), -1)
    filled = np.zeros_like(columns)
    for column, known in enumerate(np.isfinite(columns).T):
        if known.any():
            period = len(frames) if cyclic else None
            filled[:, column] = np.interp(frames, frames[known], columns[known, column], period=period)
    return filled.reshape(shifts.shape)


def neighbours(frame: int, count: int, reach: int, cyclic: bool, stops: set[int]) -> dict[int, float]:
    """The frames within `reach` of one and short of any of `stops`, with weights that fade from one toward zero."""
    weights = {}
    for way in (-1, 1):
        for step in range(1, reach + 1):
            other = (frame + way * step) % count if cyclic else frame + way * step
            if other in stops or other == frame or not 0 <= other < count:
                break
            weights[other] = float(np.cos(np.pi / 2 * step / (reach + 1)))
    return weights
