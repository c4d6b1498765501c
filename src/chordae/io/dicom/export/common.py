"""What the segmentations and the report of one analysis share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.uid import MRImageStorage, generate_uid

from chordae.core.result import AnalysisResult
from chordae.core.version import __version__
from chordae.io.dicom.export.headers import Reference, RepairedHeader
from chordae.io.dicom.export.vocabulary import PRIVATE_SCHEME
from chordae.io.dicom.source import DicomSource

SOFTWARE = "chordae"


def new_uid() -> str:
    return str(generate_uid(prefix=None))


def data_set(**attributes: Any) -> Dataset:
    made = Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


def whole_files(references: Iterable[Reference]) -> list[Reference]:
    return list(dict.fromkeys(reference._replace(frame_number=None) for reference in references))


@dataclass(frozen=True, eq=False, repr=False)
class Export:
    name: str
    result: AnalysisResult
    sources: dict[str, DicomSource]
    """One without a name, or several by view."""
    header: RepairedHeader
    series_number: int
    """Of the segmentations; the report has the next."""

    @property
    def main_view(self) -> str:
        """The one whose frames the labels, the timing and the measurements count."""
        return max(self.sources, key=lambda view: len(self.sources[view].images))

    @property
    def source(self) -> DicomSource:
        return self.sources[self.main_view]

    @property
    def modality(self) -> str:
        return self.source.first.protocol.modality

    def frame_words(self, frame: int) -> str:
        timing, words = self.result.timing, f"Frame {frame}"
        if timing and timing.phases is not None:
            words += f", {100 * timing.phases[frame]:.0f} % of the beat"
        if timing and timing.times_ms is not None:
            words += f", {timing.times_ms[frame]:.0f} ms"
        return words

    def stand_in(self) -> Dataset:
        """A plain image with the repaired header, from which highdicom copies the patient and the study.

        highdicom takes as sources only standard images of one series and frame of reference, or one multi-frame file
        of one phase, and real studies are often neither. So it is given this, and the references are mended after.
        """
        optional = ("StudyDescription", "IssuerOfPatientID", "LossyImageCompression")
        attributes = {name: value for name, value in self.header.attributes.items() if value or name not in optional}
        attributes |= {"SOPClassUID": MRImageStorage, "SOPInstanceUID": new_uid(), "SeriesInstanceUID": new_uid()}
        return data_set(**attributes, SpecificCharacterSet="ISO_IR 192", Modality=self.modality)

    def new_instance(self) -> dict[str, Any]:
        """The arguments that every object's constructor takes."""
        scheme = hd.coding_schemes.CodingSchemeIdentificationItem(
            PRIVATE_SCHEME, name="Names in the results of chordae", responsible_organization="The chordae project"
        )
        return {
            "sop_instance_uid": new_uid(),
            "manufacturer": SOFTWARE,
            "manufacturer_model_name": SOFTWARE,
            "software_versions": __version__,
            "device_serial_number": "0",
            "coding_schemes": [scheme],
        }
