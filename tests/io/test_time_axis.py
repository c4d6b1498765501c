"""Finding the phases of a DICOM study."""

from dataclasses import replace

import numpy as np
import pytest

from chordae.core.errors import Refusal
from chordae.core.image import Timing
from chordae.io import read_study
from chordae.simulate.dicom import export, save
from tests.io import scans
from tests.io.encodings import enhanced
from tests.io.scans import assert_same, codes, flat, indexed, new_series, only_scan

CT, CINE = scans.ct(), scans.cine()


def without_percent(scan=CT):
    """Instance numbers run against time, so that only the attribute under test gives the right order."""
    files = export(scan)
    for data in flat(files):
        del data.NominalPercentageOfCardiacPhase
        data.InstanceNumber = 1000 - data.InstanceNumber
    return files


def at_phases(*percents, slices=14):
    return replace(scans.ct(len(percents), slices), timing=Timing("whole", np.array(percents) / 100, beat_ms=800))


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("NominalPercentageOfCardiacPhase", lambda frame: 20.0 * frame),
        ("ScanOptions", lambda frame: ["XOP", f"TP{20 * frame}PC0967", "OSCRATEAVG075BPM"]),
        ("TriggerTime", lambda frame: 160 * frame),
    ],
)
def test_phase_from_a_cardiac_attribute(keyword, value, tmp_path):
    files = without_percent()
    for frame, _, data in indexed(files):
        setattr(data, keyword, value(frame))
    image = only_scan(save(flat(files), tmp_path))
    assert_same(image, CT)
    assert image.timing.times_ms == pytest.approx(CT.timing.times_ms)
    assert image.timing.phases == pytest.approx(CT.timing.phases)
    assert (image.timing.coverage, codes(image)) == ("whole", [])


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("TemporalPositionIdentifier", lambda frame, index: frame + 1),
        ("ContentTime", lambda frame, index: f"1059{8 + frame:02}.{index:03}"),
        ("InstanceNumber", lambda frame, index: 5 * index + frame),
    ],
)
def test_phase_from_a_counter_gives_no_rates_and_a_finding(keyword, value, tmp_path):
    files = without_percent()
    for frame, index, data in indexed(files):
        setattr(data, keyword, value(frame, index))
    image = only_scan(save(flat(files), tmp_path))
    assert_same(image, CT)
    assert (image.timing.coverage, image.timing.times_ms, codes(image)) == ("whole", None, ["coverage-unverified"])


@pytest.mark.parametrize("description", ["CorCTA 0.75 B26f {} %", "Cardiac {}.0%", "Func 0.6 Bv36 3 - {}%"])
def test_one_series_per_phase_with_the_percentage_in_the_description(description, tmp_path):
    files = without_percent()
    for frame, row in enumerate(files):
        new_series(row, 20 - frame, SeriesDescription=description.format(20 * frame))
    image = only_scan(save(flat(files), tmp_path))
    assert_same(image, CT)
    assert image.timing.phases == pytest.approx(CT.timing.phases)


def test_cine_with_one_series_per_phase(tmp_path):
    files = [new_series(row, frame + 1) for frame, row in enumerate(export(CINE))]
    assert_same(only_scan(save(flat(files), tmp_path)), CINE)


def test_a_range_in_the_description_is_not_a_phase(tmp_path):
    files = scans.tagged(without_percent(scans.ct(1)), SeriesDescription="Cardiac 0-95%")
    assert only_scan(save(flat(files), tmp_path)).timing.phases is None


def test_two_reconstructions_with_a_series_per_phase_stay_apart(tmp_path):
    for first, name in ((10, "soft"), (20, "sharp")):
        for frame, row in enumerate(export(CT)):
            save(new_series(row, first + frame, SeriesDescription=f"{name} {20 * frame}%"), tmp_path)
    assert [series.numbers for series in read_study(tmp_path).series] == [(10, 11, 12, 13, 14), (20, 21, 22, 23, 24)]


def test_passes_a_minute_apart_are_not_phases(tmp_path):
    files = without_percent(scans.ct(2))
    for frame, _, data in indexed(files):
        data.AcquisitionTime = f"10{frame:02}00"
    assert [series.shape[0] for series in read_study(save(flat(files), tmp_path)).series] == [1, 1]


def test_one_series_per_slice_with_its_own_heart_rate(tmp_path):
    files = export(CINE)
    for index, beat in enumerate([700, 950, 800, 640, 800, 1010]):
        for frame, data in enumerate(new_series([row[index] for row in files], index + 1, NominalInterval=beat)):
            data.update(
                {"TriggerTime": frame * beat / 8, "InstanceNumber": 8 - frame, "SeriesDescription": f"b{index}"}
            )
    image = only_scan(save(flat(files), tmp_path))
    assert_same(image, CINE)
    assert image.timing.times_ms == pytest.approx(CINE.timing.times_ms)
    assert codes(image) == []


@pytest.mark.parametrize(
    "trigger", [lambda frame: 0, lambda frame: 90_000 - 811 * frame, lambda frame: -811 * frame + 6000]
)
def test_useless_trigger_times_give_way_to_another_attribute(trigger, tmp_path):
    files = export(CINE)
    for frame, _, data in indexed(files):
        data.NominalCardiacTriggerDelayTime, data.TriggerTime = float(data.TriggerTime), trigger(frame)
        data.InstanceNumber = 1000 - data.InstanceNumber
    image = only_scan(save(flat(files), tmp_path))
    assert_same(image, CINE)
    assert image.timing.times_ms == pytest.approx(CINE.timing.times_ms)


def test_study_and_series_times_that_change_within_a_series(tmp_path):
    files = export(CINE)
    for frame, index, data in indexed(files):
        data.StudyTime, data.SeriesTime = f"09{index:02}{frame:02}", f"10{frame:02}{index:02}"
    assert_same(only_scan(save(flat(files), tmp_path)), CINE)


@pytest.mark.parametrize(
    ("percents", "coverage"),
    [
        ((30, 40, 50, 60, 70, 80), "partial"),
        ((0, 10, 20, 30, 40), "partial"),
        ((40, 75), "partial"),
        ((0, 40), "extremes"),
        ((75,), "single"),
        ((5, 25, 45, 65, 85), "whole"),
        ((0, 15, 30, 35, 40, 55, 80), "whole"),
    ],
)
def test_coverage_follows_from_the_phases(percents, coverage, tmp_path):
    image = only_scan(save(flat(export(at_phases(*percents))), tmp_path))
    assert (image.timing.coverage, image.frame_count) == (coverage, len(percents))


def test_trigger_times_that_start_late_are_partial_even_without_a_heart_rate(tmp_path):
    files = without_percent()
    for frame, _, data in indexed(files):
        del data.HeartRate
        data.TriggerTime = 300 + 100 * frame
    assert only_scan(save(flat(files), tmp_path)).timing.coverage == "partial"


@pytest.mark.parametrize("scan", [scans.ct(8), CINE], ids=["CT", "MR"])
@pytest.mark.parametrize("cut", [4, 6])
def test_a_beat_split_over_two_series_is_joined(scan, cut, tmp_path):
    files = export(scan)
    image = only_scan(save(new_series(flat(files[:cut]), 3) + new_series(flat(files[cut:]), 2), tmp_path))
    assert_same(image, scan)
    assert (image.timing.coverage, codes(image)) == ("whole", [])


@pytest.mark.parametrize(
    ("second", "slices", "differences", "frame_counts"),
    [
        pytest.param((50, 60, 70), 14, {}, [6], id="the rest"),
        pytest.param((25, 35, 45), 14, {}, [3, 3], id="interleaved"),
        pytest.param((70, 75, 80), 14, {}, [3, 3], id="another window"),
        pytest.param((50, 60, 70), 18, {}, [3, 3], id="longer"),
        pytest.param((50, 60, 70), 14, {"AcquisitionTime": "100100"}, [3, 3], id="later"),
        pytest.param((50, 60, 70), 14, {"AcquisitionTime": None, "AcquisitionNumber": 7}, [3, 3], id="numbered"),
        pytest.param((50, 60, 70), 14, {"AcquisitionTime": None, "NominalInterval": 630}, [3, 3], id="faster"),
    ],
)
def test_only_successive_parts_of_one_scan_are_joined(second, slices, differences, frame_counts, tmp_path):
    scan = {"AcquisitionTime": "100000", "AcquisitionNumber": 1, "NominalInterval": 800}
    save(flat(scans.tagged(export(at_phases(20, 30, 40), 1), **scan)), tmp_path)
    save(flat(scans.tagged(export(at_phases(*second, slices=slices), 2), **scan | differences)), tmp_path)
    assert [series.image.frame_count for series in read_study(tmp_path).series] == frame_counts


@pytest.mark.parametrize(
    ("rate", "declared", "coverage", "beat_ms", "code"),
    [
        # A scan that stops after systole counts its images just so.
        (50, 8, "partial", 1200, "beat-from-heart-rate"),
        (50, None, "partial", 1200, "beat-from-heart-rate"),
        (110, None, "whole", 800, "heart-rate-differs"),
        (150, None, "whole", None, "coverage-unverified"),
    ],
)
def test_a_wrong_heart_rate_is_never_passed_over(rate, declared, coverage, beat_ms, code, tmp_path):
    files = scans.tagged(export(CINE), NominalInterval=None, HeartRate=rate, CardiacNumberOfImages=declared)
    image = only_scan(save(flat(files), tmp_path))
    assert (image.timing.coverage, image.timing.beat_ms, codes(image)) == (coverage, beat_ms, [code])


def test_a_whole_beat_whose_times_start_late_keeps_its_length(tmp_path):
    files = export(CINE)
    for frame, _, data in indexed(files):
        data.TriggerTime = 130 + 100 * frame
    image = only_scan(save(flat(files), tmp_path))
    assert (image.timing.coverage, image.timing.beat_ms, codes(image)) == ("whole", 800, [])


def test_late_phases_that_overrun_the_stated_beat_are_no_whole_beat(tmp_path):
    files = without_percent()
    for frame, _, data in indexed(files):
        data.TriggerTime = 420 + 100 * frame
    assert only_scan(save(flat(files), tmp_path)).timing.coverage == "partial"


@pytest.mark.parametrize(("delays", "beat_ms"), [((0, 240, 480, 720, 960), 1200), ((300,) * 5, 800)])
def test_delays_beside_percentages_overrule_the_heart_rate_only_if_they_agree(delays, beat_ms, tmp_path):
    files = export(CT)
    for frame, _, data in indexed(files):
        data.TriggerTime = delays[frame]
    image = only_scan(save(flat(files), tmp_path))
    assert (image.timing.beat_ms, codes(image)) == (beat_ms, ["heart-rate-differs"] * (beat_ms != 800))


def test_the_phase_at_100_percent_is_not_a_second_end_diastole(tmp_path):
    image = only_scan(save(flat(export(at_phases(0, 25, 50, 75, 100))), tmp_path))
    assert (image.frame_count, codes(image)) == (4, ["phase-repeated"])


def test_phases_that_come_twice_in_one_series_are_refused(tmp_path):
    with pytest.raises(Refusal, match="nothing tells their order"):
        only_scan(save(flat(export(at_phases(0, 30, 60, 0, 30, 60))), tmp_path))


@pytest.mark.parametrize("scan", [CT, CINE], ids=["CT", "MR"])
@pytest.mark.parametrize("files", ["one", "per slice", "per image"])
def test_enhanced_multi_frame(scan, files, tmp_path):
    images = export(scan)
    for frame, _, data in indexed(images):
        data.pop("NominalPercentageOfCardiacPhase", None)
        data.TriggerTime = scan.timing.times_ms[frame]
    images = images[::-1]
    groups = {"one": [flat(images)], "per slice": zip(*images, strict=True), "per image": zip(flat(images))}[files]
    image = only_scan(save([enhanced(group, undefined_lengths=files == "per slice") for group in groups], tmp_path))
    assert_same(image, scan)
    assert image.timing.times_ms == pytest.approx(scan.timing.times_ms)
