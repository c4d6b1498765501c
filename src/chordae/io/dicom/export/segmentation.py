"""One frame's labels as a DICOM Segmentation on the grid of the source's images."""

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from chordae.core.arrays import Array, Floats
from chordae.core.grid import Grid
from chordae.core.version import __version__
from chordae.io.dicom import tags as t
from chordae.io.dicom.export import vocabulary
from chordae.io.dicom.export.common import SOFTWARE, Export, data_set, instance_item, whole_files
from chordae.io.dicom.export.headers import Reference
from chordae.io.dicom.export.vocabulary import DCM, Structure
from chordae.io.dicom.stacks import grouped


def segmentation(
    export: Export, frame: int, labels: Array, grid: Grid, series_uid: str
) -> tuple[Dataset, list[Structure]] | None:
    """The object and its segments in order, or None if nothing is labelled."""
    target = export.source.grid
    present = {value for value in range(1, int(labels.max()) + 1) if (labels == value).any()}
    structures = [one for one in vocabulary.structures(export.name) if present.intersection(one.labels)]
    labels = _on_source_grid(labels, grid, target)
    slices = np.flatnonzero(labels.max(axis=(1, 2)))
    if not len(slices):
        return None
    positions = target.to_world(slices[:, None] * np.array([1, 0, 0]))
    made = hd.seg.Segmentation(
        [_image_on(export, target)],
        _segment_numbers(labels[slices], structures),
        hd.seg.SegmentationTypeValues.BINARY,
        [_description(export, number, one) for number, one in enumerate(structures, start=1)],
        series_instance_uid=series_uid,
        series_number=export.series_number,
        instance_number=frame + 1,
        series_description=f"{SOFTWARE} {export.name} labels",
        content_label=f"FRAME_{frame:02}",
        content_description=export.frame_words(frame),
        plane_positions=[hd.PlanePositionSequence("PATIENT", position.round(6).tolist()) for position in positions],
        **export.new_instance(),
    )
    _refer_to_sources(made, export, frame)
    return made, structures


def _on_source_grid(labels: Array, grid: Grid, target: Grid) -> Array:
    if grid.shape == target.shape and np.allclose(grid.corners, target.corners, atol=1e-3):
        return labels
    from chordae.algorithms.regrid import labels_on

    return labels_on(target, labels, grid)


def _segment_numbers(labels: Array, structures: list[Structure]) -> Array:
    """Each voxel's segment or, where segments overlap as scar and myocardium do, a mask for each."""
    holds = np.array([np.isin(np.arange(256), one.labels) for one in structures], np.uint8).T
    overlap = (holds.sum(axis=1) > 1) & (np.arange(256) <= labels.max())
    table = holds if overlap.any() else (holds @ np.arange(1, len(structures) + 1)).astype(np.uint8)
    numbers = np.empty(labels.shape + table.shape[1:], np.uint8)
    # A slice at a time, since looking up widens its indices to eight bytes.
    for plane, out in zip(labels, numbers, strict=True):
        table.take(plane, axis=0, out=out, mode="clip")
    return numbers


def _description(export: Export, number: int, structure: Structure) -> hd.seg.SegmentDescription:
    method = export.result.method
    family = vocabulary.ALGORITHM_FAMILIES.get(method, DCM.DeformableModels)
    return hd.seg.SegmentDescription(
        number,
        structure.name,
        structure.category,
        structure.code,
        "SEMIAUTOMATIC" if method == "labels" or export.result.corrected else "AUTOMATIC",
        hd.AlgorithmIdentificationSequence(f"{SOFTWARE} {export.name} {method}", family, __version__),
        anatomic_regions=[structure.region],
        display_color=hd.color.CIELabColor.from_rgb(*bytes.fromhex(structure.colour[1:])),
    )


def _image_on(export: Export, grid: Grid) -> Dataset:
    def decimals(values: Floats) -> list[str]:
        return [format_number_as_ds(round(value, 8)) for value in values.tolist()]

    down, along = grid.affine[:3, 1:3].T / grid.spacing[1:, None]
    # Each slice stands for the whole step to the next, gap included, as it does in the volumes that were measured.
    (step,) = decimals(np.array([grid.voxel_volume / grid.spacing[1:].prod()]))
    image = export.stand_in()
    image.Rows, image.Columns = grid.shape[1:]
    image.ImagePositionPatient = decimals(grid.affine[:3, 3])
    image.ImageOrientationPatient = decimals(np.concatenate([along, down]))
    image.PixelSpacing, image.SliceThickness, image.SpacingBetweenSlices = decimals(grid.spacing[1:]), step, step
    return image


def _refer_to_sources(made: Dataset, export: Export, frame: int) -> None:
    source, header = export.source, export.header
    derivation = [hd.sr.CodedConcept.from_code(DCM.SegmentationImageDerivation)]
    purpose = [hd.sr.CodedConcept.from_code(DCM.SourceImageForImageProcessingOperation)]
    derivations = []
    for blend in source.images[frame]:
        first = next(iter(blend))
        pixel_for_pixel = len(blend) == 1 and first not in source.shifted and t.QLAB_SLICES not in first.tags
        items = [_image_item(reference) for reference in header.references(blend)]
        for item in items:
            item.PurposeOfReferenceCodeSequence = purpose
            item.SpatialLocationsPreserved = "YES" if pixel_for_pixel else "NO"
        derivations.append(data_set(DerivationCodeSequence=derivation, SourceImageSequence=items))
    for groups in made.PerFrameFunctionalGroupsSequence:
        index = source.grid.to_index(np.array(groups.PlanePositionSequence[0].ImagePositionPatient, float))
        groups.DerivationImageSequence = [derivations[round(index[0])]]

    files = whole_files(header.references(source.of_frame(frame)))
    del made.SourceImageSequence, made.ReferencedSeriesSequence
    others = []
    for study in grouped(files, lambda file: file.study):
        series = [
            data_set(SeriesInstanceUID=same[0].series, ReferencedInstanceSequence=list(map(instance_item, same)))
            for same in grouped(study, lambda file: file.series)
        ]
        if study[0].study == made.StudyInstanceUID:
            made.ReferencedSeriesSequence = series
        else:
            others.append(data_set(StudyInstanceUID=study[0].study, ReferencedSeriesSequence=series))
    if others:
        made.StudiesContainingOtherReferencedInstancesSequence = others


def _image_item(reference: Reference) -> Dataset:
    item = instance_item(reference)
    if reference.frame_number:
        item.ReferencedFrameNumber = reference.frame_number
    return item
