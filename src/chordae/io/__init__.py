"""Scans and points in; results, labels and meshes out."""

from os import PathLike
from pathlib import Path

from chordae.core.errors import Refusal
from chordae.core.image import Image
from chordae.core.study import Study
from chordae.io.file_names import quoted
from chordae.io.volume import is_volume, read_volume, study_of


def read_study(path: str | PathLike[str]) -> Study:
    """List the series of a DICOM folder, zip or file, or of a NIfTI or NRRD file. Frames are read on demand."""
    path = Path(path)
    try:
        if path.is_file() and is_volume(path.name):
            return study_of(read_volume(path))
        if path.is_file() or path.is_dir():
            from chordae.io.dicom.study import read_dicom

            return read_dicom(path)
    except OSError as error:
        name = path if error.filename in (None, str(path)) else quoted(error.filename)
        raise Refusal(f"{name} cannot be opened: {error.strerror}. Check its permissions.") from error
    raise Refusal(f"{path} is not a file or folder. Check the path.")


def read_labels(path: Path) -> Image:
    if not path.is_file() or not is_volume(path.name):
        raise Refusal(f"{path} is not a NIfTI or NRRD file. Check the path, or export the label map as one.")
    return read_volume(path)
