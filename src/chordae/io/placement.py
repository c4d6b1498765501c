"""Turns the geometry in a NIfTI or NRRD header into a grid."""

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.errors import Refusal
from chordae.core.findings import Finding
from chordae.core.grid import Grid

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
THICK_SLICE_MM = 4.0


def orientation_unknown(cause: str) -> Finding:
    message = f"{cause}, so the heart's orientation in the patient is unknown and the scan may be mirrored."
    return Finding("info", "orientation-unknown", message)


def place(
    name: str, shape: tuple[int, int, int], origin: Floats, steps: Floats, doubt: str | None
) -> tuple[Grid, list[Finding]]:
    """The grid for LPS `steps` in array order, with a finding if its orientation is in doubt."""
    try:
        grid = Grid.from_axes(shape, origin, steps)
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from refusal
    # Converters that drop the geometry leave this behind. Thick slices of the heart are never planned so.
    if not doubt and np.count_nonzero(steps) == 3 and not origin.any() and grid.spacing.max() >= THICK_SLICE_MM:
        doubt = "The file gives a voxel size but only a default position and direction"
    return grid, [orientation_unknown(doubt)] if doubt else []
