"""The integral of a field over a medial model's inside, with its exact derivatives."""

import numpy as np

from chordae.algorithms.medial.skeleton import Skeleton, Slopes
from chordae.core.arrays import Floats, Integers
from chordae.core.grid import Grid
from chordae.core.kernels import kernel

DEPTHS, DEPTH_WEIGHTS = (part[4:] for part in np.polynomial.legendre.leggauss(8))
"""Gauss's rule across the whole thickness. Its points crowd toward the boundary, where the field changes."""


@kernel(fastmath=True)
def _read(fields: Floats, channels: Integers, points: Floats, values: Floats, gradients: Floats) -> None:
    """Trilinear values and gradients at indices. Beyond the volume, its outermost values hold."""
    for n in range(len(points)):
        field = fields[channels[n]]
        z = min(max(points[n, 0], 0.0), field.shape[0] - 1.001)
        y = min(max(points[n, 1], 0.0), field.shape[1] - 1.001)
        x = min(max(points[n, 2], 0.0), field.shape[2] - 1.001)
        value = by_z = by_y = by_x = 0.0
        for k in range(2):
            for j in range(2):
                z_share, y_share = 1 - abs(z - int(z) - k), 1 - abs(y - int(y) - j)
                left = field[int(z) + k, int(y) + j, int(x)]
                step = field[int(z) + k, int(y) + j, int(x) + 1] - left
                along = left + (x - int(x)) * step
                value += z_share * y_share * along
                by_z += (2 * k - 1) * y_share * along
                by_y += (2 * j - 1) * z_share * along
                by_x += z_share * y_share * step
        values[n] = value
        gradients[n, 0] = by_z if z == points[n, 0] else 0.0
        gradients[n, 1] = by_y if y == points[n, 1] else 0.0
        gradients[n, 2] = by_x if x == points[n, 2] else 0.0


@kernel(fastmath=True)
def _flux(points: Floats, faces: Integers, flow: Floats, areas: Floats, by_point: Floats) -> None:
    """Add up each point's share of the faces' area vectors, and the derivatives of Σ area · flow by the points."""
    for n in range(len(faces)):
        a, b, c = faces[n, 0], faces[n, 1], faces[n, 2]
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            ab_i, ab_j = points[b, i] - points[a, i], points[b, j] - points[a, j]
            ac_i, ac_j = points[c, i] - points[a, i], points[c, j] - points[a, j]
            flow_i, flow_j = (flow[a, i] + flow[b, i] + flow[c, i]) / 6, (flow[a, j] + flow[b, j] + flow[c, j]) / 6
            share = (ab_i * ac_j - ab_j * ac_i) / 6
            by_b, by_c = ac_i * flow_j - ac_j * flow_i, flow_i * ab_j - flow_j * ab_i
            areas[a, axis] += share
            areas[b, axis] += share
            areas[c, axis] += share
            by_point[a, axis] -= by_b + by_c
            by_point[b, axis] += by_b
            by_point[c, axis] += by_c


def field_integral(
    skeleton: Skeleton, slopes: Slopes, weight: float, fields: Floats, grid: Grid, channels: Integers
) -> float:
    """`weight` times the integral over the model of (channels, slices, rows, columns) fields; each node reads one.

    The model is swept by shells from the sheet to the boundary. Volume is signed, so a fold gains nothing.
    """
    topology, to_index = skeleton.topology, np.linalg.inv(grid.affine[:3, :3])
    roots, spokes = grid.to_index(skeleton.centres)[topology.spoke_nodes], skeleton.spokes @ to_index.T
    channels, values, gradients = channels[topology.spoke_nodes], np.empty(len(roots)), np.empty_like(roots)
    total, by_root, by_spoke = 0.0, np.zeros_like(roots), np.zeros_like(roots)
    for depth, share in zip(DEPTHS, DEPTH_WEIGHTS * weight * np.linalg.det(grid.affine[:3, :3]), strict=True):
        shell, areas, by_point = roots + depth * spokes, np.zeros_like(roots), np.zeros_like(roots)
        _read(fields, channels, shell, values, gradients)
        _flux(shell, topology.boundary_faces, values[:, None] * spokes, areas, by_point)
        volumes = np.einsum("ij,ij->i", areas, spokes)
        by_point += volumes[:, None] * gradients
        total += share * (values @ volumes)
        by_root += share * by_point
        by_spoke += share * (values[:, None] * areas + depth * by_point)
    slopes.centres += np.stack([np.bincount(topology.spoke_nodes, axis) for axis in by_root.T], axis=1) @ to_index
    slopes.spokes += by_spoke @ to_index
    return float(total)
