"""Both valves through the beat: refined in each frame, checked against the other frames, and smoothed."""

from dataclasses import dataclass

import numpy as np

from chordae.algorithms.carry import carried
from chordae.algorithms.loops import Cylinder, wrapped
from chordae.algorithms.trajectories import FEWEST_FRAMES, consensus, smooth_paths
from chordae.analyses.ct.mitral import Inflow, find_annulus
from chordae.analyses.ct.root import HINGES, Root, basal_ring, find_hinges
from chordae.core.arrays import Floats, Points
from chordae.core.errors import Refusal
from chordae.measure.rings import evenly_spaced

AGREEMENT_MM = 2.0
"""How firmly a frame's second reading is drawn to where the other frames expect it."""
SMOOTHING_BEATS = 0.06
TRIGONE_DEGREES = 50
"""From the middle of the curtain to each trigone, seen from the annulus's centre."""
POSTERIOR_POINTS = 49
FARTHEST_CORRECTION_MM = 15
"""Farther away, a point is likelier misnamed than right, and the traced wall does not reach it."""


@dataclass(frozen=True, eq=False)
class Valves:
    """Each array has frames first."""

    hinges: Points
    aortic: Points
    mitral: Points
    aortic_seen: Floats
    """The share of the ring that lies on a clear edge."""
    mitral_seen: Floats
    aortic_jump: Floats
    """How far the ring lies from where the other frames expect it, in mm."""
    mitral_jump: Floats


def follow_valves(
    roots: list[Root], inflows: list[Inflow], volumes: Floats, cyclic: bool, size: float, given: Points
) -> Valves:
    """`volumes` are the ventricle's, and tell how far each frame has contracted. `given` hinges are NaN where not."""
    frames = range(len(roots))
    second_look = len(roots) >= FEWEST_FRAMES

    def settle(paths: Points) -> tuple[Points, Floats]:
        jump = np.linalg.norm(paths - consensus(paths, volumes, cyclic), axis=2).mean(axis=1)
        return smooth_paths(paths, volumes, cyclic, SMOOTHING_BEATS * len(roots)), jump

    hinges = np.array([find_hinges(root) for root in roots])
    if second_look:
        expected = consensus(hinges, volumes, cyclic)
        hinges = np.array([find_hinges(roots[n], expected[n], AGREEMENT_MM) for n in frames])
    hinges, aortic_jump = settle(hinges)
    hinges = corrected(hinges, given, HINGES, cyclic)
    aortic, aortic_seen = zip(*(basal_ring(roots[n].wall, hinges[n]) for n in frames), strict=True)

    found = [find_annulus(inflows[n], roots[n].wall, hinges[n], size) for n in frames]
    if second_look:
        expected = consensus(np.array([ring for ring, _ in found]), volumes, cyclic)
        found = [find_annulus(inflows[n], roots[n].wall, hinges[n], size, expected[n], AGREEMENT_MM) for n in frames]
    mitral, mitral_jump = settle(np.array([ring for ring, _ in found]))
    mitral_seen = np.array([seen for _, seen in found])
    return Valves(hinges, np.array(aortic), mitral, np.array(aortic_seen), mitral_seen, aortic_jump, mitral_jump)


def corrected(found: Points, given: Points, names: tuple[str, ...], cyclic: bool) -> Points:
    """(frames, points, 3) paths through the given points, whose shift carries over to the frames that are NaN."""
    moves = np.nan_to_num(np.linalg.norm(given - found, axis=2)).max(axis=0)
    if moves.max() > FARTHEST_CORRECTION_MM:
        raise Refusal(
            f"The given {names[moves.argmax()]} lies {moves.max():.0f} mm from where the scan shows it, and at most "
            f"{FARTHEST_CORRECTION_MM} mm can be corrected. Check its name and frame, or give labels instead."
        )
    return found + carried(given - found, cyclic)


def _mitral_frame(mitral: Points, aortic: Points, apex: Points) -> Cylinder:
    """Angle zero faces the aorta and heights rise into the atrium, which puts the left trigone at a positive angle."""
    return Cylinder.through(mitral, 2 * mitral.mean(axis=0) - apex, aortic.mean(axis=0))


def _at_angles(ring: Points, frame: Cylinder, angles: Floats) -> Points:
    own = frame.from_world(ring)[0]
    return np.stack([np.interp(angles, own, axis, period=2 * np.pi) for axis in ring.T], axis=1)


def find_trigones(mitral: Points, aortic: Points, apex: Points) -> Points:
    """The left and right trigones, where the aorto-mitral curtain ends. They show no edge of their own in CT."""
    return _at_angles(mitral, _mitral_frame(mitral, aortic, apex), np.radians([TRIGONE_DEGREES, -TRIGONE_DEGREES]))


def posterior_segment(mitral: Points, aortic: Points, apex: Points, trigones: Points) -> Points:
    """The annulus from the left trigone round the free wall to the right one."""
    frame = _mitral_frame(mitral, aortic, apex)
    left, right = frame.from_world(trigones)[0]
    way = np.sign(wrapped(left - right))
    angles = np.linspace(left, right + way * 2 * np.pi, 4 * POSTERIOR_POINTS)
    return evenly_spaced(_at_angles(mitral, frame, angles), POSTERIOR_POINTS)
