"""Find the left heart's rough pose by trying the mean heart everywhere that the scan is bright."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from chordae.algorithms.alignment import Transform
from chordae.algorithms.morphology import blurred, eroded
from chordae.core.arrays import Array, Floats, Integers, Points, Vector
from chordae.core.grid import Grid
from chordae.core.kernels import kernel
from chordae.models.heart import load_heart_model

BRIGHT_HU = 150
UPRIGHT_DEGREES = 50
BUILDS = ((0.66, 0.0), (0.82, 0.0), (1.0, 0.0), (1.2, 0.0), (0.95, 0.3), (1.15, 0.3))
"""Scales of the mean heart, and how much wider its ventricle is."""
POSES_PER_BUILD = 4
MOST_ANCHORS = 2500
LV, LA, AORTA, WALL = range(4)


@dataclass(frozen=True)
class Pose:
    """The mean heart's place in the scan."""

    transform: Transform
    widening: float
    """How much wider than the mean's its ventricle is, as a share."""
    score: float
    """0 to 1: how well blood fills its ventricle, atrium and aorta while muscle fills its wall."""


@dataclass(frozen=True, eq=False)
class _Probes:
    """Points in each of the four regions, interleaved so that any first few are a fair sample."""

    anchor: Vector
    """In the basal cavity; `points` are relative to it."""
    points: Points
    widening: Floats
    """How each point moves as the ventricle's width doubles."""
    groups: Integers

    def widened(self, amounts: Floats) -> Points:
        return self.points + amounts[:, None, None] * self.widening


@cache
def _probes() -> _Probes:
    model = load_heart_model()
    distance = model.distances
    mitral, aortic, apex = (
        model.mean[model.parts[name]].mean(axis=0) for name in ("mitral_ring", "aortic_ring", "apex")
    )
    anchor = 0.4 * mitral + 0.3 * aortic + 0.3 * apex
    position = model.grid.to_world(np.moveaxis(np.indices(model.grid.shape), 0, -1)) - anchor
    axis = apex - anchor
    level = position @ axis / (axis @ axis)
    regions = (
        # The apical cavity nearly closes in systole, so only its middle is sure to hold blood.
        distance["lv"] < -3 - 12 * np.clip(level + 0.3, 0, 1),
        distance["la"] < -4,
        distance["aorta"] < -3.5,
        (distance["lv"] > 1) & (distance["lv"] < 6) & (distance["lv_wall"] < -1),
    )
    rng = np.random.default_rng(0)
    groups = np.tile([LV, WALL, LA, WALL, AORTA, WALL], 100)
    points = np.empty((len(groups), 3))
    for group, region in enumerate(regions):
        points[groups == group] = rng.choice(position[region], (groups == group).sum())
    level = (points @ axis / (axis @ axis))[:, None]
    return _Probes(anchor, points, (points - level * axis) * np.clip(1 + 2.2 * level, 0, 1), groups)


def probe_points(transform: Transform) -> list[Points]:
    """Points well inside the ventricle, atrium, aorta and ventricular wall of the placed mean heart."""
    probes = _probes()
    return [transform(probes.anchor + probes.points[probes.groups == group]) for group in (LV, LA, AORTA, WALL)]


@kernel(fastmath=True)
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
                fit = (1 - fit) * min(max((value + 250) / 280, 0.0), 1.0)
            elif value > 1.6 * level:
                fit = 0.3
        totals[0, groups[n]] += fit
        totals[1, groups[n]] += 1
    shares = totals[0, LV] * totals[0, LA] * totals[0, AORTA] / (totals[1, LV] * totals[1, LA] * totals[1, AORTA])
    return np.sqrt(shares) * totals[0, WALL] / totals[1, WALL]


@kernel()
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


def _polish(volume: Array, grid: Grid, centre: Vector, matrix: Floats, widening: float, level: float) -> Pose:
    """Climb from a coarse pose by sampling ever nearer to the best ones, letting the heart stretch a little."""
    probes, rng, tries = _probes(), np.random.default_rng(0), 64
    to_index = np.linalg.inv(grid.affine[:3, :3])
    pairs, levels = np.repeat(np.arange(tries), 2).reshape(-1, 2), np.full(tries, level)
    best, spread = np.zeros(14), np.array([4.0] * 3 + [0.13] * 3 + [0.08, 0.1] + [0.04] * 6)
    for _ in range(14):
        trials = best + spread * rng.standard_normal((tries, len(best)))
        trials[0] = best
        shift, turn, growth, wider, strain = np.split(trials, [3, 6, 7, 8], axis=1)
        stretch = strain[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]] + np.eye(3)
        matrices = np.exp(growth[..., None]) * Rotation.from_rotvec(turn).as_matrix() @ matrix @ stretch
        widths = np.clip(widening + wider[:, 0], -0.25, 0.6)
        offsets = probes.widened(widths) @ (to_index @ matrices).transpose(0, 2, 1)
        scores = _scores(volume, grid.to_index(centre + shift), offsets, probes.groups, levels, pairs)
        elite = trials[np.argsort((strain**2).sum(axis=1) + 0.1 * widths**2 - scores)[:10]]
        best, spread = elite.mean(axis=0), 0.5 * spread + 0.5 * elite.std(axis=0)
    return Pose(
        Transform(matrices[0], centre + shift[0] - matrices[0] @ probes.anchor), float(widths[0]), float(scores[0])
    )


def find_poses(overview: Array, grid: Grid, upright: bool) -> list[Pose]:
    """The best few distinct poses of each build of heart in a scan resampled to 2 mm."""
    volume, probes = blurred(overview), _probes()
    anchors = _anchors(volume, MOST_ANCHORS if upright else MOST_ANCHORS // 4)
    levels, rotations = volume[tuple(anchors.T)].astype(float), _rotations(upright)
    poses = []
    # Small hearts fit loosely in many places, so builds compete only after each has been polished.
    for scale, widening in BUILDS:
        to_index = np.linalg.inv(grid.affine[:3, :3]) @ rotations * scale
        offsets = probes.widened(np.array([widening])) @ to_index.transpose(0, 2, 1)
        pairs = np.indices((len(anchors), len(rotations))).reshape(2, -1).T.copy()
        # Few probes suffice to throw out most poses.
        for count, keep in ((36, 4000), (300, 500)):
            scores = _scores(volume, anchors.astype(float), offsets[:, :count].copy(), probes.groups, levels, pairs)
            pairs = pairs[np.argsort(-scores)[:keep]]
        for _ in range(POSES_PER_BUILD):
            if not len(pairs):
                break
            first, turn = pairs[0]
            centre = grid.to_world(anchors[first])
            poses.append(_polish(volume, grid, centre, scale * rotations[turn], widening, levels[first]))
            placed = anchors[pairs[:, 0], None] + offsets[pairs[:, 1], :36]
            pairs = pairs[np.linalg.norm(placed - placed[0], axis=-1).mean(axis=1) * grid.spacing[0] > 20 * scale]
    return poses
