"""Least-squares fits between sets of points."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Floats, Points, Vector


@dataclass(frozen=True)
class Transform:
    """x → matrix · x + shift."""

    matrix: Floats
    shift: Vector

    def __call__(self, points: Points) -> Points:
        return points @ self.matrix.T + self.shift

    @property
    def inverse(self) -> "Transform":
        matrix = np.linalg.inv(self.matrix)
        return Transform(matrix, -matrix @ self.shift)

    @property
    def scale(self) -> float:
        return abs(float(np.linalg.det(self.matrix))) ** (1 / 3)


def horn_alignment(source: Points, target: Points, weights: Floats) -> Transform:
    """The weighted best rotation, scale and shift, by Horn's quaternion method."""
    weights = weights / weights.sum()
    source_centre, target_centre = weights @ source, weights @ target
    source, target = source - source_centre, target - target_centre
    moments = (source * weights[:, None]).T @ target
    skew = (moments - moments.T)[[1, 2, 0], [2, 0, 1]]
    system = np.empty((4, 4))
    system[0, 0], system[0, 1:], system[1:, 0] = np.trace(moments), skew, skew
    system[1:, 1:] = moments + moments.T - np.trace(moments) * np.eye(3)
    quaternion = np.linalg.eigh(system)[1][:, -1]
    real, axis = quaternion[0], quaternion[1:]
    rotation = (2 * real**2 - 1) * np.eye(3) + 2 * np.outer(axis, axis) + 2 * real * cross_matrix(axis)
    matrix = rotation * np.sqrt((weights @ target**2).sum() / (weights @ source**2).sum())
    return Transform(matrix, target_centre - matrix @ source_centre)


def lengths(vectors: Floats) -> Floats:
    """Along the last axis. Several times faster than `np.linalg.norm` on many short vectors."""
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def cross_matrix(vector: Vector) -> Floats:
    """The matrix that takes x to `vector` × x."""
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def plane_normal(points: Points, toward: Vector) -> Vector:
    """The normal of the best plane through `points`, on the side of the point `toward`."""
    centre = points.mean(axis=0)
    normal = np.linalg.svd(points - centre, full_matrices=False)[2][-1]
    return normal if normal @ (toward - centre) >= 0 else -normal


def axes_about(normal: Vector, first: Vector) -> Floats:
    """Right-handed unit rows (u, v, normal), with u as near to the direction `first` as may be."""
    normal = unit(normal)
    across = unit(first - normal * (first @ normal))
    return np.array([across, cross_matrix(normal) @ across, normal])
