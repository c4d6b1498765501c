"""Input that is too large, or is no study."""

import gzip
import zipfile

import nibabel
import numpy as np
import pytest

from chordae.core.errors import Refusal
from chordae.io import limits, read_study
from chordae.simulate.dicom import export, save
from tests.io import scans
from tests.io.encodings import enhanced


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((30_000,) * 3, "voxels"), ((8, 8, 8, 5000), "frames"), ((1000,) * 4, "unpacked"), ((900,) * 3, "shorter")],
)
def test_a_header_that_promises_too_much_is_refused_before_allocating(shape, cause, tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    (tmp_path / "big.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    sizes = " ".join(map(str, shape))
    fields = f"NRRD0004\ntype: float\ndimension: {len(shape)}\nsizes: {sizes}\nendian: little\nencoding: gzip\n\n"
    (tmp_path / "big.nrrd").write_text(fields)
    for name in ("big.nii.gz", "big.nrrd"):
        with pytest.raises(Refusal, match=f"{name}.*{cause}"):
            read_study(tmp_path / name)


def test_dicom_that_promises_too_many_frames(tmp_path):
    data = enhanced(scans.flat(export(scans.cine(2, 3))))
    data.NumberOfFrames = 2_000_000_000
    with pytest.raises(Refusal, match=r"IM00001.*limit"):
        read_study(save([data], tmp_path))


@pytest.mark.parametrize(("limit", "cause"), [("MAX_FILES", "files"), ("MAX_UNPACKED_BYTES", "unpacked")])
def test_a_zip_past_a_limit(limit, cause, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(6):
            archive.writestr(str(number), bytes(100))
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(Refusal, match=rf"big\.zip.*{cause}.*limit is 5"):
        read_study(tmp_path / "big.zip")


def test_zip_entries_are_never_written_anywhere(tmp_path):
    scan = scans.cine(2, 3)
    files = sorted(save(scans.flat(export(scan)), tmp_path / "files").iterdir())
    with zipfile.ZipFile(tmp_path / "files" / "study.zip", "w") as archive:
        for number, path in enumerate(files):
            archive.writestr(f"../out{number}" if number % 2 else f"{tmp_path}/out{number}", path.read_bytes())
    scans.assert_same(scans.only_scan(tmp_path / "files" / "study.zip"), scan)
    assert [path.name for path in tmp_path.iterdir()] == ["files"]


def test_a_folder_that_links_to_itself(tmp_path):
    scan = scans.cine(2, 3)
    save(scans.flat(export(scan)), tmp_path)
    (tmp_path / "loop").symlink_to(tmp_path)
    scans.assert_same(scans.only_scan(tmp_path), scan)


def test_what_is_no_study_gets_a_remedy(tmp_path):
    with pytest.raises(Refusal, match="Check the path"):
        read_study(tmp_path / "absent")
    with pytest.raises(Refusal, match="holds no DICOM"):
        read_study(tmp_path)
    nibabel.Nifti1Image(np.zeros((4, 4), np.uint8), np.eye(4)).to_filename(tmp_path / "flat.nii")
    with pytest.raises(Refusal, match=r"flat\.nii\. Give that file"):
        read_study(tmp_path)
    with pytest.raises(Refusal, match="Give a 3D volume"):
        read_study(tmp_path / "flat.nii")
