"""How an object names the images that it was made from."""

from collections.abc import Iterable

from chordae.io.dicom import tags as t
from chordae.io.dicom.export.common import Export, whole_files
from chordae.io.dicom.export.encoding import code_sequence, element, sequence
from chordae.io.dicom.export.headers import Reference
from chordae.io.dicom.export.vocabulary import DCM
from chordae.io.dicom.lattice import Blend
from chordae.io.dicom.stacks import grouped

DERIVATION = code_sequence("DerivationCodeSequence", DCM.SegmentationImageDerivation)
PURPOSE = code_sequence("PurposeOfReferenceCodeSequence", DCM.SourceImageForImageProcessingOperation)


def _instance(reference: Reference) -> bytes:
    item = element("ReferencedSOPClassUID", reference.sop_class)
    item += element("ReferencedSOPInstanceUID", reference.instance)
    return item + (element("ReferencedFrameNumber", str(reference.frame_number)) if reference.frame_number else b"")


def derived_from(export: Export, blend: Blend) -> bytes:
    """The functional group that ties a segmented slice to its images."""
    first = next(iter(blend))
    pixel_for_pixel = len(blend) == 1 and first not in export.source.shifted and t.QLAB_SLICES not in first.tags
    preserved = element("SpatialLocationsPreserved", "YES" if pixel_for_pixel else "NO")
    images = (_instance(reference) + preserved + PURPOSE for reference in export.header.references(blend))
    return sequence("DerivationImageSequence", sequence("SourceImageSequence", *images) + DERIVATION)


def series_by_study(references: Iterable[Reference]) -> dict[str, list[bytes]]:
    """An item for each series, which lists its files."""
    return {
        study[0].study: [
            sequence("ReferencedInstanceSequence", *map(_instance, series))
            + element("SeriesInstanceUID", series[0].series)
            for series in grouped(study, lambda file: file.series)
        ]
        for study in grouped(whole_files(references), lambda file: file.study)
    }


def study_items(studies: dict[str, list[bytes]]) -> list[bytes]:
    return [
        sequence("ReferencedSeriesSequence", *series) + element("StudyInstanceUID", study)
        for study, series in studies.items()
    ]
