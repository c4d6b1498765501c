"""The segmentations' own frames and functional groups, against those that highdicom makes of the same labels."""

import io

import highdicom as hd
import numpy as np
import pydicom
import pytest

import chordae
from chordae.algorithms.regrid import labels_on
from chordae.core.anatomy import Anatomy
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.io.dicom.export.planes import pixel_data, segments
from chordae.io.dicom.export.vocabulary import HEART
from chordae.simulate.dicom import export, save
from tests.export.objects import exported, made_up, segmentations


@pytest.mark.parametrize("values", [(Label.LV,), (Label.LV, Label.LA, Label.AORTA)])
@pytest.mark.parametrize("row_step", [0.75, -0.75])
def test_frames_and_their_groups_are_as_highdicom_writes_them(values, row_step, tmp_path):
    # Planes of 17 × 19 bits end within a byte.
    grid = Grid.axial((16, 17, 19), np.array([-8.5, 3.25, 40]), np.array([1.5, row_step, 0.5]))
    random = np.random.default_rng(0)
    (images,) = export(Image.from_array(random.integers(-900, 900, (1, *grid.shape)), grid))
    scan = chordae.inspect(save(images, tmp_path)).series[0].image
    numbers = random.integers(0, len(values) + 1, grid.shape, np.uint8)
    numbers[[0, 7]], numbers[9:12][numbers[9:12] == 1] = 0, 0
    stored = numbers if np.allclose(scan.grid.affine, grid.affine) else numbers[::-1]
    labels = np.array([0, *values], np.uint8)[stored][None]
    files = exported(made_up("ct", scan, Anatomy(scan.grid, labels)))
    ours = pydicom.dcmread(io.BytesIO(files["ct-seg-00.dcm"]))

    for image in images:
        image.update(dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID", "StudyTime"), ""))
    identity = ours.SeriesInstanceUID, 1, ours.SOPInstanceUID, 1, "-", "-", "-", "-"
    segments, written = list(segmentations(files)[0].SegmentSequence), io.BytesIO()
    hd.seg.Segmentation(images, numbers, "BINARY", segments, *identity).save_as(written)
    theirs = pydicom.dcmread(io.BytesIO(written.getvalue()))

    for keyword in ("NumberOfFrames", "SegmentsOverlap"):
        assert ours[keyword] == theirs[keyword], keyword
    whole_bytes = -(-ours.NumberOfFrames * 17 * 19 // 8)
    assert ours.PixelData[:whole_bytes] == theirs.PixelData[:whole_bytes]
    assert list(ours.PerFrameFunctionalGroupsSequence) == list(theirs.PerFrameFunctionalGroupsSequence)


@pytest.mark.parametrize("spacing", [(0.55, 0.34, 0.34), (2.9, -0.7, 1.6)])
@pytest.mark.parametrize("columns", [40, 43])
def test_the_short_cut_for_parallel_grids_gives_the_nearest_label(spacing, columns):
    working = Grid.axial((12, 13, 14), np.zeros(3), 1.0)
    # It reaches past the labels at one side, and cuts through them at another.
    target = Grid.axial((20, 21, columns), np.array([-2.013, 7.013, -3.013]), np.array(spacing))
    labels = np.random.default_rng(0).choice(np.uint8([0, Label.LV, Label.AORTA]), working.shape)
    found, nearest = segments(HEART, labels, working, target), labels_on(target, labels, working)
    assert [segment.structure.labels for segment in found] == [(Label.LV,), (Label.AORTA,)]
    expected = []
    for segment in found:
        mask = nearest == segment.structure.labels[0]
        assert sorted(segment.slices) == np.flatnonzero(mask.any(axis=(1, 2))).tolist()
        expected.append(mask[segment.slices])
    assert b"".join(pixel_data(found, columns)) == np.packbits(np.concatenate(expected), bitorder="little").tobytes()
