"""What the segmentations and the report of one analysis share."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import uuid4

from chordae.core.result import AnalysisResult
from chordae.core.version import __version__
from chordae.io.dicom.export.encoding import item, item_in_parts
from chordae.io.dicom.export.headers import Reference, RepairedHeader
from chordae.io.dicom.export.vocabulary import PRIVATE_SCHEME
from chordae.io.dicom.source import DicomSource

SOFTWARE = "chordae"
SOFTWARE_UID = "2.25.27175633695924191413308840667569279663"
"""Names chordae as the writer of a file and as the observer of a report."""
PREAMBLE = bytes(128) + b"DICM"
EXPLICIT_LITTLE_ENDIAN = "1.2.840.10008.1.2.1"
UTF_8 = "ISO_IR 192"


def new_uid() -> str:
    return f"2.25.{uuid4().int}"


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

    def new_object(self, sop_class: str, series: str) -> Reference:
        return Reference(self.header.study, series, sop_class, new_uid())

    def file(self, identity: Reference, **attributes: Any) -> bytes:
        """The object with these attributes, and with those of the patient, the study and the software."""
        about_file = item(
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=identity.sop_class,
            MediaStorageSOPInstanceUID=identity.instance,
            TransferSyntaxUID=EXPLICIT_LITTLE_ENDIAN,
            ImplementationClassUID=SOFTWARE_UID,
        )
        date, time = datetime.now().strftime("%Y%m%d %H%M%S").split()
        content = item_in_parts(
            **self.header.patient_and_study,
            SpecificCharacterSet=UTF_8,
            StudyInstanceUID=identity.study,
            SeriesInstanceUID=identity.series,
            SOPClassUID=identity.sop_class,
            SOPInstanceUID=identity.instance,
            InstanceCreationDate=date,
            InstanceCreationTime=time,
            ContentDate=date,
            ContentTime=time,
            Manufacturer=SOFTWARE,
            ManufacturerModelName=SOFTWARE,
            SoftwareVersions=__version__,
            DeviceSerialNumber="0",
            CodingSchemeIdentificationSequence=item(
                CodingSchemeDesignator=PRIVATE_SCHEME,
                CodingSchemeName="Names in the results of chordae",
                CodingSchemeResponsibleOrganization="The chordae project",
            ),
            **attributes,
        )
        return b"".join((PREAMBLE, item(FileMetaInformationGroupLength=len(about_file)), about_file, *content))
