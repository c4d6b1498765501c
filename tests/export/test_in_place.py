"""Labels, meshes and points must lie over the scan when read as 3D Slicer and ITK-SNAP read them, by ITK and VTK."""

import json

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import chordae
from chordae.algorithms.surfaces import surface_of
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.io import read_labels
from chordae.simulate.dicom import export, save
from tests.io import scans

STEPS = scans.turned(np.diag([2.0, 1.5, 1.25])[:, ::-1], (1, -2, 3), 50)
GRID = Grid.from_axes((18, 24, 28), np.array([35.0, -120, 60]), STEPS)
BRIGHT = np.zeros((2, *GRID.shape), np.int16)
BRIGHT[0, 2:10, 3:14, 4:17] = BRIGHT[1, 7:16, 10:22, 12:26] = 500
SCAN = Image.from_array(BRIGHT, GRID)


def poly_data(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    surface = reader.GetOutput()
    return vtk_to_numpy(surface.GetPoints().GetData()), surface.GetFieldData().GetAbstractArray("SPACE").GetValue(0)


def bright_box(image, threshold):
    """The centre, in LPS, and the volume of what is bright."""
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(image > threshold)
    return np.array([*shapes.GetCentroid(1), shapes.GetPhysicalSize(1)])


def as_dicom(scan, folder):
    frames = export(scan)
    study = save(scans.flat(frames), folder / "study")
    return study, sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(save(frames[1], folder / "phase")))


def as_nifti(scan, folder):
    study = scans.write_nifti(scan, folder / "scan.nii")
    return study, sitk.ReadImage(study)[:, :, :, 1]


@pytest.mark.parametrize("store", [as_dicom, as_nifti])
@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((2, 0, 1), (1, 0, 0))])
def test_everything_lies_over_an_oblique_scan(store, order, flips, pipelines, tmp_path):
    study, second_frame = store(scans.reoriented(SCAN, order, flips), tmp_path)
    result = chordae.ct(study, series=1)
    ct, expected = result.analyses["ct"], bright_box(second_frame, 300)
    grid, labels = ct.anatomy.grid, ct.anatomy.labels
    ct.anatomy.meshes = {"heart": [surface_of(frame > 0, grid) for frame in labels]}
    ct.points = {"apex": np.array([[grid.to_world(np.argwhere(frame).mean(axis=0))] for frame in labels])}
    result.save(tmp_path / "out")
    out, centre = tmp_path / "out/ct", expected[:3]

    assert bright_box(sitk.ReadImage(out / "labels.nii.gz")[:, :, :, 1], 0) == pytest.approx(expected, 1e-3, 0.02)
    sequence = sitk.VectorIndexSelectionCast(sitk.ReadImage(out / "labels.seq.nrrd"), 1)
    assert bright_box(sequence, 0) == pytest.approx(expected, 1e-3, 0.02)
    assert nrrd.read_header(str(out / "labels.seq.nrrd"))["DataNodeClassName"] == "vtkMRMLLabelMapVolumeNode"
    scans.assert_same(read_labels(out / "labels.seq.nrrd"), Image.from_array(labels, grid))

    # Slicer goes by the declared space. ITK-SNAP takes the numbers as RAS.
    for path, space in (("meshes/heart_01", "LPS"), ("itk-snap/heart_01", "RAS"), ("itk-snap/points_01", "RAS")):
        vertices, declared = poly_data(out / f"{path}.vtp")
        assert declared == space
        middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        assert middle * ([-1, -1, 1] if space == "RAS" else 1) == pytest.approx(centre, abs=0.6)
    (markup,) = json.loads((out / "points/frame_01.mrk.json").read_bytes())["markups"]
    assert markup["coordinateSystem"] == "LPS"
    assert markup["controlPoints"][0]["position"] == pytest.approx(centre, abs=0.02)
