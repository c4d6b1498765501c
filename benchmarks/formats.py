"""Reading compressed DICOM, a 4D .nii.gz and a zip, beside SimpleITK.

python -m benchmarks.formats
"""

import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

from benchmarks.inputs import END_SYSTOLE, beat_as_nifti, files_of_phase, kept
from benchmarks.reading import read_with_chordae, read_with_simpleitk
from benchmarks.tables import publish, verdict
from benchmarks.timing import best_time
from chordae.io import read_study

SLICES = 60
STORED_AIR = 1024
ENCODERS = {
    "JPEG Lossless": (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=16)),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "JPEG 2000": (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True)),
    "RLE": (uid.RLELossless, None),
}


def middle_slices() -> list[Path]:
    return [file for phase in (0, END_SYSTOLE) for file in files_of_phase(phase)[90 : 90 + SLICES]]


@kept
def compressed(folder: Path, name: str) -> None:
    syntax, encode = ENCODERS[name]
    for file in middle_slices():
        data = pydicom.dcmread(file)
        stored = np.maximum(data.pixel_array + STORED_AIR, 0).astype(np.uint16)
        data.set_pixel_data(stored, "MONOCHROME2", 16)
        data.RescaleIntercept = -STORED_AIR
        if encode:
            data.PixelData, data.file_meta.TransferSyntaxUID = encapsulate([encode(stored)]), syntax
            data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
        else:
            data.compress(syntax)
        data.save_as(folder / file.name)


@kept
def zipped(folder: Path) -> None:
    with zipfile.ZipFile(folder / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in middle_slices():
            archive.write(file, file.name)
        archive.extractall(folder / "unpacked")


def unpack_and_read(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(path) as archive:
        archive.extractall(scratch)
        read_with_simpleitk(Path(scratch), SLICES)


def row(name: str, path: Path, peer: Callable[[], object], has_limit: bool = True) -> list[str]:
    (series,) = read_study(path).series
    ours, theirs = best_time(partial(read_with_chordae, path), 2), best_time(peer, 2)
    times = (f"{cost.seconds:.2f} ({cost.cpu:.2f})" for cost in (ours, theirs))
    ratio = ours.seconds / theirs.seconds
    limit = verdict(1, ratio <= 1) if has_limit else ""
    return [name, " × ".join(map(str, series.shape)), *times, f"{ratio:.2f}", limit]


def main() -> None:
    rows = [row(name, compressed(name), partial(read_with_simpleitk, compressed(name), SLICES)) for name in ENCODERS]
    nifti, archive = beat_as_nifti() / "beat.nii.gz", zipped() / "study.zip"
    rows += [
        row("4D `.nii.gz`", nifti, partial(sitk.ReadImage, nifti)),
        row("Zip, with the peer's unpacking", archive, partial(unpack_and_read, archive)),
        row("Zip, without it", archive, partial(read_with_simpleitk, zipped() / "unpacked", SLICES), has_limit=False),
    ]
    publish("formats", ["Format", "Size", "chordae, s (CPU)", "SimpleITK, s (CPU)", "Ratio", "Limit"], rows)


if __name__ == "__main__":
    main()
