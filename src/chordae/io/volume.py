"""Scans that come as one NIfTI or NRRD file, and what they are taken for."""

from pathlib import Path

import numpy as np

from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.study import Recognition, Series, Study
from chordae.io.nifti import read_nifti
from chordae.io.nrrd import read_nrrd
from chordae.io.placement import THICK_SLICE_MM

READERS = {".nii": read_nifti, ".nii.gz": read_nifti, ".nrrd": read_nrrd, ".nhdr": read_nrrd}
SOFT_TISSUE_HU = (-200, 800)
MIN_CT_SLICES = 16


def is_volume(name: str) -> bool:
    return name.lower().endswith(tuple(READERS))


def read_volume(path: Path) -> Image:
    return next(read for ending, read in READERS.items() if path.name.lower().endswith(ending))(path)


def study_of(image: Image) -> Study:
    """A study of one scan that came without DICOM's tags."""
    shape = (image.frame_count, *image.grid.shape)
    return Study((Series("1", _recognise(image), shape, lambda: image, image.modality),), tagged=False)


def _recognise(image: Image) -> Recognition:
    frames, slices, step = image.frame_count, min(image.grid.shape), image.grid.spacing.max()
    values = image.read(0)[tuple(slice(None, None, max(1, size // 48)) for size in image.grid.shape)]
    if len(np.unique(values)) <= len(Label):
        return Recognition("other", "It holds only a few values, like a label map.")
    # Fat and lung lie below zero in CT alone; phase-sensitive MRI also does, but in few, thick slices.
    tissue = values[(values > SOFT_TISSUE_HU[0]) & (values < SOFT_TISSUE_HU[1])]
    if slices >= MIN_CT_SLICES and (values < -30).mean() > 0.01 and tissue.size > 0.03 * values.size:
        phases = f"{frames} phases" if frames > 1 else "one phase, whose gating the file does not record"
        return Recognition("gated CT", f"Its values look like Hounsfield units, in {phases}.")
    if slices == 1 and frames > 2:
        return Recognition("long-axis cine", f"It is one plane in {frames} frames; the file does not show which view.")
    if step >= THICK_SLICE_MM and frames > 1:
        return Recognition("short-axis cine", f"It has {slices} slices {step:.3g} mm apart, in {frames} frames.")
    if step >= THICK_SLICE_MM:
        reason = (
            "It is one frame of thick slices, which may be cine or late enhancement. "
            "Run `chordae scar` or `chordae cine`, or name one with a cohort's --analysis."
        )
        return Recognition("other", reason)
    if slices > 1 and values.min() >= 0 and values.max() <= 255:
        return Recognition("3D echo", "It has fine voxels with 8-bit grey values.")
    return Recognition("other", "Its voxels are too fine for cine, and its values are not Hounsfield units.")
