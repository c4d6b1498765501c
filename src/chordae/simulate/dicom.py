"""A scan as the plain DICOM that a scanner would export, for tests and benchmarks to vary."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from chordae.core.image import Image

Export = list[list[Dataset]]
"""One data set for each image, by frame and then by slice."""

BEAT_MS = 1000.0


def export(image: Image, series_number: int = 1) -> Export:
    """CT with its phase in percent, or for MR a cine with trigger times, of one simulated patient and visit."""
    is_mr = image.modality == "MR"
    count, spacing = image.frame_count, image.grid.spacing
    phases = np.arange(count) / count if image.timing.phases is None else image.timing.phases
    beat = image.timing.beat_ms or BEAT_MS
    directions = image.grid.affine[:3, :3].T / spacing[:, None]
    shared = {
        "SOPClassUID": uid.MRImageStorage if is_mr else uid.CTImageStorage,
        "Modality": "MR" if is_mr else "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "M" if is_mr else "AXIAL"],
        "PatientName": "Simulated^Phantom",
        "PatientID": "SIM0001",
        "PatientBirthDate": "19700203",
        "StudyDate": "20240101",
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=["study"]),
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=["frame of reference"]),
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[f"series {series_number}"]),
        "SeriesNumber": series_number,
        "ImageOrientationPatient": np.concatenate([directions[2], directions[1]]).round(7).tolist(),
        "PixelSpacing": spacing[1:].round(7).tolist(),
        "SliceThickness": round(float(spacing[0]), 4),
        **(
            {"ScanningSequence": "GR", "NominalInterval": round(beat)} if is_mr else {"HeartRate": round(60_000 / beat)}
        ),
    }
    frames: Export = []
    for frame, phase in enumerate(phases.tolist()):
        frames.append([])
        for index, pixels in enumerate(np.rint(image.read(frame)).astype(np.int16)):
            data = Dataset()
            data.file_meta = FileMetaDataset()
            data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            for keyword, value in shared.items():
                setattr(data, keyword, value)
            data.InstanceNumber = frame * image.grid.shape[0] + index + 1
            data.SOPInstanceUID = uid.generate_uid(entropy_srcs=[f"{series_number} {frame} {index}"])
            data.ImagePositionPatient = image.grid.to_world(np.array([index, 0, 0])).round(5).tolist()
            if is_mr:
                data.TriggerTime = round(phase * beat, 3)
            else:
                data.NominalPercentageOfCardiacPhase = 100 * phase
            data.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
            frames[-1].append(data)
    return frames


def save(datasets: Iterable[Dataset], folder: Path) -> Path:
    """Write the data sets into `folder`, numbered on from the files that it holds."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(datasets, start=len(list(folder.iterdir())) + 1):
        data.save_as(folder / f"IM{number:05}", enforce_file_format=True)
    return folder
