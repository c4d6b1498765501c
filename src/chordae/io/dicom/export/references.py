"""How an object names the images and segmentations that it was made from."""

from collections.abc import Iterable
from typing import Any

from chordae.core.groups import grouped
from chordae.io.dicom.export.encoding import item
from chordae.io.dicom.export.headers import Reference


def referenced(reference: Reference, **more: Any) -> bytes:
    return item(
        ReferencedSOPClassUID=reference.sop_class,
        ReferencedSOPInstanceUID=reference.instance,
        ReferencedFrameNumber=reference.frame_number,
        **more,
    )


def series_by_study(references: Iterable[Reference], listed_in: str) -> dict[str, list[bytes]]:
    """An item for each series, with its files in the sequence `listed_in`."""
    files = dict.fromkeys(one._replace(frame_number=None) if one.frame_number else one for one in references)
    return {
        study: [
            item(SeriesInstanceUID=series, **{listed_in: [referenced(file) for file in in_series]})
            for series, in_series in grouped(in_study, lambda file: file.series).items()
        ]
        for study, in_study in grouped(files, lambda file: file.study).items()
    }


def study_items(studies: dict[str, list[bytes]]) -> list[bytes] | None:
    """None if there are none, since these sequences may be absent but not empty."""
    return [item(StudyInstanceUID=study, ReferencedSeriesSequence=series) for study, series in studies.items()] or None
