"""The NIfTI-1 header of a label map."""

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.grid import Grid
from chordae.io.nifti_header import NIFTI_1
from chordae.io.placement import RAS_TO_LPS

HEADER_BYTES = 348
LABEL_INTENT, UINT8, SCANNER_SPACE, MILLIMETRES, SECONDS = 1002, 2, 1, 2, 8


def label_header(grid: Grid, frames: int, step_seconds: float | None) -> bytes:
    """Everything before the voxels, for a grid with perpendicular axes."""
    affine = RAS_TO_LPS[:, None] * grid.affine[:3, [2, 1, 0, 3]]
    spacing, handedness = grid.spacing[::-1], np.sign(np.linalg.det(affine[:, :3]))
    rotation = affine[:, :3] / spacing * [1, 1, handedness]
    # Filled in place, because numpy's copy of a record need not keep the zeros between its fields.
    content = bytearray(NIFTI_1.itemsize)
    header = np.frombuffer(content, NIFTI_1.newbyteorder("<"))
    header["sizeof_hdr"], header["magic"], header["vox_offset"] = HEADER_BYTES, b"n+1", NIFTI_1.itemsize
    header["dim"] = [4 if frames > 1 else 3, *grid.shape[::-1], frames, 1, 1, 1]
    header["datatype"], header["bitpix"], header["scl_slope"] = UINT8, 8, 1
    header["intent_code"] = LABEL_INTENT
    header["pixdim"] = [handedness, *spacing, 1 if step_seconds is None else step_seconds, 1, 1, 1]
    header["xyzt_units"] = MILLIMETRES if step_seconds is None else MILLIMETRES + SECONDS
    header["qform_code"] = header["sform_code"] = SCANNER_SPACE
    header["quatern"], header["qoffset"], header["srow"] = _quaternion(rotation), affine[:, 3], affine
    return bytes(content)


def _quaternion(rotation: Floats) -> Floats:
    """The vector part, with the scalar one not negative. As an eigenvector it is exact at half turns too."""
    twist = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    symmetric = rotation + rotation.T - np.trace(rotation) * np.eye(3)
    best = np.linalg.eigh(np.block([[symmetric, twist[:, None]], [twist, np.trace(rotation)]]))[1][:, -1]
    return best[:3] if best[3] >= 0 else -best[:3]
