"""The NIfTI-1 header of a label map. Importing nibabel for it would take a sixth of a scar run on DICOM."""

import struct

import numpy as np

from chordae.core.arrays import Floats
from chordae.core.grid import Grid
from chordae.io.placement import RAS_TO_LPS

HEADER_BYTES, FIRST_VOXEL = 348, 352
LABEL_INTENT, UINT8, SCANNER_SPACE, MILLIMETRES, SECONDS = 1002, 2, 1, 2, 8


def label_header(grid: Grid, frames: int, step_seconds: float | None) -> bytes:
    """Everything before the voxels, for a grid with perpendicular axes."""
    affine: Floats = RAS_TO_LPS[:, None] * grid.affine[:3, [2, 1, 0, 3]]
    spacing, handedness = grid.spacing[::-1], np.sign(np.linalg.det(affine[:, :3]))
    rotation = affine[:, :3] / spacing * [1, 1, handedness]
    fields = [
        (0, "i", [HEADER_BYTES]),  # sizeof_hdr
        (40, "8h", [3 + (frames > 1), *grid.shape[::-1], frames, 1, 1, 1]),  # dim
        (68, "3h", [LABEL_INTENT, UINT8, 8]),  # intent_code, datatype, bitpix
        (76, "8f", [handedness, *spacing, 1 if step_seconds is None else step_seconds, 1, 1, 1]),  # pixdim
        (108, "3f", [FIRST_VOXEL, 1, 0]),  # vox_offset, scl_slope, scl_inter
        (123, "B", [MILLIMETRES + SECONDS * (step_seconds is not None)]),  # xyzt_units
        (252, "2h", [SCANNER_SPACE, SCANNER_SPACE]),  # qform_code, sform_code
        (256, "18f", [*_quaternion(rotation), *affine[:, 3], *affine.ravel()]),  # quatern_b to srow_z
        (344, "4s", [b"n+1"]),  # magic
    ]
    header = bytearray(FIRST_VOXEL)
    for offset, kind, values in fields:
        struct.pack_into(f"<{kind}", header, offset, *values)
    return bytes(header)


def _quaternion(rotation: Floats) -> Floats:
    """The vector part, with the scalar one not negative. As an eigenvector it is exact at half turns too."""
    twist = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    symmetric = rotation + rotation.T - np.trace(rotation) * np.eye(3)
    best = np.linalg.eigh(np.block([[symmetric, twist[:, None]], [twist, np.trace(rotation)]]))[1][:, -1]
    return best[:3] if best[3] >= 0 else -best[:3]
