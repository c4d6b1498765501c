"""The fields of a NIfTI header (nifti1.h, nifti2.h). Importing nibabel takes longer than reading most scans."""

from typing import Any

import numpy as np

from chordae.algorithms.alignment import cross_matrix
from chordae.core.arrays import Floats


def _layout(**fields: tuple[str, int]) -> np.dtype[Any]:
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets})


NIFTI_1 = _layout(
    sizeof_hdr=("i4", 0),
    dim=("(8,)i2", 40),
    intent_code=("i2", 68),
    datatype=("i2", 70),
    bitpix=("i2", 72),
    pixdim=("(8,)f4", 76),
    vox_offset=("f4", 108),
    scl_slope=("f4", 112),
    scl_inter=("f4", 116),
    xyzt_units=("u1", 123),
    qform_code=("i2", 252),
    sform_code=("i2", 254),
    quatern=("(3,)f4", 256),
    qoffset=("(3,)f4", 268),
    srow=("(3,4)f4", 280),
    magic=("S4", 344),
    extension=("S4", 348),
)
NIFTI_2 = _layout(
    magic=("S4", 4),
    datatype=("i2", 12),
    dim=("(8,)i8", 16),
    pixdim=("(8,)f8", 104),
    vox_offset=("i8", 168),
    scl_slope=("f8", 176),
    scl_inter=("f8", 184),
    qform_code=("i4", 344),
    sform_code=("i4", 348),
    quatern=("(3,)f8", 352),
    qoffset=("(3,)f8", 376),
    srow=("(3,4)f8", 400),
    xyzt_units=("i4", 500),
    extension=("S4", 540),
)
DATATYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
DATATYPES |= {32: "c8", 1792: "c16", 128: "V3", 2304: "V4"}
"""With the complex and colour types, so that they can be refused as such."""
QUATERNION_NOISE = 3.6e-7
"""Three steps of a float32. Its square root would turn a scan that is stored half round by 0.07°."""
QUATERNION_ROUNDING = 1e-3
"""How far past unit length one may be that was written with few decimals, as 0.707107 is. ITK reads these too."""


def parse(start: bytes) -> tuple[Any, np.dtype[Any]]:
    """The header's fields by name, and the type of the voxels. Raises ValueError."""
    for layout, magic in ((NIFTI_1, b"n+1"), (NIFTI_2, b"n+2")):
        for order in ("<", ">") if len(start) >= layout.itemsize else ():
            header = np.frombuffer(start, layout.newbyteorder(order), 1)[0]
            # The number of axes tells the byte order.
            if header["magic"] == magic and 1 <= header["dim"][0] <= 7:
                if (code := int(header["datatype"])) not in DATATYPES:
                    raise ValueError(f"its NIfTI header names the unknown data type {code}")
                return header, np.dtype(order + DATATYPES[code])
    raise ValueError("it does not begin with a NIfTI header")


def qform(header: Any) -> Floats:
    """The top three rows of the affine that the quaternion gives."""
    axis, pixdim = header["quatern"].astype(float), header["pixdim"].astype(float)
    rest = 1 - axis @ axis
    if not rest > -QUATERNION_ROUNDING:
        raise ValueError("its NIfTI header gives no valid rotation")
    a = np.sqrt(rest) if rest > QUATERNION_NOISE else 0.0
    cross = cross_matrix(axis)
    rotation = np.eye(3) + 2 * (a * cross + cross @ cross) / (a * a + axis @ axis)
    handedness = -1 if pixdim[0] < 0 else 1
    return np.column_stack([rotation * np.abs(pixdim[1:4]) * [1, 1, handedness], header["qoffset"]])
