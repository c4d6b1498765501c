"""Other ways in which DICOM stores the same images."""

import copy

import imagecodecs
import numpy as np
from pydicom import encaps, uid

from tests.io.scans import item

ENCODERS = {
    uid.JPEGLosslessSV1: lambda image: imagecodecs.jpeg8_encode(image, lossless=True, predictor=1, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda image: imagecodecs.jpeg2k_encode(image, codecformat="j2k", reversible=True),
}
PER_FRAME = {
    "PlanePositionSequence": {"ImagePositionPatient": "ImagePositionPatient"},
    "CardiacSynchronizationSequence": {
        "TriggerTime": "NominalCardiacTriggerDelayTime",
        "NominalInterval": "RRIntervalTimeNominal",
        "NominalPercentageOfCardiacPhase": "NominalPercentageOfCardiacPhase",
    },
}
SHARED = {
    "PlaneOrientationSequence": {"ImageOrientationPatient": "ImageOrientationPatient"},
    "PixelMeasuresSequence": {"PixelSpacing": "PixelSpacing", "SliceThickness": "SliceThickness"},
}


def encode(data, syntax, fragments=1):
    images = data.pixel_array.reshape(-1, data.Rows, data.Columns)
    if syntax == uid.RLELossless:
        data.compress(syntax, generate_instance_uid=False)
    elif syntax in ENCODERS:
        # Only JPEG 2000 knows signed samples; the others carry their bits.
        images = images if syntax == uid.JPEG2000Lossless else images.view(np.uint16)
        data.PixelData = encaps.encapsulate([bytes(ENCODERS[syntax](image)) for image in images], fragments, False)
        data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
    elif syntax == uid.ExplicitVRBigEndian:
        data.PixelData = images.byteswap().tobytes()
    data.file_meta.TransferSyntaxUID = syntax
    return data


def enhanced(datasets, undefined_lengths=False):
    """One enhanced multi-frame file that holds the given images."""

    def groups(data, macros):
        made = item()
        for sequence, names in macros.items():
            setattr(made, sequence, [item(**{new: data[old].value for old, new in names.items() if old in data})])
            made[sequence].is_undefined_length = undefined_lengths
            made[sequence][0].is_undefined_length_sequence_item = undefined_lengths
        made.is_undefined_length_sequence_item = undefined_lengths
        return made

    whole = copy.deepcopy(datasets[0])
    whole.SOPClassUID = uid.EnhancedMRImageStorage if whole.Modality == "MR" else uid.EnhancedCTImageStorage
    whole.SharedFunctionalGroupsSequence = [groups(whole, SHARED)]
    whole.PerFrameFunctionalGroupsSequence = [groups(data, PER_FRAME) for data in datasets]
    whole["PerFrameFunctionalGroupsSequence"].is_undefined_length = undefined_lengths
    for names in (PER_FRAME | SHARED).values():
        for keyword in names:
            whole.pop(keyword, None)
    whole.NumberOfFrames, whole.PixelData = len(datasets), b"".join(data.PixelData for data in datasets)
    return whole
