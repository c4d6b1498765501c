"""What each series is taken for."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import FileMetaDataset, uid

from chordae.io import read_study
from chordae.io.dicom.frames import QLAB_SOP_CLASS
from chordae.simulate.dicom import export, save
from tests.io import scans
from tests.io.scans import LONG_AXIS, flat, indexed, item, new_series, plane_grid, tagged, textured, turned

INVERSION = {"ScanningSequence": ["GR", "IR"], "InversionTime": 280, "TriggerTime": 600}
ECHO = np.random.default_rng(0).integers(0, 256, (3, 6, 10, 12), np.uint8)


def kinds(path):
    return [(series.kind, series.recognition.view) for series in read_study(path).series]


@pytest.mark.parametrize("short_axis", [True, False])
@pytest.mark.parametrize(("tilt", "twist"), [(0, 0), (20, 15), (-20, -20)])
def test_views_come_from_geometry_whatever_their_descriptions(short_axis, tilt, twist, tmp_path):
    axis = turned(LONG_AXIS, [0.7, 0.7, 0], tilt)
    sideways = np.cross([0, 0, 1], axis) / np.linalg.norm(np.cross([0, 0, 1], axis))
    two, three, four = (turned(sideways, axis, twist + degrees) for degrees in (0, 60, -60))
    centre = np.array([20, -10, 30])
    grids = [plane_grid(normal, 1) for normal in (two, three, four)]
    grids += [plane_grid(two, 1, centre - 45 * two), plane_grid(two + axis, 1)]
    grids += [plane_grid(axis, 5)] if short_axis else []
    for number, grid in enumerate(grids, start=1):
        save(flat(tagged(export(textured(grid, 4, "MR"), number), SeriesDescription="4CH")), tmp_path)
    views = [("long-axis cine", view) for view in ("2ch", "3ch", "4ch")]
    assert kinds(tmp_path) == [*views, ("other", None), ("other", None)] + [("short-axis cine", None)] * short_axis


def test_a_stack_at_an_unusual_angle_needs_long_axis_views_to_vouch_for_it(tmp_path):
    axis = np.array([0.7, 0.7, 0])
    (stack,) = read_study(save(flat(export(textured(plane_grid(axis, 6), 3, "MR"))), tmp_path)).series
    assert (stack.kind, stack.recognition.stands_in_for) == ("other", "short-axis cine")
    for number, degrees in ((2, 0), (3, 60)):
        save(flat(export(textured(plane_grid(turned([1, -1, 0], axis, degrees), 1), 3, "MR"), number)), tmp_path)
    assert [kind for kind, _ in kinds(tmp_path)] == ["short-axis cine", "long-axis cine", "long-axis cine"]


def test_an_axial_stack_beside_the_short_axis_is_not_taken_for_it(tmp_path):
    save(flat(export(textured(plane_grid([0, 0, 1], 6), 3, "MR"), 1)) + flat(export(scans.cine(3, 5), 2)), tmp_path)
    assert [kind for kind, _ in kinds(tmp_path)] == ["other", "short-axis cine"]


@pytest.mark.parametrize("series", [5, 6])
@pytest.mark.parametrize(
    "mark",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "CR_IR", "CR", "IR"]},
        {"ComplexImageComponent": "REAL"},
    ],
)
def test_magnitude_and_phase_sensitive_images_are_kept_apart(series, mark, tmp_path):
    scan = scans.cine(1)
    negative = replace(scan, read=lambda frame: -scan.read(frame))
    both = tagged(export(scan, 5), **INVERSION) + tagged(export(negative, series), **INVERSION, **mark)
    found = {series.recognition.view: series for series in read_study(save(flat(both), tmp_path)).series}
    assert {series.kind for series in found.values()} == {"late enhancement"}
    scans.assert_same(found["magnitude"].image, scan)
    scans.assert_same(found["phase-sensitive"].image, negative)


def test_ge_marks_phase_sensitive_images_in_a_private_attribute(tmp_path):
    for kind in (0, 2):
        images = flat(
            tagged(export(scans.cine(1)), **INVERSION, Manufacturer="GE MEDICAL SYSTEMS", InstanceNumber=kind)
        )
        for data in images:
            data.private_block(0x43, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", kind)
        save(images, tmp_path)
    assert kinds(tmp_path) == [("late enhancement", "magnitude"), ("late enhancement", "phase-sensitive")]


@pytest.mark.parametrize(
    ("frames", "slices", "mark"),
    [
        (8, 1, {"ScanningSequence": ["GR", "IR"]}),
        (8, 3, INVERSION),
        (1, 6, INVERSION | {"ImageType": ["DERIVED", "PRIMARY", "T1 MAP", "MOCO"]}),
        (1, 6, INVERSION | {"InversionTime": 500}),
        (1, 6, INVERSION | {"ContrastBolusStartTime": "095800", "AcquisitionTime": "100000"}),
        (1, 6, INVERSION | {"SeriesDescription": "EGE_sax"}),
        (1, 6, INVERSION | {"ScanningSequence": ["SE", "IR"]}),
        (1, 6, {}),
    ],
    ids=["scout", "mapping", "map", "early by inversion", "early by delay", "early by name", "dark blood", "still"],
)
def test_what_lies_beside_late_enhancement_is_never_taken_for_it(frames, slices, mark, tmp_path):
    other = tagged(export(scans.cine(frames, slices), 1), **mark)
    late = tagged(export(scans.cine(1), 2), **INVERSION, AcquisitionTime="101200")
    study = read_study(save(flat(other + late), tmp_path))
    assert [(series.kind, series.numbers) for series in study.series] == [("other", (1,)), ("late enhancement", (2,))]
    assert scans.codes(study.series[1].image) == []


def test_late_enhancement_with_one_series_per_slice(tmp_path):
    (images,) = tagged(export(scans.cine(1)), **INVERSION)
    for index, data in enumerate(images):
        new_series([data], index + 1, InversionTime=260 + 10 * index, SeriesDescription=f"de_{index}")
    scans.assert_same(scans.only_scan(save(images, tmp_path)), scans.cine(1))


@pytest.mark.parametrize("mark", [{"SequenceName": "*fl2d1_v150in"}, {"Tagging": "GRID"}, {}])
def test_flow_tagging_and_perfusion_are_not_cine(mark, tmp_path):
    files = tagged(export(scans.cine(4 if mark else 24, 3)), **mark)
    for frame, _, data in indexed(files) if not mark else ():
        data.TriggerTime, data.AcquisitionTime = 200, f"1000{frame:02}"
    assert kinds(save(flat(files), tmp_path)) == [("other", None)]


def test_ungated_ct_may_stand_in_for_gated(tmp_path):
    (images,) = export(scans.ct(1))
    for data in images:
        del data.HeartRate, data.NominalPercentageOfCardiacPhase
    (series,) = read_study(save(images, tmp_path)).series
    assert (series.kind, series.recognition.stands_in_for) == ("other", "gated CT")


def echo_file(path, **attributes):
    data = item(
        Modality="US", Rows=10, Columns=12, BitsAllocated=8, BitsStored=8, PixelData=ECHO.tobytes(), **attributes
    )
    data.file_meta, data.preamble = FileMetaDataset(), bytes(128)
    data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    data.save_as(path)
    return data


def test_philips_qlab_export_without_uids(tmp_path):
    spacing = {"PhysicalDeltaX": 0.05, "PhysicalDeltaY": 0.06}
    data = echo_file(tmp_path / "clip", SOPClassUID=QLAB_SOP_CLASS, NumberOfFrames=3, FrameTime=40, **spacing)
    block = data.private_block(0x3001, "Philips3D", create=True)
    block.add_new(0x01, "UL", 6)
    block.add_new(0x03, "FD", 0.07)
    data.save_as(tmp_path / "clip")
    (series,) = read_study(tmp_path / "clip").series
    assert np.array_equal(scans.voxels(series.image), ECHO)
    assert series.image.grid.spacing == pytest.approx([0.7, 0.6, 0.5])
    assert series.image.timing.times_ms.tolist() == [0, 40, 80]
    assert (series.kind, series.image.orientation_known) == ("3D echo", False)


def test_enhanced_us_volume_keeps_tissue_apart_from_flow(tmp_path):
    planes = [(time, z, kind) for z in range(6) for kind in ("FLOW_VELOCITY", "TISSUE_INTENSITY") for time in (2, 0, 1)]
    groups = [
        item(
            PlanePositionVolumeSequence=[item(ImagePositionVolume=[0.0, 0.0, 0.7 * z])],
            TemporalPositionSequence=[item(TemporalPositionTimeOffset=0.04 * time)],
            ImageDataTypeSequence=[item(DataType=kind)],
        )
        for time, z, kind in planes
    ]
    shared = item(
        PlaneOrientationVolumeSequence=[item(ImageOrientationVolume=[1.0, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.6, 0.5])],
    )
    data = echo_file(tmp_path / "clip", SOPClassUID=uid.EnhancedUSVolumeStorage, NumberOfFrames=len(planes))
    data.SharedFunctionalGroupsSequence, data.PerFrameFunctionalGroupsSequence = [shared], groups
    data.PixelData = b"".join((ECHO[time, z] * ("TISSUE" in kind)).tobytes() for time, z, kind in planes)
    data.save_as(tmp_path / "clip")
    image = scans.only_scan(tmp_path)
    assert np.array_equal(scans.voxels(image), ECHO)
    assert image.grid.spacing == pytest.approx([0.7, 0.6, 0.5])
    assert image.timing.times_ms == pytest.approx([0, 40, 80])


@pytest.mark.parametrize(("maker", "tool"), [("Philips Medical Systems", "QLAB"), ("GE Vingmed Ultrasound", "EchoPAC")])
def test_closed_echo_formats_say_how_to_export(maker, tool, tmp_path):
    echo_file(
        tmp_path / "clip", SOPClassUID=uid.UltrasoundMultiFrameImageStorage, NumberOfFrames=18, Manufacturer=maker
    )
    (series,) = read_study(tmp_path).series
    assert series.kind == "other"
    assert tool in series.recognition.reason


def test_real_siemens_study(shared_data):
    series = read_study(shared_data / "cine/siemens-study.zip").series
    assert [(one.kind, one.recognition.view, one.shape[:2]) for one in series] == [
        ("short-axis cine", None, (25, 6)),
        *(("long-axis cine", view, (25, 1)) for view in ("4ch", "3ch", "2ch")),
        *[("other", None, (25, 1))] * 2,
    ]


@pytest.mark.parametrize(("name", "slices", "step"), [("1", 12, 10), ("4", 10, 8)])
def test_real_ge_studies(name, slices, step, shared_data):
    image = scans.only_scan(shared_data / f"cine/ge-SC-HF-I-{name}.zip")
    assert (image.frame_count, image.grid.shape[0], scans.codes(image)) == (20, slices, ["uids-differ"])
    assert image.grid.spacing[0] == pytest.approx(step, abs=0.01)
