"""The active shape model: the ventricle's endocardium, with the aortic root to hold its base in place."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from chordae.algorithms.alignment import Transform, axes_about, horn_alignment, unit
from chordae.algorithms.loops import Cylinder
from chordae.algorithms.sampling import sample
from chordae.algorithms.surfaces import vertex_normals
from chordae.analyses.ct.locate import Pose
from chordae.core.arrays import Array, Floats, Points, Vector
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.models.heart import load_heart_model

SEARCH_MM = (10, 10, 8, 8, 6, 6, 5, 5, 4, 4, 3, 3)
EVIDENCE = 0.02
"""The weight of one edge point against the modes' prior, in 1/mm²."""
ROOT_POINTS = 150
LEAST_SUPPORT = 0.18
WIDTH_SPREAD = 0.25
"""One standard deviation of the ventricle's width, which is the first mode beyond the cohort's."""


@dataclass(frozen=True, eq=False)
class _ShapeModel:
    mean: Points
    """The ventricle's surface points, then the root's, then the model's own points."""
    modes: Floats
    normals: Floats
    """Of the surface points."""


@dataclass(frozen=True, eq=False)
class ShapeFit:
    pose: Transform
    weights: Floats
    ventricle_support: float = 0.0
    """The share of the model's surface that lies on an edge of the blood pool."""
    root_support: float = 0.0

    @property
    def support(self) -> float:
        return self.ventricle_support * self.root_support

    def part(self, name: str) -> Points:
        shape = _shape_model()
        own = slice(len(shape.normals), None)
        where = load_heart_model().parts[name]
        return self.pose(shape.mean[own][where] + np.tensordot(self.weights, shape.modes[:, own][:, where], axes=1))

    def centre(self, name: str) -> Vector:
        return self.part(name).mean(axis=0)

    def valve(self, chamber: Label) -> Cylinder:
        """Coordinates round the valve between the ventricle and the aorta or atrium, rising away from the ventricle."""
        aortic, mitral = self.centre("aortic_ring"), self.centre("mitral_ring")
        if chamber == Label.AORTA:
            return Cylinder(aortic, axes_about(self.centre("aorta_centre") - aortic, mitral - aortic))
        return Cylinder.through(self.part("mitral_ring"), self.centre("la_centre"), aortic)


def _root_surface() -> tuple[Points, Floats]:
    """Points and normals on the side of the mean aorta, away from its two ends."""
    model = load_heart_model()
    distance = model.distances["aorta"]
    near = np.abs(distance) < 1
    normals = unit(
        np.stack([np.gradient(distance, axis=axis) for axis in range(3)], axis=-1)[near]
        @ np.linalg.inv(model.grid.affine[:3, :3])
    )
    points = model.grid.to_world(np.argwhere(near)) - distance[near, None] * normals
    base = model.mean[model.parts["aortic_ring"]].mean(axis=0)
    axis = unit(model.mean[model.parts["aorta_centre"]][0] - base)
    side = np.flatnonzero((np.abs(normals @ axis) < 0.6) & (np.abs((points - base) @ axis - 16) < 15))
    chosen = np.random.default_rng(0).choice(side, ROOT_POINTS, replace=False)
    return points[chosen], normals[chosen]


def _disease_modes(points: Points) -> Floats:
    """What a healthy cohort at end-diastole lacks: contraction, dilation, and valves of another size and place."""
    model = load_heart_model()
    mitral, aortic, apex, aorta = (
        model.mean[model.parts[name]].mean(axis=0) for name in ("mitral_ring", "aortic_ring", "apex", "aorta_centre")
    )
    base = 0.65 * mitral + 0.35 * aortic
    axis, root = unit(apex - base), axes_about(aorta - aortic, mitral - aortic)
    height, root_height = ((points - base) @ axis)[:, None], ((points - aortic) @ root[2])[:, None]
    radial, root_radial = points - base - height * axis, points - aortic - root_height * root[2]
    level = np.clip(height / np.linalg.norm(apex - base), 0, 1)
    in_root = np.exp(
        -((np.minimum(root_height, 0) / 14) ** 2) - (np.linalg.norm(root_radial, axis=1)[:, None] / 26) ** 4
    )
    near_mitral = np.exp(-((((points - mitral) @ axis)[:, None] / 10) ** 2)) * (1 - in_root)
    return np.stack(
        [
            WIDTH_SPREAD * radial * np.minimum(0.3 + 2.5 * level, 1) * (1 - in_root),
            0.2 * radial * level**2,
            *(direction * level * 6 for direction in np.eye(3)),
            *(0.05 * np.outer(along, direction) for along in (points - base).T for direction in np.eye(3)),
            0.2 * near_mitral * (points - mitral - ((points - mitral) @ axis)[:, None] * axis),
            0.15 * in_root * root_radial,
            *(direction * in_root * 2 for direction in root),
            *(direction * in_root * 0.2 * np.maximum(root_height, 0) for direction in root[:2]),
        ]
    )


@cache
def _shape_model() -> _ShapeModel:
    model = load_heart_model()
    wall = np.arange(len(model.mean))[model.parts["lv_endo"]][::3]
    root, root_normals = _root_surface()
    mean = np.concatenate([model.mean[wall], root, model.mean])
    root_modes = np.repeat(model.modes[:, model.parts["aortic_ring"]].mean(axis=1, keepdims=True), len(root), axis=1)
    modes = np.concatenate([model.modes[:, wall], root_modes, model.modes], axis=1)
    normals = np.concatenate([vertex_normals(model.mean, model.faces)[wall], root_normals])
    return _ShapeModel(mean, np.concatenate([modes, _disease_modes(mean)]), normals)


def _edges(lumen: Array, grid: Grid, points: Points, normals: Floats, reach: int) -> tuple[Floats, Floats]:
    """How far along each normal the steepest fall out of the blood lies, and that fall from 0 to 1."""
    offsets = np.arange(-reach - 2.0, reach + 3)
    profile = sample(lumen, grid, points[:, None] + offsets[:, None] * normals[:, None], np.nan) / 255
    # Blood must lie just inside, which rules out the specks between trabeculae.
    fall = np.nan_to_num((profile[:, :-4] + profile[:, 1:-3]) / 2 - np.minimum(profile[:, 3:-1], profile[:, 4:]))
    fall *= np.nan_to_num(1 - np.abs(profile[:, 2:-2] - 0.5) * 0.3)
    best = (fall * (1 - 0.5 * (offsets[2:-2] / reach) ** 2)).argmax(axis=1)
    return offsets[2:-2][best], np.maximum(fall[np.arange(len(best)), best], 0)


def start_from(pose: Pose) -> ShapeFit:
    weights = np.zeros(len(_shape_model().modes))
    weights[len(load_heart_model().modes)] = pose.widening / WIDTH_SPREAD
    return ShapeFit(pose.transform, weights)


def fit_shape(lumen: Array, grid: Grid, start: ShapeFit) -> ShapeFit:
    """Alternate weighted Horn alignment and a regularised fit of the modes, on a gamma map with thin walls dark."""
    shape = _shape_model()
    count = len(shape.normals)
    mean, modes = shape.mean[:count], shape.modes[:, :count]
    along = np.einsum("kni,ni->nk", modes, shape.normals)
    # Small changes of pose are solved with the modes, or the two steps would take many turns to agree.
    arms = mean - mean.mean(axis=0)
    rigid = np.column_stack([shape.normals, np.cross(arms, shape.normals), (arms * shape.normals).sum(axis=1)])
    design = np.column_stack([along, rigid])
    prior = np.diag(np.concatenate([np.ones(len(modes)), np.array([4, 4, 4, 0.08, 0.08, 0.08, 0.03]) ** -2.0]))
    pose, weights = start.pose, start.weights
    for reach in SEARCH_MM:
        points = mean + np.tensordot(weights, modes, axes=1)
        offset, strength = _edges(lumen, grid, pose(points), unit(shape.normals @ pose.matrix.T), reach)
        trust = EVIDENCE * strength**2 / (1 + (offset / (0.6 * reach)) ** 2) + 1e-9
        wanted = offset / pose.scale + along @ weights
        step = np.linalg.solve((design.T * trust) @ design + prior, design.T @ (trust * wanted))
        weights, (shift, turn, growth) = step[: len(modes)], np.split(step[len(modes) :], [3, 6])
        pose = horn_alignment(mean, pose(mean + shift + np.cross(turn, arms) + growth * arms), trust + 0.1 * EVIDENCE)
    support = strength * np.exp(-((offset / 3) ** 2))
    seen = grid.contains(pose(points))
    ventricle, root = (
        float(support[part].sum() / max(seen[part].sum(), 30)) for part in np.split(np.arange(count), [-ROOT_POINTS])
    )
    return ShapeFit(pose, weights, ventricle, root)
