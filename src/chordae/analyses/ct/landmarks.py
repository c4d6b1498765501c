"""The apex, the trigones and the annulus between them, which follow from the chambers and rings."""

import numpy as np

from chordae.algorithms.alignment import lengths, unit
from chordae.algorithms.loops import Cylinder, wrapped
from chordae.algorithms.parts import bounds, largest_part, positions
from chordae.analyses.ct.placed import through_placed
from chordae.core.arrays import Floats, Mask, Points, Vector
from chordae.core.corrections import PlacedPoints
from chordae.core.grid import Grid
from chordae.measure.rings import evenly_spaced

APEX_CAP_MM = 2.0
TRIGONES = ("left_trigone", "right_trigone")
TRIGONE_ANGLES = np.radians([50, -50])
"""From the middle of the aorto-mitral curtain to its ends, seen from the annulus's centre. CT shows no edge there."""
POSTERIOR_POINTS = 49


def find_apex(cavity: Mask, grid: Grid, base: Vector) -> Vector:
    """The cavity's point farthest from the base, averaged over its tip to fall between voxels."""
    box = bounds(cavity)
    # A given label map may have stray specks, and the farthest would be taken for the apex.
    offsets = positions(largest_part(cavity[box]), grid.part(box)) - base
    distance = lengths(offsets)
    weight = np.maximum(distance - (distance.max() - APEX_CAP_MM), 0)
    return base + unit(weight @ offsets) * (weight @ distance / weight.sum() + APEX_CAP_MM / 2)


def _at_angles(ring: Points, axis: Cylinder, angles: Floats) -> Points:
    own = axis.from_world(ring)[0]
    return np.stack([np.interp(angles, own, values, period=2 * np.pi) for values in ring.T], axis=1)


def _posterior_segment(mitral: Points, axis: Cylinder, trigones: Points) -> Points:
    """The annulus from the left trigone round the free wall to the right one."""
    left, right = axis.from_world(trigones)[0]
    way = np.sign(wrapped(left - right))
    angles = np.linspace(left, right + way * 2 * np.pi, 4 * POSTERIOR_POINTS)
    return evenly_spaced(_at_angles(mitral, axis, angles), POSTERIOR_POINTS)


def trigones_and_posterior(points: dict[str, Points], placed: PlacedPoints, cyclic: bool) -> dict[str, Points]:
    """From the rings and the apex in `points`."""
    rings, roots, apices = points["mitral_annulus"], points["aortic_annulus"].mean(axis=1), points["apex"][:, 0]
    # Angle zero faces the aorta and heights rise into the atrium, which puts the left trigone at a positive angle.
    axes = [Cylinder.away_from(*frame) for frame in zip(rings, apices, roots, strict=True)]
    found = np.array([_at_angles(ring, axis, TRIGONE_ANGLES) for ring, axis in zip(rings, axes, strict=True)])
    trigones = through_placed(found, TRIGONES, placed, cyclic)
    posterior = np.array([_posterior_segment(*frame) for frame in zip(rings, axes, trigones, strict=True)])
    return {"mitral_posterior": posterior, "left_trigone": posterior[:, :1], "right_trigone": posterior[:, -1:]}
