"""The segmentations and the report of one analysis, as files."""

from collections.abc import Iterator

from chordae.core.progress import track
from chordae.io.dicom.export.common import Export, new_uid
from chordae.io.dicom.export.planes import segments
from chordae.io.dicom.export.report import Segmented, report
from chordae.io.dicom.export.segmentation import SEGMENTATION_CLASS, segmentation
from chordae.io.dicom.export.vocabulary import structures


def objects(export: Export) -> Iterator[tuple[str, bytes]]:
    segmented, series = {}, new_uid()
    if (anatomy := export.result.anatomy) and anatomy.labels.size:
        for frame, labels in enumerate(track("Writing DICOM", anatomy.labels, len(anatomy.labels))):
            if found := segments(structures(export.name), labels, anatomy.grid, export.source.grid):
                identity = export.new_object(SEGMENTATION_CLASS, series)
                segmented[frame] = Segmented(identity, [segment.structure for segment in found])
                yield f"dicom/{export.name}-seg-{frame:02}.dcm", segmentation(export, identity, frame, found)
    yield f"dicom/{export.name}-report.dcm", report(export, segmented)
