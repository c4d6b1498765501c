"""Results as DICOM objects in the source's study. These alone, of all that chordae writes, name the patient."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from chordae.core.image import Image
from chordae.core.progress import track
from chordae.core.result import AnalysisResult
from chordae.io.dicom.export.headers import Reference, repaired_header
from chordae.io.dicom.source import DicomSource

if TYPE_CHECKING:
    from pydicom import Dataset

    from chordae.io.dicom.export.common import Export

FIRST_SERIES_NUMBER = 9001
"""Past the scanner's own, so that viewers list the results last."""


def sources_of(scans: Mapping[str, Image]) -> dict[str, DicomSource]:
    return {view: scan.source for view, scan in scans.items() if isinstance(scan.source, DicomSource)}


def dicom_files(results: Mapping[str, AnalysisResult]) -> Iterator[tuple[str, bytes]]:
    """The path and content of each object that was asked for, made one at a time."""
    for position, (name, result) in enumerate(results.items()):
        if sources := sources_of(result.dicom_sources):
            from chordae.io.dicom.export.common import Export

            export = Export(name, result, sources, repaired_header(sources), FIRST_SERIES_NUMBER + 2 * position)
            yield from _objects(export)


def _objects(export: "Export") -> Iterator[tuple[str, bytes]]:
    from chordae.io.dicom.export.common import new_uid
    from chordae.io.dicom.export.report import Segmented, report
    from chordae.io.dicom.export.segmentation import segmentation

    segmented, series = {}, new_uid()
    if (anatomy := export.result.anatomy) and anatomy.labels.size:
        for frame, labels in enumerate(track("Writing DICOM", anatomy.labels, len(anatomy.labels))):
            with _quietly():
                if not (found := segmentation(export, frame, labels, anatomy.grid, series)):
                    continue
                made, structures = found
                content = _encoded(made)
            reference = Reference(made.StudyInstanceUID, series, made.SOPClassUID, made.SOPInstanceUID)
            segmented[frame] = Segmented(reference, structures)
            yield f"dicom/{export.name}-seg-{frame:02}.dcm", content
    with _quietly():
        content = _encoded(report(export, segmented))
    yield f"dicom/{export.name}-report.dcm", content


def _quietly() -> AbstractContextManager[None]:
    """pydicom and highdicom warn of the source's invalid values by quoting them, the patient's name among them."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def _encoded(made: "Dataset") -> bytes:
    stream = io.BytesIO()
    made.save_as(stream, enforce_file_format=True)
    return stream.getvalue()
