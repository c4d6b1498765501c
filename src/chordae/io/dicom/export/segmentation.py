"""One frame's labels as a DICOM Segmentation on the grid of the source's images (PS3.3 section A.51)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chordae.core.image import Timing
from chordae.core.version import __version__
from chordae.io.dicom import tags as t
from chordae.io.dicom.export import codes, vocabulary
from chordae.io.dicom.export.common import SOFTWARE, Export, new_uid
from chordae.io.dicom.export.encoding import item, tag
from chordae.io.dicom.export.headers import Reference
from chordae.io.dicom.export.planes import Segment, against_normal, pixel_data
from chordae.io.dicom.export.references import referenced, series_by_study, study_items
from chordae.io.dicom.export.vocabulary import Structure
from chordae.io.dicom.lattice import Blend

SEGMENTATION_CLASS = "1.2.840.10008.5.1.4.1.1.66.4"
DIMENSIONS = {
    "Referenced Segment Number": ("SegmentIdentificationSequence", "ReferencedSegmentNumber"),
    "Image Position Patient": ("PlanePositionSequence", "ImagePositionPatient"),
}
"""What the planes are ordered by, with the functional group and the attribute that hold it."""


def segmentation(export: Export, identity: Reference, frame: int, segments: Sequence[Segment]) -> bytes:
    _, rows, columns = export.source.grid.shape
    labels = [label for segment in segments for label in segment.structure.labels]
    planes = _plane_groups(export, frame, segments)
    studies = series_by_study(export.header.references(export.source.of_frame(frame)), "ReferencedInstanceSequence")
    return export.file(
        identity,
        Modality="SEG",
        SeriesNumber=export.series_number,
        SeriesDescription=f"{SOFTWARE} {export.name} labels",
        InstanceNumber=frame + 1,
        ContentLabel=f"FRAME_{frame:02}",
        ContentDescription=_frame_words(export.result.timing, frame),
        FrameOfReferenceUID=export.header.frame_of_reference,
        PositionReferenceIndicator="",
        ReferencedSeriesSequence=studies.pop(identity.study, None),
        StudiesContainingOtherReferencedInstancesSequence=study_items(studies),
        SegmentationType="BINARY",
        SegmentSequence=[_description(export, number, one.structure) for number, one in enumerate(segments, start=1)],
        SegmentsOverlap="YES" if len(set(labels)) < len(labels) else "NO",
        **_dimensions(),
        SharedFunctionalGroupsSequence=_shared_groups(export, len(segments)),
        PerFrameFunctionalGroupsSequence=planes,
        ImageType=["DERIVED", "PRIMARY"],
        LossyImageCompression="01" if export.header.lossy else "00",
        PhotometricInterpretation="MONOCHROME2",
        PresentationLUTShape="IDENTITY",
        SamplesPerPixel=1,
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        NumberOfFrames=len(planes),
        Rows=rows,
        Columns=columns,
        PixelData=pixel_data(segments, columns),
    )


def _frame_words(timing: Timing | None, frame: int) -> str:
    words = f"Frame {frame}"
    if timing and timing.phases is not None:
        words += f", {100 * timing.phases[frame]:.0f} % of the beat"
    if timing and timing.times_ms is not None:
        words += f", {timing.times_ms[frame]:.0f} ms"
    return words


def _description(export: Export, number: int, structure: Structure) -> bytes:
    algorithm = f"{SOFTWARE} {export.name} {export.result.method}"
    lightness, a, b = structure.colour
    return item(
        SegmentNumber=number,
        SegmentLabel=structure.name,
        SegmentedPropertyCategoryCodeSequence=structure.category,
        SegmentedPropertyTypeCodeSequence=structure.code,
        AnatomicRegionSequence=structure.region,
        SegmentAlgorithmType="SEMIAUTOMATIC" if export.result.guided else "AUTOMATIC",
        SegmentAlgorithmName=algorithm,
        SegmentationAlgorithmIdentificationSequence=item(
            AlgorithmFamilyCodeSequence=vocabulary.algorithm_family(export.result.method),
            AlgorithmName=algorithm,
            AlgorithmVersion=__version__,
        ),
        # Each of the three ranges is stretched over 16 bits.
        RecommendedDisplayCIELabValue=[lightness * 0xFFFF // 100, (a + 128) * 0x101, (b + 128) * 0x101],
    )


def _dimensions() -> dict[str, Any]:
    organization = new_uid()
    indices = [
        item(
            DimensionOrganizationUID=organization,
            DimensionDescriptionLabel=label,
            FunctionalGroupPointer=tag(group),
            DimensionIndexPointer=tag(attribute),
        )
        for label, (group, attribute) in DIMENSIONS.items()
    ]
    return {
        "DimensionOrganizationSequence": item(DimensionOrganizationUID=organization),
        "DimensionIndexSequence": indices,
    }


def _shared_groups(export: Export, segment_count: int) -> bytes:
    grid = export.source.grid
    down, along = grid.affine[:3, 1:3].T / grid.spacing[1:, None]
    # Each slice stands for the whole step to the next, gap included, as it does in the volumes that were measured.
    step = grid.voxel_volume / grid.spacing[1:].prod()
    return item(
        PlaneOrientationSequence=item(ImageOrientationPatient=[*along, *down]),
        PixelMeasuresSequence=item(PixelSpacing=[*grid.spacing[1:]], SliceThickness=step, SpacingBetweenSlices=step),
        SegmentIdentificationSequence=item(ReferencedSegmentNumber=1) if segment_count == 1 else None,
    )


def _plane_groups(export: Export, frame: int, segments: Sequence[Segment]) -> list[bytes]:
    """For each plane, by segment: its images, its place and its segment, unless the shared groups name a lone one."""
    grid, images = export.source.grid, export.source.images[frame]
    slices = against_normal(grid, {index for segment in segments for index in segment.slices})
    corners = grid.to_world(np.outer(slices, [1, 0, 0])).round(6).tolist()
    by_slice = {
        index: (rank, _derivation(export, images[index]), item(ImagePositionPatient=corner))
        for rank, (index, corner) in enumerate(zip(slices, corners, strict=True), start=1)
    }
    planes = []
    for number, segment in enumerate(segments, start=1):
        identification = item(ReferencedSegmentNumber=number) if len(segments) > 1 else None
        planes += [
            item(
                DerivationImageSequence=derivation,
                FrameContentSequence=item(DimensionIndexValues=[number, rank]),
                PlanePositionSequence=position,
                SegmentIdentificationSequence=identification,
            )
            for rank, derivation, position in map(by_slice.__getitem__, segment.slices)
        ]
    return planes


def _derivation(export: Export, blend: Blend) -> bytes:
    first = next(iter(blend))
    pixel_for_pixel = len(blend) == 1 and first not in export.source.shifted and t.QLAB_SLICES not in first.tags
    images = [
        referenced(
            image,
            SpatialLocationsPreserved="YES" if pixel_for_pixel else "NO",
            PurposeOfReferenceCodeSequence=codes.SOURCE_FOR_PROCESSING,
        )
        for image in export.header.references(blend)
    ]
    return item(SourceImageSequence=images, DerivationCodeSequence=codes.SEGMENTATION)
