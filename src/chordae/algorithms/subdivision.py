"""Loop subdivision of triangle meshes with borders, as sparse matrices that act on any values at the nodes."""

import numpy as np
from scipy import sparse

from chordae.core.arrays import Floats, Integers


def _matrix(shape: tuple[int, int], *entries: tuple[Integers, Integers, Floats | float]) -> sparse.csr_array:
    """From groups of (rows, columns, values); repeated entries add up."""
    rows, columns, values = (
        np.concatenate(part) for part in zip(*(np.broadcast_arrays(*entry) for entry in entries), strict=True)
    )
    return sparse.csr_array((values, (rows, columns)), shape=shape)


def _edges(faces: Integers) -> tuple[Integers, Integers, Integers]:
    """The sides of the faces as (start, end) pairs, the number of the edge that each is, and each edge's face count."""
    sides = np.stack([faces.ravel(), np.roll(faces, -1, axis=1).ravel()], axis=1)
    keys = sides.min(axis=1) * (int(faces.max()) + 1) + sides.max(axis=1)
    _, numbers, face_counts = np.unique(keys, return_inverse=True, return_counts=True)
    return sides, numbers, face_counts


def border_sides(faces: Integers) -> Integers:
    """The (start, end) of each edge that has one face, which lies on its left."""
    sides, numbers, face_counts = _edges(faces)
    return sides[face_counts[numbers] == 1]


def graph_laplacian(faces: Integers) -> sparse.csr_array:
    """The matrix that gives each node's value less the mean of its neighbours'."""
    (start, end), count = _edges(faces)[0].T, int(faces.max()) + 1
    joined = (_matrix((count, count), (start, end, 1.0), (end, start, 1.0)) > 0).astype(float)
    return sparse.csr_array(sparse.eye_array(count) - joined / joined.sum(axis=1)[:, None])


def loop_subdivision(faces: Integers) -> tuple[sparse.csr_array, Integers]:
    """The matrix from coarse nodes to fine ones, and the fine faces.

    Coarse nodes keep their numbers, and face n becomes faces 4n to 4n + 3. Borders tend to cubic B-splines.
    """
    sides, numbers, face_counts = _edges(faces)
    (start, end), count = sides.T, int(faces.max()) + 1
    opposite, middle, inner = np.roll(faces, 1, axis=1).ravel(), count + numbers, face_counts[numbers] == 2
    on_border = np.isin(np.arange(count), start[~inner])
    valence = np.bincount(start)
    pull = np.where(on_border, 0, 5 / 8 - (3 / 8 + np.cos(2 * np.pi / valence) / 4) ** 2)
    # An inner edge is a side of two faces, and each brings half of its weights.
    end_share = np.where(inner, 3 / 16, 1 / 2)
    matrix = _matrix(
        (count + len(face_counts), count),
        (np.arange(count), np.arange(count), np.where(on_border, 3 / 4, 1 - pull)),
        (start, end, (pull / valence)[start]),
        (start[~inner], end[~inner], 1 / 8),
        (end[~inner], start[~inner], 1 / 8),
        (middle, start, end_share),
        (middle, end, end_share),
        (middle[inner], opposite[inner], 1 / 8),
    )
    (a, b, c), (ab, bc, ca) = faces.T, middle.reshape(-1, 3).T
    return matrix, np.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], axis=1).reshape(-1, 3)


def tangent_masks(faces: Integers) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Two matrices that give tangents at each node, whose cross product points the way that the faces do.

    On a border the first runs along it and the second points inward.
    """
    count = int(faces.max()) + 1
    following: list[dict[int, int]] = [{} for _ in range(count)]
    for a, b, c in faces.tolist():
        following[a][b], following[b][c], following[c][a] = c, a, b
    first, second = [], []
    for node, fan in enumerate(following):
        open_ends = fan.keys() - fan.values()
        ring = [min(open_ends or fan)]
        while len(ring) < len(fan) + len(open_ends):
            ring.append(fan[ring[-1]])
        if open_ends:
            ends = [ring[0], ring[-1]]
            inward = np.sin(np.pi * np.arange(1, len(fan)) / len(fan)) if len(fan) > 1 else np.ones(2)
            first.append((node, ends, [1.0, -1.0]))
            second.append((node, [*(ring[1:-1] or ends), node, *ends], [*inward / inward.sum(), -0.5, -0.25, -0.25]))
        else:
            angles = 2 * np.pi * np.arange(len(ring)) / len(ring)
            first.append((node, ring, list(np.cos(angles))))
            second.append((node, ring, list(np.sin(angles))))
    return _from_rows(first), _from_rows(second)


def _from_rows(rows: list[tuple[int, list[int], list[float]]]) -> sparse.csr_array:
    entries = np.array([(node, *entry) for node, *row in rows for entry in zip(*row, strict=True)])
    return _matrix((len(rows), len(rows)), (entries[:, 0].astype(int), entries[:, 1].astype(int), entries[:, 2]))
