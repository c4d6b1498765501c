"""Closed triangle meshes: making them, and their normals, neighbours, curvature and shape diameter."""

import numpy as np
from scipy import sparse
from skimage.measure import marching_cubes

from chordae.algorithms.alignment import unit
from chordae.algorithms.morphology import blurred, filled
from chordae.algorithms.parts import bounds, largest_part
from chordae.algorithms.sampling import interpolate
from chordae.core.anatomy import Mesh
from chordae.core.arrays import Array, Floats, Integers, Mask, Points
from chordae.core.grid import Grid
from chordae.core.kernels import kernel

INSIDE = 127.5
RELAXATIONS = 3


def surface_of(mask: Mask, grid: Grid) -> Mesh:
    """One watertight shell round the largest part of a mask, with edges about two voxels long."""
    box = bounds(mask)
    density = blurred(np.pad(mask[box], 4).view(np.uint8) * np.uint8(255))[::2, ::2, ::2]
    solid = filled(largest_part(density > INSIDE))
    density = np.where(solid, np.maximum(density, 128), np.where(density > INSIDE, 0, density))
    indices, faces = marching_cubes(density.astype(np.float32), INSIDE)[:2]
    vertices = grid.to_world(2.0 * indices + [side.start - 4 for side in box])
    if enclosed_volume(vertices, faces) < 0:
        faces = faces[:, ::-1]
    faces = np.ascontiguousarray(faces, np.int32)
    average = neighbour_average(faces)
    for _ in range(RELAXATIONS):
        # Taubin's pair of steps evens out the triangles without shrinking the shape.
        for step in (0.6, -0.62):
            vertices += step * (average @ vertices - vertices)
    return Mesh(vertices, faces)


def area_vectors(vertices: Points, faces: Integers) -> Floats:
    first, second, third = (vertices[corner] for corner in faces.T)
    return np.cross(second - first, third - first) / 2


def enclosed_volume(vertices: Points, faces: Integers) -> float:
    return float((area_vectors(vertices, faces) * vertices[faces[:, 0]]).sum() / 3)


def vertex_normals(vertices: Points, faces: Integers) -> Floats:
    areas = area_vectors(vertices, faces)
    return unit(np.stack([np.bincount(faces.ravel(), np.repeat(part, 3), len(vertices)) for part in areas.T], axis=1))


def neighbour_average(faces: Integers) -> sparse.csr_array:
    """The matrix that gives each vertex of a closed mesh the mean of its neighbours' values."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    return sparse.csr_array((1 / np.bincount(start)[start], (start, end)))


def shared_edges(faces: Integers) -> tuple[Integers, Integers]:
    """For each edge of a closed mesh, its two vertices and the two faces that meet in it."""
    start, end = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel()
    order = np.argsort(np.minimum(start, end) * len(start) + np.maximum(start, end)).reshape(-1, 2)
    return np.stack([start[order[:, 0]], end[order[:, 0]]], axis=1), order // 3


def least_curvature(mesh: Mesh, edges: Integers, edge_faces: Integers, smoothings: int) -> Floats:
    """The lower principal curvature at each vertex in 1/mm, negative in hollows, from the locally averaged tensor."""
    areas = area_vectors(mesh.vertices, mesh.faces)
    before, after = unit(areas)[edge_faces.T]
    along = mesh.vertices[edges[:, 1]] - mesh.vertices[edges[:, 0]]
    direction = unit(along)
    bend = np.arctan2((np.cross(before, after) * direction).sum(axis=1), (before * after).sum(axis=1))
    terms = (bend[:, None, None] * along[:, :, None] * direction[:, None, :] / 2).reshape(-1, 9)
    sums = [np.bincount(edges.ravel(), np.repeat(term, 2)) for term in terms.T]
    local = np.stack([*sums, np.bincount(mesh.faces.ravel(), np.repeat(np.linalg.norm(areas, axis=1) / 3, 3))], axis=1)
    average = neighbour_average(mesh.faces)
    for _ in range(smoothings):
        local = average @ local
    tensor = local[:, :9] / local[:, 9:]
    # The eigenvalue along the normal is zero, so the other two follow from the trace and the norm.
    mean = tensor[:, ::4].sum(axis=1) / 2
    return mean - np.sqrt(np.maximum((tensor**2).sum(axis=1) / 2 - mean**2, 0))


def cone_directions(axes: Floats, aperture_degrees: float, count: int) -> Floats:
    """(axes, count, 3) unit directions in a cone round each axis: an even spiral, turned at random for each."""
    sideways = unit(np.cross(axes, np.random.default_rng(0).standard_normal(axes.shape)))
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    tilt = np.radians(aperture_degrees) * np.sqrt((np.arange(count) + 0.5) / count)
    pattern = np.stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)], axis=1)
    return pattern @ np.stack([sideways, np.cross(axes, sideways), axes], axis=1)


@kernel()
def _mean_chords(mask: Array, starts: Floats, steps: Floats, most_steps: int) -> Floats:
    chords = np.zeros(len(starts))
    for n in range(len(starts)):
        z, y, x = starts[n]
        for dz, dy, dx in steps[n]:
            taken = 2
            while taken < most_steps and interpolate(mask, z + taken * dz, y + taken * dy, x + taken * dx, 1.0) > 0.5:
                taken += 1
            chords[n] += taken / steps.shape[1]
    return chords


def shape_diameter(mask: Mask, grid: Grid, points: Points, normals: Floats, limit_mm: float) -> Floats:
    """The mean length of rays sent inward from surface points until they leave the mask, up to `limit_mm`."""
    step_mm = 1.5
    steps = step_mm * cone_directions(-normals, 30, 4) @ np.linalg.inv(grid.affine[:3, :3]).T
    return step_mm * _mean_chords(mask.view(np.uint8), grid.to_index(points), steps, int(limit_mm / step_mm))
