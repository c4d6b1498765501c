"""One frame's labels as a DICOM Segmentation on the grid of the source's images."""

import struct
from collections.abc import Callable
from functools import reduce

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from chordae.core.arrays import Array, Floats, Mask
from chordae.core.grid import Grid
from chordae.core.version import __version__
from chordae.io.dicom.export import vocabulary
from chordae.io.dicom.export.common import SOFTWARE, Export
from chordae.io.dicom.export.encoding import element, sequence, set_sequence
from chordae.io.dicom.export.references import derived_from, series_by_study, study_items
from chordae.io.dicom.export.vocabulary import DCM, Structure


def segmentation(
    export: Export, frame: int, labels: Array, grid: Grid, series_uid: str
) -> tuple[Dataset, list[Structure]] | None:
    """The object and its segments in order, or None if nothing is labelled."""
    target = export.source.grid
    present = {value for value in range(1, int(labels.max()) + 1) if (labels == value).any()}
    structures = [one for one in vocabulary.structures(export.name) if present.intersection(one.labels)]
    labels = _on_source_grid(labels, grid, target)
    planes = [
        (number, index)
        for number, structure in enumerate(structures, start=1)
        for index, plane in enumerate(labels)
        if _mask(plane, structure).any()
    ]
    if not planes:
        return None
    # highdicom writes the header round one blank plane. Given them all, the export takes five times as long.
    made = hd.seg.Segmentation(
        [_image_on(export, target)],
        np.zeros(target.shape[1:], np.uint8),
        hd.seg.SegmentationTypeValues.BINARY,
        [_description(export, number, one) for number, one in enumerate(structures, start=1)],
        series_instance_uid=series_uid,
        series_number=export.series_number,
        instance_number=frame + 1,
        series_description=f"{SOFTWARE} {export.name} labels",
        content_label=f"FRAME_{frame:02}",
        content_description=export.frame_words(frame),
        omit_empty_frames=False,
        **export.new_instance(),
    )
    overlap = any(sum(label in one.labels for one in structures) > 1 for label in present)
    made.SegmentsOverlap = "YES" if overlap else "NO"
    _add_planes(made, export, frame, planes, lambda number, index: _mask(labels[index], structures[number - 1]))
    _refer_to_sources(made, export, frame)
    return made, structures


def _on_source_grid(labels: Array, grid: Grid, target: Grid) -> Array:
    if grid.shape == target.shape and np.allclose(grid.corners, target.corners, atol=1e-3):
        return labels
    from chordae.algorithms.regrid import labels_on

    return labels_on(target, labels, grid)


def _mask(plane: Array, structure: Structure) -> Mask:
    return reduce(np.logical_or, (plane == int(label) for label in structure.labels))


def _add_planes(
    made: Dataset, export: Export, frame: int, planes: list[tuple[int, int]], mask: Callable[[int, int], Mask]
) -> None:
    """Each segment number and slice of `planes` as a frame: by segment, and then against the images' normal."""
    grid = export.source.grid
    slices = sorted({index for _, index in planes}, reverse=bool(np.linalg.det(grid.affine[:3, :3]) < 0))
    ranks = {index: rank for rank, index in enumerate(slices, start=1)}
    planes = sorted(planes, key=lambda plane: (plane[0], ranks[plane[1]]))

    def groups(number: int, index: int) -> bytes:
        position = "\\".join(_decimals(grid.to_world(np.array([index, 0, 0])).round(6)))
        segment = sequence(
            "SegmentIdentificationSequence", element("ReferencedSegmentNumber", struct.pack("<H", number))
        )
        return (
            derived_from(export, export.source.images[frame][index])
            + sequence(
                "FrameContentSequence", element("DimensionIndexValues", struct.pack("<2I", number, ranks[index]))
            )
            + sequence("PlanePositionSequence", element("ImagePositionPatient", position))
            # A lone segment is named once, among the shared groups.
            + (segment if len(made.SegmentSequence) > 1 else b"")
        )

    set_sequence(made, "PerFrameFunctionalGroupsSequence", (groups(*plane) for plane in planes))
    # Frames follow each other with no padding, and eight of any size fill whole bytes.
    eights = ([mask(*plane) for plane in planes[start : start + 8]] for start in range(0, len(planes), 8))
    made.PixelData = b"".join(np.packbits(masks, bitorder="little").tobytes() for masks in eights)
    made["PixelData"].VR, made.NumberOfFrames = "OB", len(planes)


def _decimals(values: Floats) -> list[str]:
    return [format_number_as_ds(round(value, 8)) for value in values.tolist()]


def _description(export: Export, number: int, structure: Structure) -> hd.seg.SegmentDescription:
    method = export.result.method
    family = vocabulary.ALGORITHM_FAMILIES.get(method, DCM.DeformableModels)
    return hd.seg.SegmentDescription(
        number,
        structure.name,
        structure.category,
        structure.code,
        "SEMIAUTOMATIC" if export.result.guided else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(f"{SOFTWARE} {export.name} {method}", family, __version__),
        anatomic_regions=[structure.region],
        display_color=hd.color.CIELabColor.from_rgb(*bytes.fromhex(structure.colour[1:])),
    )


def _image_on(export: Export, grid: Grid) -> Dataset:
    down, along = grid.affine[:3, 1:3].T / grid.spacing[1:, None]
    # Each slice stands for the whole step to the next, gap included, as it does in the volumes that were measured.
    (step,) = _decimals(np.array([grid.voxel_volume / grid.spacing[1:].prod()]))
    image = export.stand_in()
    image.Rows, image.Columns = grid.shape[1:]
    image.ImagePositionPatient = _decimals(grid.affine[:3, 3])
    image.ImageOrientationPatient = _decimals(np.concatenate([along, down]))
    image.PixelSpacing, image.SliceThickness, image.SpacingBetweenSlices = _decimals(grid.spacing[1:]), step, step
    return image


def _refer_to_sources(made: Dataset, export: Export, frame: int) -> None:
    studies = series_by_study(export.header.references(export.source.of_frame(frame)))
    del made.SourceImageSequence, made.ReferencedSeriesSequence
    if own := studies.pop(made.StudyInstanceUID, None):
        set_sequence(made, "ReferencedSeriesSequence", own)
    if studies:
        set_sequence(made, "StudiesContainingOtherReferencedInstancesSequence", study_items(studies))
