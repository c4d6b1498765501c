"""Find the left heart's rough pose by trying the mean heart everywhere that the scan is bright."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from chordae.algorithms.alignment import Transform
from chordae.algorithms.morphology import blurred, eroded
from chordae.core.arrays import Array, Floats, Integers, Points, Vector
from chordae.core.grid import Grid
from chordae.models.heart import load_heart_model

BRIGHT_HU = 150
UPRIGHT_DEGREES = 50
SCALES = (0.72, 0.92, 1.15)
MOST_ANCHORS = 2500
LV, LA, AORTA, WALL = range(4)


@dataclass(frozen=True)
class Pose:
    """The mean heart's place in the scan."""

    transform: Transform
    score: float
    """0 to 1: how well blood fills its ventricle, atrium and aorta while muscle fills its wall."""


@cache
def _probes() -> tuple[Vector, Points, Integers]:
    """An anchor in the basal cavity, and points round it in each of the four regions, interleaved."""
    model = load_heart_model()
    distance = model.distances
    mitral, aortic, apex = (
        model.mean[model.parts[name]].mean(axis=0) for name in ("mitral_ring", "aortic_ring", "apex")
    )
    anchor = 0.4 * mitral + 0.3 * aortic + 0.3 * apex
    # The apical cavity nearly closes in systole, so only its middle is sure to hold blood.
    position = model.grid.to_world(np.moveaxis(np.indices(model.grid.shape), 0, -1))
    apical = np.clip((position - anchor) @ (apex - anchor) / np.sum((apex - anchor) ** 2) + 0.3, 0, 1)
    regions = (
        distance["lv"] < -3 - 14 * apical,
        distance["la"] < -4,
        distance["aorta"] < -3.5,
        (distance["lv"] > 1.5) & (distance["lv_wall"] < -1.5),
    )
    rng = np.random.default_rng(0)
    groups = np.tile([LV, WALL, LA, WALL, AORTA, WALL], 100)
    points = np.empty((len(groups), 3))
    for group, region in enumerate(regions):
        points[groups == group] = rng.choice(position[region], (groups == group).sum())
    return anchor, points - anchor, groups


def probe_points(transform: Transform) -> list[Points]:
    """Points well inside the ventricle, atrium, aorta and ventricular wall of the placed mean heart."""
    anchor, points, groups = _probes()
    return [transform(anchor + points[groups == group]) for group in (LV, LA, AORTA, WALL)]


@njit(cache=True, nogil=True, fastmath=True)
def _score(volume: Array, centre: Floats, offsets: Floats, groups: Integers, level: float, totals: Floats) -> float:
    """Blood and muscle are judged against `level`, the brightness at the anchor."""
    totals[:] = 0
    for n in range(len(offsets)):
        z, y, x = centre[0] + offsets[n, 0] + 0.5, centre[1] + offsets[n, 1] + 0.5, centre[2] + offsets[n, 2] + 0.5
        fit = 0.45
        if 0 <= z < volume.shape[0] and 0 <= y < volume.shape[1] and 0 <= x < volume.shape[2]:
            value = volume[int(z), int(y), int(x)]
            fit = min(max(((value - 70) / (level - 70) - 0.3) / 0.45, 0.0), 1.0)
            if groups[n] == WALL:
                fit = (1 - fit) * min(max((value + 120) / 150, 0.0), 1.0)
            elif value > 1.6 * level:
                fit = 0.3
        totals[0, groups[n]] += fit
        totals[1, groups[n]] += 1
    shares = totals[0, LV] * totals[0, LA] * totals[0, AORTA] / (totals[1, LV] * totals[1, LA] * totals[1, AORTA])
    return np.sqrt(shares) * totals[0, WALL] / totals[1, WALL]


@njit(cache=True, nogil=True)
def _scores(
    volume: Array, centres: Floats, offsets: Floats, groups: Integers, levels: Floats, pairs: Integers
) -> Floats:
    scores, totals = np.empty(len(pairs)), np.empty((2, 4))
    for n in range(len(pairs)):
        centre, layout = pairs[n, 0], pairs[n, 1]
        scores[n] = _score(volume, centres[centre], offsets[layout], groups, levels[centre], totals)
    return scores


def _rotations(upright: bool) -> Floats:
    """Rotations about 25° apart: those near the usual pose, or all the others."""
    steps = np.stack(np.meshgrid(*[np.arange(-6, 7)] * 3), axis=-1).reshape(-1, 3) * (24.0 if upright else 30.0)
    angles = np.linalg.norm(steps, axis=1)
    chosen = angles <= UPRIGHT_DEGREES if upright else (angles > UPRIGHT_DEGREES) & (angles <= 180)
    return Rotation.from_rotvec(steps[chosen], degrees=True).as_matrix()


def _anchors(volume: Array, most: int) -> Integers:
    """Evenly spread voxels deep inside bright regions."""
    deep = eroded(volume > BRIGHT_HU, 2)
    step = max(3, int(np.ceil((deep.sum() / most) ** (1 / 3))))
    return np.argwhere(deep[::step, ::step, ::step]) * step


def _polish(volume: Array, grid: Grid, centre: Vector, matrix: Floats, level: float) -> Pose:
    """Climb from a coarse pose by sampling ever nearer to the best ones, letting the heart stretch a little."""
    anchor, points, groups = _probes()
    rng, tries = np.random.default_rng(0), 64
    to_index = np.linalg.inv(grid.affine[:3, :3])
    best, spread = np.zeros(13), np.array([4.0] * 3 + [0.13] * 3 + [0.08] + [0.04] * 6)
    for _ in range(14):
        trials = best + spread * rng.standard_normal((tries, 13))
        trials[0] = best
        stretch = trials[:, 7:][:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]] + np.eye(3)
        matrices = (
            np.exp(trials[:, 6, None, None]) * Rotation.from_rotvec(trials[:, 3:6]).as_matrix() @ matrix @ stretch
        )
        pairs = np.repeat(np.arange(tries), 2).reshape(-1, 2)
        offsets = points @ (to_index @ matrices).transpose(0, 2, 1)
        scores = _scores(volume, grid.to_index(centre + trials[:, :3]), offsets, groups, np.full(tries, level), pairs)
        elite = trials[np.argsort((trials[:, 7:] ** 2).sum(axis=1) - scores)[:10]]
        pose = Pose(Transform(matrices[0], centre + best[:3] - matrices[0] @ anchor), float(scores[0]))
        best, spread = elite.mean(axis=0), 0.5 * spread + 0.5 * elite.std(axis=0)
    return pose


def find_poses(overview: Array, grid: Grid, upright: bool, count: int = 8) -> list[Pose]:
    """The best few distinct poses in a scan resampled to 2 mm, best first."""
    volume = blurred(overview)
    _, points, groups = _probes()
    anchors = _anchors(volume, MOST_ANCHORS if upright else MOST_ANCHORS // 4)
    levels = volume[tuple(anchors.T)].astype(float)
    matrices = np.concatenate([scale * _rotations(upright) for scale in SCALES])
    offsets = points @ (np.linalg.inv(grid.affine[:3, :3]) @ matrices).transpose(0, 2, 1)
    pairs = np.indices((len(anchors), len(matrices))).reshape(2, -1).T.copy()
    # Few probes suffice to throw out most poses.
    for probes, keep in ((36, 8000), (300, 1000)):
        scores = _scores(volume, anchors.astype(float), offsets[:, :probes].copy(), groups, levels, pairs)
        pairs = pairs[np.argsort(-scores)[:keep]]
    poses: list[Pose] = []
    while len(pairs) and len(poses) < count:
        first, layout = pairs[0]
        poses.append(_polish(volume, grid, grid.to_world(anchors[first]), matrices[layout], levels[first]))
        placed = anchors[pairs[:, 0], None] + offsets[pairs[:, 1], :36]
        pairs = pairs[np.linalg.norm(placed - placed[0], axis=-1).mean(axis=1) * grid.spacing[0] > 18]
    return sorted(poses, key=lambda pose: -pose.score)
