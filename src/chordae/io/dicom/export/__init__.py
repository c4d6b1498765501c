"""Results as DICOM objects in the source's study. These alone, of all that chordae writes, name the patient."""

from collections.abc import Iterator, Mapping

from chordae.core.image import Image
from chordae.core.result import AnalysisResult
from chordae.io.dicom.export.headers import repaired_header
from chordae.io.dicom.source import DicomSource

FIRST_SERIES_NUMBER = 9001
"""Past the scanner's own, so that viewers list the results last."""


def sources_of(scans: Mapping[str, Image]) -> dict[str, DicomSource]:
    return {view: scan.source for view, scan in scans.items() if isinstance(scan.source, DicomSource)}


def dicom_files(results: Mapping[str, AnalysisResult]) -> Iterator[tuple[str, bytes]]:
    """The path and content of each object that was asked for, made one at a time."""
    for position, (name, result) in enumerate(results.items()):
        if sources := sources_of(result.dicom_sources):
            from chordae.io.dicom.export.common import Export
            from chordae.io.dicom.export.objects import objects

            series_number = FIRST_SERIES_NUMBER + 2 * position
            yield from objects(Export(name, result, sources, repaired_header(sources), series_number))
