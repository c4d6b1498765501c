"""Small scans in which every voxel differs, and the ways of writing and comparing them."""

from dataclasses import replace
from itertools import chain

import nibabel
import nrrd
import numpy as np
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.io import read_study

LONG_AXIS = np.array([0.6, -0.64, -0.48])


def textured(grid, frames, modality):
    """Values that rise steadily along each axis, so that an interpolated image is close to the lost one."""
    t, z, y, x = np.indices((frames, *grid.shape))
    pattern = np.random.default_rng(0).integers(0, 500, grid.shape[1:])
    values = (pattern + 40 * z + 23 * t + y + 2 * x - (400 if modality == "CT" else 0)).astype(np.int16)
    phases = np.arange(frames) / frames
    return replace(Image.from_array(values, grid, Timing("whole", phases, 800 * phases, 800.0)), modality=modality)


def ct(frames=5, slices=16):
    return textured(Grid.axial((slices, 32, 36), np.array([-40.0, -150, 60]), np.array([3.0, 0.8, 0.7])), frames, "CT")


def plane_grid(normal, slices, centre=(20, -10, 30), step=10.0):
    normal = np.array(normal) / np.linalg.norm(normal)
    row = np.cross(normal, [0.1, 0.2, 1.0])
    row /= np.linalg.norm(row)
    steps = np.array([step * normal, 1.5 * np.cross(normal, row), 1.25 * row])
    shape = (slices, 20, 24)
    return Grid.from_axes(shape, centre - (np.array(shape) - 1) / 2 @ steps, steps)


def cine(frames=8, slices=6):
    return textured(plane_grid(LONG_AXIS, slices), frames, "MR")


def turned(vector, axis, degrees):
    return Rotation.from_rotvec(np.array(axis) / np.linalg.norm(axis) * degrees, degrees=True).apply(vector)


def voxels(image):
    return np.stack([image.read(frame) for frame in range(image.frame_count)])


def reoriented(image, order=(0, 1, 2), flips=(False, False, False)):
    """The same scan with its array's axes flipped and then permuted."""
    values, steps, origin = voxels(image), image.grid.affine[:3, :3].T.copy(), image.grid.affine[:3, 3].copy()
    for axis in np.flatnonzero(flips):
        values = np.flip(values, axis + 1)
        origin += steps[axis] * (image.grid.shape[axis] - 1)
        steps[axis] *= -1
    values = values.transpose(0, *(axis + 1 for axis in order))
    return replace(image, grid=Grid.from_axes(values.shape[1:], origin, steps[list(order)]), read=values.__getitem__)


def assert_same(image, expected, within=0.0, within_mm=0.01):
    """Each voxel has the expected value at the expected place, however the axes are ordered."""
    assert (image.frame_count, sorted(image.grid.shape)) == (expected.frame_count, sorted(expected.grid.shape))
    world = expected.grid.to_world(np.indices(expected.grid.shape).reshape(3, -1).T)
    nearest = np.rint(image.grid.to_index(world)).astype(int)
    assert image.grid.contains(world).all()
    assert np.abs(image.grid.to_world(nearest) - world).max() <= within_mm
    found = voxels(image)[:, *nearest.T].astype(float)
    assert np.abs(found - voxels(expected).reshape(expected.frame_count, -1)).max() <= within


def flat(export):
    return list(chain.from_iterable(export))


def indexed(export):
    return [(frame, index, data) for frame, row in enumerate(export) for index, data in enumerate(row)]


def tagged(export, **attributes):
    for data in flat(export):
        data.update(attributes)
    return export


def new_series(datasets, number, **attributes):
    series = uid.generate_uid()
    for data in datasets:
        data.update({"SeriesNumber": number, "SeriesInstanceUID": series, "SOPInstanceUID": uid.generate_uid()})
        data.update(attributes)
    return datasets


def item(**attributes):
    data = Dataset()
    data.update(attributes)
    return data


def only_scan(path):
    (series,) = [series for series in read_study(path).series if series.kind != "other"]
    return series.image


def codes(image):
    return [finding.code for finding in image.findings]


def ras_affine(image):
    return np.diag([-1.0, -1, 1, 1]) @ image.grid.affine[:, [2, 1, 0, 3]]


def as_nifti(image, step=0.16, unit="sec", kind=nibabel.Nifti1Image):
    values = voxels(image).T
    nifti = kind(values if image.frame_count > 1 else values[..., 0], ras_affine(image))
    nifti.header.set_xyzt_units("mm", unit)
    nifti.header["pixdim"][4] = step
    return nifti


def write_nifti(image, path, **options):
    as_nifti(image, **options).to_filename(path)
    return path


def write_nrrd(image, path, list_first=False, **fields):
    values, steps = voxels(image).T, image.grid.affine[:3, :3].T[::-1]
    axis = 0 if list_first else 3
    header = {
        "space": "left-posterior-superior",
        "space origin": image.grid.affine[:3, 3],
        "space directions": np.insert(steps, axis, np.nan, axis=0),
        "kinds": ["list" if n == axis else "domain" for n in range(4)],
    }
    nrrd.write(str(path), np.moveaxis(values, 3, axis), header | fields, compression_level=1)
    return path
