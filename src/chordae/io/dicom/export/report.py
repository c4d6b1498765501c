"""An analysis's measurements, points and doubts as a structured report (PS3.16, TID 1500)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from chordae.core.version import __version__
from chordae.io.dicom.export import vocabulary
from chordae.io.dicom.export.common import SOFTWARE, Export, data_set, new_uid, whole_files
from chordae.io.dicom.export.headers import Reference
from chordae.io.dicom.export.vocabulary import DCM, SCT, Structure, private
from chordae.io.write.document import plain
from chordae.io.write.markups import is_ring

SOFTWARE_UID = "2.25.27175633695924191413308840667569279663"
"""Names chordae as the report's observer."""
CONTAINS = sr.RelationshipTypeValues.CONTAINS
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
"""The heading that TID 1500 prescribes; pydicom lists only the codes of context groups."""
Group = sr.MeasurementsAndQualitativeEvaluations | sr.VolumetricROIMeasurementsAndQualitativeEvaluations


class Segmented(NamedTuple):
    """A segmentation that has been written."""

    reference: Reference
    structures: Sequence[Structure]


def report(export: Export, segmented: Mapping[int, Segmented]) -> Dataset:
    observer = sr.ObserverContext(DCM.Device, sr.DeviceObserverIdentifyingAttributes(SOFTWARE_UID, name=SOFTWARE))
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer),
        vocabulary.PROCEDURES[export.modality],
        list(_groups(export, segmented)),
    )
    content[0].ContentSequence.append(_remarks(export))
    images = export.header.references(image for source in export.sources.values() for image in source.files)
    files = [*whole_files(images), *(one.reference for one in segmented.values())]
    made = sr.Comprehensive3DSR(
        [export.stand_in(), *map(_evidence, files)],
        content[0],
        series_instance_uid=new_uid(),
        series_number=export.series_number + 1,
        instance_number=1,
        series_description=f"{SOFTWARE} {export.name} measurements",
        is_complete=True,
        **export.new_instance(),
    )
    del made.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]  # The stand-in's.
    return made


def _evidence(file: Reference) -> Dataset:
    series = {"StudyInstanceUID": file.study, "SeriesInstanceUID": file.series}
    return data_set(**series, SOPClassUID=file.sop_class, SOPInstanceUID=file.instance)


def _groups(export: Export, segmented: Mapping[int, Segmented]) -> Iterator[Group]:
    """One for the whole scan, one for each segment that was measured, and one for each frame's points and the rest."""
    by_frame: dict[int | None, list[str]] = {}
    for name, found in export.result.measurements.items():
        by_frame.setdefault(found.frame if len(export.source.images) > 1 else 0, []).append(name)
    yield sr.MeasurementsAndQualitativeEvaluations(
        _tracked(export.name),
        algorithm_id=_algorithm(export),
        measurements=[_measurement(export, name) for name in by_frame.pop(None, [])],
    )
    points = _points(export)
    for view, frame in sorted({*points, *((export.main_view, int(frame)) for frame in by_frame if frame is not None)}):
        names = by_frame.get(frame, []) if view == export.main_view else []
        for number, structure in enumerate(segmented[frame].structures if frame in segmented else (), start=1):
            if own := [name for name in names if name in structure.measurements]:
                yield _segment_group(export, frame, segmented[frame], number, own)
                names = [name for name in names if name not in own]
        if names or (view, frame) in points:
            yield _frame_group(export, view, frame, names, points.get((view, frame), []))


def _segment_group(export: Export, frame: int, segmented: Segmented, number: int, names: list[str]) -> Group:
    structure, reference = segmented.structures[number - 1], segmented.reference
    images = [
        sr.SourceImageForSegmentation(*_as_arguments(image))
        for image in export.header.references(export.source.of_frame(frame))
    ]
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        _tracked(f"{export.name} frame {frame} {structure.name}"),
        referenced_segment=sr.ReferencedSegment(reference.sop_class, reference.instance, number, source_images=images),
        finding_category=structure.category,
        finding_type=structure.code,
        measurements=[_measurement(export, name) for name in names],
    )


def _frame_group(export: Export, view: str, frame: int, names: list[str], points: list[sr.ContentItem]) -> Group:
    # The middle slice is enough to show the phase.
    slices = export.sources[view].images[frame]
    images = export.header.references(slices[len(slices) // 2])
    group = sr.MeasurementsAndQualitativeEvaluations(
        _tracked(" ".join(filter(None, (export.name, view, f"frame {frame}")))),
        measurements=[_measurement(export, name) for name in names],
        source_images=[sr.SourceImageForMeasurementGroup(*_as_arguments(image)) for image in images],
    )
    group[0].ContentSequence.extend(points)
    return group


def _as_arguments(image: Reference) -> tuple[str, str, list[int] | None]:
    return image.sop_class, image.instance, [image.frame_number] if image.frame_number else None


def _tracked(name: str) -> sr.TrackingIdentifier:
    return sr.TrackingIdentifier(new_uid(), name)


def _algorithm(export: Export) -> sr.AlgorithmIdentification:
    settings = {"method": export.result.method} | export.result.settings
    parameters = [f"{name}={value}" for name, value in settings.items()]
    return sr.AlgorithmIdentification(f"{SOFTWARE} {export.name}", __version__, parameters)


def _measurement(export: Export, name: str) -> sr.Measurement:
    found = export.result.measurements[name]
    return sr.Measurement(
        vocabulary.measurement_code(name, export.result.layout.names.get(name, name), export.modality),
        plain(found.value),
        vocabulary.unit_code(found.unit),
        tracking_identifier=_tracked(name),
        finding_sites=[sr.FindingSite(vocabulary.site_code(name))],
    )


def _points(export: Export) -> dict[tuple[str, int], list[sr.ContentItem]]:
    """By view and frame. A point that lies in one view is named after it, and counts that view's frames."""
    items: dict[tuple[str, int], list[sr.ContentItem]] = {}
    space = export.header.attributes["FrameOfReferenceUID"]
    for name, track in export.result.points.items():
        view = next((view for view in export.sources if name.startswith(f"{view}_")), export.main_view)
        for frame, positions in enumerate(track.astype(float)):
            if not positions.size or not np.isfinite(positions).all():
                continue
            # A polygon must be flat and a saddle is not, so a ring is a line that ends where it began.
            path = np.vstack([positions, positions[:1]]) if is_ring(name) else positions
            kind = "POINT" if len(path) == 1 else "MULTIPOINT" if len(path) == 2 else "POLYLINE"
            item = sr.Scoord3DContentItem(vocabulary.point_code(name), kind, path, space, relationship_type=CONTAINS)
            items.setdefault((view, frame), []).append(item)
    return items


def _remarks(export: Export) -> sr.ContentItem:
    result = export.result
    corrected = SCT.Yes if result.corrected else SCT.No
    doubt = private("warning", "Reason for doubt")
    texts = [(doubt, f"{one.code}: {one.message}") for one in result.findings if one.level == "warning"]
    texts += [(DCM.Comment, note) for note in ("For research, not for clinical use.", *result.layout.notes)]
    remarks = sr.ContainerContentItem(QUALITATIVE_EVALUATIONS, is_content_continuous=False, relationship_type=CONTAINS)
    status = sr.CodeContentItem(private("corrected", "Corrected by a reader"), corrected, CONTAINS)
    remarks.ContentSequence = sr.ContentSequence([status, *(sr.TextContentItem(*text, CONTAINS) for text in texts)])
    return remarks
