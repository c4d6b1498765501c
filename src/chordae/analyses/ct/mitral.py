"""The mitral annulus: the posterior leaflet's hinge from trigone to trigone, and the saddle's horn between them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from chordae.algorithms.loops import Cylinder, even_angles, smooth_periodic, wrapped
from chordae.analyses.ct.blood import Phase
from chordae.analyses.ct.left_heart import FOREIGN
from chordae.analyses.ct.root import RING_POINTS, basal_plane, section
from chordae.analyses.ct.wall import ANGLES, RADIAL_STEP_MM, Wall, trace_wall
from chordae.core.arrays import Array, Floats, Points, Vector
from chordae.core.labels import Label

LEAFLET_SLOPES = np.arange(-70.0, 21, 10)
FREE_WALL = np.abs(wrapped(ANGLES)) > np.radians(50)
"""Where the annulus lies on a wall, and not against the outflow tract."""
W = dict(leaf=8.0, corner=1.0, muscle=0.5, prior=9.0, sharp=6.0, cutoff=2.5, curtain=3.0, tilt=0.3)


@dataclass(frozen=True, eq=False)
class Inflow:
    wall: Wall
    evidence: Floats
    """(angles, heights): how much each place looks like the leaflet's hinge."""


def _muscle_ends(wall: Wall) -> Floats:
    """High where thick muscle lies behind the wall below a place and not above it."""
    behind = np.rint((wall.radius[..., None] + np.arange(2.5, 6.6)) / RADIAL_STEP_MM).astype(int)
    values = np.take_along_axis(wall.contrast, np.minimum(behind, wall.contrast.shape[2] - 1), axis=2).mean(axis=2)
    return -ndimage.gaussian_filter1d(np.exp(-((values / 0.2) ** 2)), 3, axis=1, order=1) * 3 * np.sqrt(2 * np.pi)


def trace_inflow(phase: Phase, chambers: Array, border: Points, atrium: Vector, aortic: Vector, size: float) -> Inflow:
    """Unroll the wall round the points that the cut found."""
    rough = Cylinder.through(border, atrium, aortic).loop(border, len(ANGLES), 2.5, 2.0)
    cylinder = Cylinder(rough.mean(axis=0), Cylinder.through(rough[FREE_WALL], atrium, aortic).axes)
    angle, _, radius = cylinder.from_world(rough)
    usual = np.interp(ANGLES, angle, radius, period=2 * np.pi)
    return read_inflow(trace_wall(phase, chambers, (Label.AORTA, FOREIGN), cylinder, (-18 * size, 16 * size), usual))


def read_inflow(wall: Wall) -> Inflow:
    signs = W["leaf"] * np.minimum(wall.leaflets(LEAFLET_SLOPES), 0.25) + W["corner"] * wall.corners()
    signs += W["muscle"] * _muscle_ends(wall)
    return Inflow(wall, signs * (0.4 + 0.6 * wall.trust))


def _hinge_heights(inflow: Inflow, expected: Floats, tolerance_mm: float) -> Floats:
    """The best plane first, so that no local dark streak can capture the ring; then the bends away from it."""
    wall, angles = inflow.wall, ANGLES[FREE_WALL]
    score = inflow.evidence - ((wall.heights - expected[:, None]) / tolerance_mm) ** 2 / 2
    shift, lean, roll = (
        values.reshape(-1, 1) for values in np.meshgrid(np.arange(-12, 12.1), *[np.arange(-6, 6.1, 1.5)] * 2)
    )
    planes = expected[FREE_WALL] + shift + lean * np.cos(angles) + roll * np.sin(angles)
    tilt = np.hypot(lean, roll)[:, 0] / np.median(wall.radius)
    totals = wall.along(ndimage.gaussian_filter1d(score, 1.2, axis=1), planes, angles).mean(axis=1)
    heights = planes[np.argmax(totals - 0.2 * (tilt / W["tilt"]) ** 2)]
    for reach in (2.5, 2.0, 1.5, 1.5):
        weight = softmax(W["sharp"] * score[FREE_WALL] - ((wall.heights - heights[:, None]) / reach) ** 2 / 2, axis=1)
        sure = np.maximum((weight * inflow.evidence[FREE_WALL]).sum(axis=1), 0) + 0.1
        heights = smooth_periodic(angles, weight @ wall.heights, sure, angles, W["cutoff"], 2.0)
    return heights


def find_annulus(
    inflow: Inflow, root: Wall, hinges: Points, size: float, expected: Points | None = None, tolerance_mm: float = 0.0
) -> tuple[Points, float]:
    """The closed ring, starting at the horn, and the share of its free wall that was seen."""
    wall = inflow.wall
    centres = np.zeros(len(ANGLES))
    if expected is not None:
        angle, height, _ = wall.cylinder.from_world(expected)
        centres = np.interp(ANGLES, angle, height, period=2 * np.pi)
    heights = _hinge_heights(inflow, centres, tolerance_mm or W["prior"])
    radius, trust = (wall.along(values, heights, ANGLES[FREE_WALL]) for values in (wall.radius, wall.trust))

    plane = basal_plane(hinges, root)
    curtain = section(root, plane, -W["curtain"] * size)[0][np.abs(wrapped(ANGLES)) < np.radians(35)]
    horn_angle, horn_height, horn_radius = wall.cylinder.from_world(curtain)
    angles, weights = (
        np.concatenate([ANGLES[FREE_WALL], horn_angle]),
        np.concatenate([trust + 0.05, np.full(len(curtain), 0.6)]),
    )
    at = even_angles(RING_POINTS)
    heights = smooth_periodic(angles, np.concatenate([heights, horn_height]), weights + 0.3, at, 4.5)
    radius = smooth_periodic(angles, np.concatenate([radius, horn_radius - 0.6]), weights, at, 4.5, 1.5)
    return wall.cylinder.to_world(at, heights, radius), float(np.mean(trust > 0.3))
