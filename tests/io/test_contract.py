"""What every reader promises."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from chordae.core.errors import Refusal
from chordae.io import read_study
from chordae.simulate.dicom import export, save
from tests.io import scans
from tests.io.encodings import enhanced

SCAN = scans.ct()


def zipped(folder, multi_frame=False):
    images = scans.flat(export(SCAN))
    files = save([enhanced(images)] if multi_frame else images, folder / "files")
    archive = shutil.make_archive(str(folder / "study"), "zip", files)
    shutil.rmtree(files)
    return Path(archive)


def by_itk(path):
    frames = [sitk.GetImageFromArray(frame) for frame in scans.voxels(SCAN)]
    for frame in frames:
        frame.SetSpacing(SCAN.grid.spacing[::-1])
        frame.SetOrigin(SCAN.grid.affine[:3, 3])
    sitk.WriteImage(sitk.JoinSeries(frames, 0, 0.16), path)
    return path


WRITERS = {
    "DICOM folder": lambda folder: save(scans.flat(export(SCAN)), folder),
    "DICOM zip": zipped,
    "DICOM file": lambda folder: save([enhanced(scans.flat(export(SCAN)))], folder) / "IM00001",
    "DICOM file in a zip": lambda folder: zipped(folder, multi_frame=True),
    "NIfTI": lambda folder: scans.write_nifti(SCAN, folder / "a.nii"),
    "NIfTI gzip": lambda folder: scans.write_nifti(SCAN, folder / "a.nii.gz"),
    "NIfTI-2": lambda folder: scans.write_nifti(SCAN, folder / "A.NII.GZ", kind=nibabel.Nifti2Image),
    "NIfTI by ITK": lambda folder: by_itk(folder / "a.nii.gz"),
    "NRRD raw": lambda folder: scans.write_nrrd(SCAN, folder / "a.nrrd", encoding="raw"),
    "NRRD gzip": lambda folder: scans.write_nrrd(SCAN, folder / "a.nrrd"),
    "NRRD list first": lambda folder: scans.write_nrrd(SCAN, folder / "a.seq.nrrd", list_first=True),
    "NRRD list first, raw": lambda folder: scans.write_nrrd(SCAN, folder / "a.nrrd", list_first=True, encoding="raw"),
    "NRRD detached": lambda folder: scans.write_nrrd(SCAN, folder / "a.nhdr"),
    "NRRD by ITK": lambda folder: by_itk(folder / "a.nrrd"),
}


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("form", WRITERS)
def test_reader_gives_the_scan_in_any_order_from_any_thread_and_changes_no_input(form, tmp_path):
    path = WRITERS[form](tmp_path)
    before = digests(tmp_path)
    (series,) = read_study(path).series
    image = series.image

    order = [3, 0, 4, 4, 1, 2, 0, 3] * 3
    with ThreadPoolExecutor(4) as threads:
        assert all(map(np.array_equal, threads.map(image.read, order), map(SCAN.read, order)))
    image.read(1)[:] = 0
    scans.assert_same(image, SCAN)
    assert image.read(0).dtype == np.int16
    assert (series.kind, series.shape, image.timing.coverage) == ("gated CT", (5, *SCAN.grid.shape), "whole")
    assert image.orientation_known
    assert all(finding.level == "info" for finding in image.findings)
    assert digests(tmp_path) == before


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.97])
@pytest.mark.parametrize("form", [form for form in WRITERS if "ITK" not in form])
def test_reader_names_a_file_that_is_cut_short(form, share, tmp_path):
    path = WRITERS[form](tmp_path)
    victim = max(digests(tmp_path), key=lambda file: file.stat().st_size)
    victim.write_bytes(victim.read_bytes()[: int(share * victim.stat().st_size)])
    with pytest.raises(Refusal, match=victim.name):
        scans.voxels(max(read_study(path).series, key=lambda series: series.shape).image)


@pytest.mark.parametrize("form", ["DICOM file", "DICOM file in a zip", "NIfTI", "NIfTI-2", "NRRD raw"])
def test_a_garbled_header_is_read_or_refused_but_never_a_fault(form, tmp_path):
    path = WRITERS[form](tmp_path)
    whole, random = path.read_bytes(), np.random.default_rng(1)
    refused = 0
    for _ in range(60):
        data = bytearray(whole)
        for position in random.integers(0, 1200 if "DICOM" in form else 350, 3):
            data[position] = random.integers(256)
        path.write_bytes(data)
        try:
            for series in read_study(path).series:
                scans.voxels(series.image)
        except Refusal:
            refused += 1
    assert refused
