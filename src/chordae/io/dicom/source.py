"""Which DICOM images a scan was made from."""

from dataclasses import dataclass
from functools import cached_property

from chordae.core.grid import Grid
from chordae.io.dicom import tags as t
from chordae.io.dicom.frames import Frame
from chordae.io.dicom.header import read_header
from chordae.io.dicom.lattice import Blend
from chordae.io.sources import damaged

COPIED = {
    "StudyDate": t.STUDY_DATE,
    "StudyTime": 0x0008_0030,
    "AccessionNumber": 0x0008_0050,
    "ReferringPhysicianName": 0x0008_0090,
    "StudyDescription": 0x0008_1030,
    "PatientName": t.PATIENT_NAME,
    "PatientID": t.PATIENT_ID,
    "IssuerOfPatientID": 0x0010_0021,
    "PatientBirthDate": t.BIRTH_DATE,
    "PatientSex": 0x0010_0040,
    "StudyID": 0x0020_0010,
    "VolumeFrameOfReferenceUID": 0x0020_9312,
    "LossyImageCompression": 0x0028_2110,
}
"""What an export takes from its source's header. Listing a study reads few of these."""


@dataclass(frozen=True, eq=False, repr=False)
class DicomSource:
    grid: Grid
    """As the files store it, whatever order an analysis puts the axes in."""
    images: list[list[Blend]]
    """By frame, then by slice."""
    shifted: frozenset[Frame]
    """The images that were moved within their plane."""

    @property
    def first(self) -> Frame:
        return next(iter(self.images[0][0]))

    def of_frame(self, frame: int) -> list[Frame]:
        return list(dict.fromkeys(image for blend in self.images[frame] for image in blend))

    @cached_property
    def files(self) -> list[Frame]:
        """One image of each file."""
        return list({image.pixels: image for row in self.images for blend in row for image in blend}.values())

    @cached_property
    def copied(self) -> dict[str, str]:
        """The text of the `COPIED` attributes in the first file, which is read again for them."""
        file = self.first.pixels.header.source
        header = read_header(file, t.READ.union(COPIED.values()))
        if header is None or header.fault:
            raise damaged(file.quoted, "it changed while it was being measured")
        character_set = t.code(header.tags, t.CHARACTER_SET)
        return {name: t.decoded(header.tags.get(tag, b""), character_set).strip("\0 ") for name, tag in COPIED.items()}
