"""Where a valve lies, from its landmarks, and the grids that are cut about it."""

import numpy as np

from chordae.algorithms.alignment import Transform, horn_alignment
from chordae.algorithms.warps import offsets
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.atlas import LANDMARKS
from chordae.core.errors import Refusal
from chordae.core.grid import Grid

Landmarks = dict[str, Vector]


def _ring(degrees: float, radius: float, height: float) -> Points:
    angles = np.radians(degrees + 120 * np.arange(3))
    return np.stack([radius * np.cos(angles), radius * np.sin(angles), np.full(3, height)], axis=1)


USUAL: Landmarks = dict(zip(LANDMARKS, [*_ring(0, 1, 0), *_ring(60, 1.09, 1.37)], strict=True))
"""A usual valve's landmarks, in units of its radius, with the blood flowing along z. This is how a heart is built:
seen from the aorta, the left, non-coronary and right cusps follow one another anticlockwise."""
USUAL_CUSP_CENTRES = _ring(0, 0.7, 0.6)
RADIUS_MM = (6.0, 22.0)
MOST_MISFIT = 0.36
"""How far landmarks may lie from those of a usual valve, as a share of its radius."""
ROOT = (1.9, -0.9, 2.2)
"""The radius, bottom and top of the cylinder that holds the root with some outflow tract and aorta."""
VALVE = (1.65, -0.45, 1.95)
"""Those of the cylinder that holds the cusps and the wall about them."""


def aligned(source: Landmarks, target: Landmarks, mirrored: bool) -> Transform:
    """The turn, scale and shift, after a reflection if `mirrored`, that best matches the landmarks they share."""
    names = [name for name in source if name in target]
    flip = np.diag([-1.0 if mirrored else 1.0, 1.0, 1.0])
    start, end = (np.array([points[name] for name in names]) for points in (source, target))
    fit = horn_alignment(start @ flip, end, np.ones(len(names)))
    return Transform(fit.matrix @ flip, fit.shift)


def misfit(pose: Transform, points: Landmarks) -> float:
    """The root mean square distance in mm of landmarks from those of the usual valve in that pose."""
    return float(np.sqrt(np.mean([np.sum((pose(USUAL[name]) - point) ** 2) for name, point in points.items()])))


def possible_hands(given: Landmarks) -> list[bool]:
    """Whether the valve may be as `USUAL` is (False) or its mirror image (True). Three points allow both."""
    if len(given) < 3:
        raise Refusal(
            f"cusps needs three landmarks in one frame, and has {len(given)}. With --points, give any three of: "
            f"{', '.join(LANDMARKS)}. `chordae review` places them. Or give a segmentation with --labels."
        )
    if np.ptp(list(given.values()), axis=0).max() < RADIUS_MM[0]:
        raise Refusal(
            "The landmarks lie almost in one place. Check that they are in millimetres, and place them again."
        )
    poses = {mirrored: aligned(USUAL, given, mirrored) for mirrored in (False, True)}
    if not RADIUS_MM[0] <= (radius := poses[False].scale) <= RADIUS_MM[1]:
        raise Refusal(
            f"The landmarks imply an annulus {2 * radius:.0f} mm across, and {2 * RADIUS_MM[0]:g} to "
            f"{2 * RADIUS_MM[1]:g} mm can be measured. Check their places and names, and the scan's voxel size."
        )
    hands = [mirrored for mirrored, pose in poses.items() if misfit(pose, given) <= MOST_MISFIT * radius]
    if not hands:
        raise Refusal(
            f"The landmarks ({', '.join(given)}) do not lie as those of an aortic valve do. A hinge is the lowest "
            "point of a cusp's attachment, and a commissure the top of where two cusps meet. Check places and names."
        )
    return hands


def moved(points: Landmarks, transform: Transform) -> Landmarks:
    return {name: transform(point) for name, point in points.items()}


def box_about(pose: Transform, cylinder: tuple[float, float, float], spacing: float) -> Grid:
    """A grid whose slices cross the flow. `pose` takes `USUAL` to the valve."""
    radius, bottom, top = cylinder
    shape = np.ceil(np.array([top - bottom, 2 * radius, 2 * radius]) * pose.scale / spacing).astype(int)
    steps = pose.matrix.T[::-1] / pose.scale * spacing
    return Grid.from_axes(tuple(shape), pose(np.array([0, 0, (top + bottom) / 2])) - (shape - 1) / 2 @ steps, steps)


def from_axis(box: Grid) -> Floats:
    """Each row and column's distance from the middle of a box, as a share of its half width."""
    _, rows, columns = offsets(box)
    return np.hypot(rows[:, None], columns) / rows[-1]
