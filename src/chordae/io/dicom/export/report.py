"""An analysis's measurements, points and doubts as a structured report (PS3.16, TID 1500)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chordae.core.result import AnalysisResult
from chordae.core.version import __version__
from chordae.io.dicom.export import codes, content, vocabulary
from chordae.io.dicom.export.common import SOFTWARE, SOFTWARE_UID, Export, new_uid
from chordae.io.dicom.export.content import CONTEXT, MODIFIER
from chordae.io.dicom.export.headers import Reference
from chordae.io.dicom.export.references import series_by_study, study_items
from chordae.io.dicom.export.vocabulary import Structure, private
from chordae.io.write.document import plain
from chordae.io.write.markups import is_ring

COMPREHENSIVE_3D_SR_CLASS = "1.2.840.10008.5.1.4.1.1.88.34"
REPORT_TEMPLATE, PLAIN_GROUP_TEMPLATE, VOLUME_GROUP_TEMPLATE = 1500, 1501, 1411


class Segmented(NamedTuple):
    """A segmentation that has been written."""

    reference: Reference
    structures: Sequence[Structure]


def report(export: Export, segmented: Mapping[int, Segmented]) -> bytes:
    tree = [
        content.code(codes.LANGUAGE, codes.ENGLISH, MODIFIER),
        content.code(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        content.uid(codes.DEVICE_UID, SOFTWARE_UID),
        content.text(codes.DEVICE_NAME, SOFTWARE, CONTEXT),
        content.code(codes.PROCEDURE, vocabulary.PROCEDURES[export.source.first.protocol.modality], MODIFIER),
        content.container(codes.MEASUREMENTS, list(_groups(export, segmented))),
        _remarks(export.result),
    ]
    evidence = export.header.references(image for source in export.sources.values() for image in source.files)
    evidence += [one.reference for one in segmented.values()]
    return export.file(
        export.new_object(COMPREHENSIVE_3D_SR_CLASS, series=new_uid()),
        Modality="SR",
        SeriesNumber=export.series_number + 1,
        SeriesDescription=f"{SOFTWARE} {export.name} measurements",
        InstanceNumber=1,
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",
        PreliminaryFlag="PRELIMINARY",
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=study_items(series_by_study(evidence, "ReferencedSOPSequence")),
        **content.root(codes.MEASUREMENT_REPORT, tree, REPORT_TEMPLATE),
    )


def _groups(export: Export, segmented: Mapping[int, Segmented]) -> Iterator[bytes]:
    """One for the whole scan, one for each segment that was measured, and one for each frame's points and the rest."""
    by_frame = defaultdict(list)
    for name, found in export.result.measurements.items():
        by_frame[found.frame if len(export.source.images) > 1 else 0].append(name)
    yield _group(export.name, [*_algorithm(export), *_measurements(export, by_frame.pop(None, []))])
    points = _points(export)
    for view, frame in sorted({*points, *((export.main_view, frame) for frame in by_frame if frame is not None)}):
        names = by_frame[frame] if view == export.main_view else []
        for number, structure in enumerate(segmented[frame].structures if frame in segmented else (), start=1):
            if own := [name for name in names if name in structure.measurements]:
                yield _segment_group(export, frame, segmented[frame], number, own)
                names = [name for name in names if name not in own]
        if names or points[view, frame]:
            yield _frame_group(export, view, frame, names, points[view, frame])


def _segment_group(export: Export, frame: int, segmented: Segmented, number: int, names: list[str]) -> bytes:
    structure, images = segmented.structures[number - 1], export.header.references(export.source.of_frame(frame))
    children = [
        content.code(codes.FINDING_CATEGORY, structure.category),
        content.code(codes.FINDING, structure.code),
        *_measurements(export, names),
        content.image(codes.REFERENCED_SEGMENT, segmented.reference, segment=number),
        *(content.image(codes.SOURCE_FOR_SEGMENTATION, image) for image in images),
    ]
    return _group(f"{export.name} frame {frame} {structure.name}", children, VOLUME_GROUP_TEMPLATE)


def _frame_group(export: Export, view: str, frame: int, names: list[str], points: list[bytes]) -> bytes:
    # The middle slice is enough to show the phase.
    slices = export.sources[view].images[frame]
    middle = export.header.references(slices[len(slices) // 2])
    images = [content.image(codes.SOURCE_OF_MEASUREMENT, image) for image in middle]
    name = " ".join(filter(None, (export.name, view, f"frame {frame}")))
    return _group(name, [*_measurements(export, names), *images, *points])


def _group(name: str, children: list[bytes], template: int = PLAIN_GROUP_TEMPLATE) -> bytes:
    return content.container(codes.MEASUREMENT_GROUP, [*_tracking(name), *children], template)


def _tracking(name: str) -> list[bytes]:
    return [content.text(codes.TRACKING_IDENTIFIER, name, CONTEXT), content.uid(codes.TRACKING_UID, new_uid())]


def _algorithm(export: Export) -> list[bytes]:
    settings = {"method": export.result.method} | export.result.settings
    return [
        content.text(codes.ALGORITHM_NAME, f"{SOFTWARE} {export.name}", MODIFIER),
        content.text(codes.ALGORITHM_VERSION, __version__, MODIFIER),
        *(content.text(codes.ALGORITHM_PARAMETERS, f"{name}={value}", MODIFIER) for name, value in settings.items()),
    ]


def _measurements(export: Export, names: list[str]) -> Iterator[bytes]:
    for name in names:
        found, words = export.result.measurements[name], export.result.layout.names.get(name, name)
        concept = vocabulary.measurement_code(name, words, export.source.first.protocol.modality)
        site = content.code(codes.FINDING_SITE, vocabulary.site_code(name), MODIFIER)
        yield content.number(concept, plain(found.value), vocabulary.unit_code(found.unit), [*_tracking(name), site])


def _points(export: Export) -> defaultdict[tuple[str, int], list[bytes]]:
    """By view and frame. A point that lies in one view is named after it, and counts that view's frames."""
    items, space = defaultdict(list), export.header.frame_of_reference
    for name, track in export.result.points.items():
        view = next((view for view in export.sources if name.startswith(f"{view}_")), export.main_view)
        for frame, positions in enumerate(track):
            if positions.size and np.isfinite(positions).all():
                # A polygon must be flat and a saddle is not, so a ring is a line that ends where it began.
                path = np.vstack([positions, positions[:1]]) if is_ring(name) else positions
                items[view, frame].append(content.path(vocabulary.point_code(name), path, space))
    return items


def _remarks(result: AnalysisResult) -> bytes:
    doubt = private("warning", "Reason for doubt")
    remarks = [
        content.code(private("corrected", "Corrected by a reader"), codes.YES if result.corrected else codes.NO),
        *(content.text(doubt, f"{one.code}: {one.message}") for one in result.findings if one.level == "warning"),
        *(content.text(codes.COMMENT, note) for note in ("For research, not for clinical use.", *result.layout.notes)),
    ]
    return content.container(codes.QUALITATIVE_EVALUATIONS, remarks, continuous=False)
