"""Reads NIfTI-1 and NIfTI-2."""

from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from chordae.core.arrays import Floats
from chordae.core.errors import Refusal
from chordae.core.image import Image
from chordae.io.beat import timing_of_axis
from chordae.io.placement import RAS_TO_LPS, place
from chordae.io.sources import READ_ERRORS, damaged
from chordae.io.voxels import Block, FrameReader

# The codes of xyzt_units, whose low three bits are space and next three time.
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
TIME_UNITS = {0: "", 8: "s", 16: "ms", 24: "usec"}


def read_nifti(path: Path) -> Image:
    from nibabel.spatialimages import HeaderDataError

    errors: tuple[type[Exception], ...] = (*READ_ERRORS, HeaderDataError, KeyError, ValueError, OverflowError)
    try:
        with path.open("rb") as stream:
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            header = _parse((igzip.open(stream) if packed else stream).read(540))
        dtype = header.get_data_dtype()
        slope, intercept = header.get_slope_inter()
        origin, steps, doubt = _geometry(header)
        offset = max(int(header["vox_offset"]), int(header.single_vox_offset))
    except errors as error:
        raise damaged(str(path), "its NIfTI header is not valid" if isinstance(error, KeyError) else error) from error

    sizes = [int(size) for size in header["dim"][1 : header["dim"][0] + 1]]
    # Some tools keep frames on the fifth axis and leave the fourth at 1, which lays the voxels out alike.
    beyond = [size for size in sizes[3:] if size != 1]
    if len(sizes) < 3 or len(beyond) > 1 or min(sizes) < 1:
        raise Refusal(f"{path} has the shape {tuple(sizes)}. Give a 3D volume, or a 4D one with time last.")
    frames, shape = beyond[0] if beyond else 1, (sizes[2], sizes[1], sizes[0])
    unpack = igzip.open if packed else None
    read = FrameReader(Block(path, frames, shape, dtype, 0, offset, unpack, False, slope or 1.0, intercept or 0.0))
    grid, doubts = place(str(path), shape, origin, steps, doubt)
    step = float(np.nan_to_num(header["pixdim"][4], posinf=0, neginf=0))
    timing, notes = timing_of_axis(np.arange(frames) * step, TIME_UNITS.get(int(header["xyzt_units"]) & 56, "other"))
    return Image(grid, frames, read, timing, orientation_known=not doubts, findings=(*doubts, *notes))


def _parse(start: bytes) -> Any:
    from nibabel.nifti1 import Nifti1Header
    from nibabel.nifti2 import Nifti2Header

    for kind in (Nifti1Header, Nifti2Header):
        if len(start) >= kind.sizeof_hdr:
            # Unchecked, as nibabel's checks log to the screen and replace a missing voxel size by 1.
            header = kind(start[: kind.sizeof_hdr], check=False)
            if header["magic"] == kind.single_magic:
                return header
    raise ValueError("it does not begin with a NIfTI header")


def _geometry(header: Any) -> tuple[Floats, Floats, str | None]:
    """The origin and the steps in array order, and any reason to doubt their directions."""
    spacing, doubt = np.abs(header["pixdim"][1:4]).astype(float), None
    if header["sform_code"] > 0:
        affine = header.get_sform()
    elif header["qform_code"] > 0:
        header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *spacing]
        affine = header.get_qform()
    else:
        affine, doubt = np.diag([*(spacing * RAS_TO_LPS), 1]), "The file gives no position or direction"
    steps = affine[:3, :3].T
    unit_scale = np.allclose(np.linalg.norm(steps, axis=1), 1, atol=1e-3)
    if unit_scale and (spacing > 0).all() and not np.allclose(spacing, 1, atol=1e-3):
        steps, doubt = steps * spacing[:, None], "The file's affine has unit scale; the voxel size comes from pixdim"
    to_lps_mm = RAS_TO_LPS * MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine[:3, 3] * to_lps_mm, steps[::-1] * to_lps_mm, doubt
