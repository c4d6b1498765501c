"""Reads NIfTI-1 and NIfTI-2."""

from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from chordae.core.arrays import Floats
from chordae.core.errors import Refusal
from chordae.core.image import Image
from chordae.io import nifti_header
from chordae.io.beat import timing_of_axis
from chordae.io.placement import RAS_TO_LPS, place
from chordae.io.sources import READ_ERRORS, damaged
from chordae.io.voxels import Block, FrameReader

ERRORS: tuple[type[Exception], ...] = (*READ_ERRORS, ValueError, OverflowError)
GZIP_START = b"\x1f\x8b"
LONGEST_HEADER = nifti_header.NIFTI_2.itemsize
# The codes of xyzt_units.
SPACE_BITS, TIME_BITS = 0b000111, 0b111000
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
TIME_UNITS = {0: "", 8: "s", 16: "ms", 24: "usec"}


def read_nifti(path: Path) -> Image:
    try:
        with path.open("rb") as stream:
            packed = stream.read(2) == GZIP_START
            stream.seek(0)
            header, dtype = nifti_header.parse((igzip.open(stream) if packed else stream).read(LONGEST_HEADER))
        slope, intercept = _scaling(header)
        origin, steps, doubt = _geometry(header)
        offset = max(int(header["vox_offset"]), header.dtype.itemsize)
    except ERRORS as error:
        raise damaged(str(path), error) from error

    sizes = [int(size) for size in header["dim"][1 : header["dim"][0] + 1]]
    # Some tools keep frames on the fifth axis and leave the fourth at 1, which lays the voxels out alike.
    beyond = [size for size in sizes[3:] if size != 1]
    if len(sizes) < 3 or len(beyond) > 1 or min(sizes) < 1:
        raise Refusal(f"{path} has the shape {tuple(sizes)}. Give a 3D volume, or a 4D one with time last.")
    frames = beyond[0] if beyond else 1
    shape = (sizes[2], sizes[1], sizes[0])
    block = Block(str(path), path, frames, shape, dtype, skip=offset, packed=packed, slope=slope, intercept=intercept)
    read = FrameReader(block)
    grid, doubts = place(str(path), shape, origin, steps, doubt)
    step = float(np.nan_to_num(header["pixdim"][4], posinf=0, neginf=0))
    unit = TIME_UNITS.get(int(header["xyzt_units"]) & TIME_BITS, "other")
    timing, notes = timing_of_axis(np.arange(frames) * step, unit)
    return Image(grid, frames, read, timing, orientation_known=not doubts, findings=(*doubts, *notes))


def _scaling(header: Any) -> tuple[float, float]:
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if not slope or not np.isfinite(slope):
        return 1.0, 0.0
    if not np.isfinite(intercept):
        raise ValueError("its NIfTI header scales the voxels by no number")
    return slope, intercept


def _geometry(header: Any) -> tuple[Floats, Floats, str | None]:
    """The origin and the steps in array order, and any reason to doubt their directions."""
    spacing, doubt = np.abs(header["pixdim"][1:4]).astype(float), None
    if header["sform_code"] > 0:
        affine = header["srow"].astype(float)
    elif header["qform_code"] > 0:
        affine = nifti_header.qform(header)
    else:
        affine, doubt = np.diag([*(spacing * RAS_TO_LPS), 1]), "The file gives no position or direction"
    steps = affine[:3, :3].T
    unit_scale = np.allclose(np.linalg.norm(steps, axis=1), 1, atol=1e-3)
    if unit_scale and (spacing > 0).all() and not np.allclose(spacing, 1, atol=1e-3):
        steps, doubt = steps * spacing[:, None], "The file's affine has unit scale; the voxel size comes from pixdim"
    to_lps_mm = RAS_TO_LPS * MM_PER_UNIT.get(int(header["xyzt_units"]) & SPACE_BITS, 1.0)
    return affine[:3, 3] * to_lps_mm, steps[::-1] * to_lps_mm, doubt
