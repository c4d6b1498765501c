"""A reader's hinges, rings and landmarks, put into a heart that is already segmented."""

from dataclasses import replace

import numpy as np

from chordae.algorithms.carry import carried
from chordae.algorithms.loops import Cylinder, even_angles, wrapped
from chordae.analyses.ct.chambers import move_border
from chordae.analyses.ct.heart import Heart
from chordae.analyses.ct.label_map import check_hinges_can_move
from chordae.analyses.ct.landmarks import TRIGONES, trigones_and_posterior
from chordae.analyses.ct.mitral import curtain
from chordae.analyses.ct.placed import FARTHEST_CORRECTION_MM, through_placed
from chordae.analyses.ct.root import HINGES, basal_ring
from chordae.analyses.ct.settings import Settings
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.corrections import PHASES, Edit, PlacedPoints, of_kind, with_moved_points
from chordae.core.errors import Refusal
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.request import Request
from chordae.core.threads import each_frame

RINGS = {"aortic_annulus": Label.AORTA, "mitral_annulus": Label.LA}
"""With the chamber that each parts from the ventricle."""
EDITS = {"point": (*HINGES, *TRIGONES, "apex"), "ring": tuple(RINGS), "phase": PHASES}
PULL_WIDTH = np.radians(22)
HORN_WIDTH = np.radians(32)
"""The spreads of the bells over which a ring follows a pull, and the mitral horn follows the aortic hinges."""


def correct(scan: Image, heart: Heart, request: Request[Settings]) -> Heart:
    """A shift in one frame carries to all the others, and blends into the shifts of other corrected frames."""
    count, cyclic = scan.frame_count, scan.timing.coverage == "whole"
    moved, points = with_moved_points({}, request.edits), dict(heart.points)
    points["apex"] = through_placed(points["apex"], ("apex",), moved, cyclic)
    if moved.keys() & set(HINGES):
        check_hinges_can_move(request)
        points |= _through_hinges(heart, moved, cyclic)
    for name in RINGS:
        pulls = [edit for edit in of_kind(request.edits, "ring") if edit.name == name]
        points[name] = _pulled(points[name], pulls, cyclic) if pulls else points[name]
    points |= trigones_and_posterior(points, with_moved_points(request.points, request.edits), cyclic)
    changed = [name for name in RINGS if points[name] is not heart.points[name]]
    if not changed:
        return replace(heart, points=points)
    labels = heart.labels.copy()

    def divide(n: int) -> None:
        for name in changed:
            before, after = heart.points[name][n], points[name][n]
            move_border(labels[n], heart.grid, RINGS[name], before, after, points["apex"][n, 0])

    each_frame("Dividing the chambers", divide, count)
    return replace(heart, labels=labels, points=points, meshes={})


def _through_hinges(heart: Heart, moved: PlacedPoints, cyclic: bool) -> dict[str, Points]:
    """The hinges, the ring in their plane, and the mitral ring, whose horn hangs from that plane."""
    found = np.concatenate([heart.points[name] for name in HINGES], axis=1)
    hinges = through_placed(found, HINGES, moved, cyclic)
    aortic = np.array([basal_ring(root, own)[0] for root, own in zip(heart.roots, hinges, strict=True)])
    horn_before, horn = (
        np.array([curtain(root, own, heart.size).mean(axis=0) for root, own in zip(heart.roots, each, strict=True)])
        for each in (found, hinges)
    )
    mitral = heart.points["mitral_annulus"]
    mitral = mitral + _bell(even_angles(mitral.shape[1]), HORN_WIDTH)[:, None] * (horn - horn_before)[:, None]
    rings = {"aortic_annulus": aortic, "mitral_annulus": mitral}
    return rings | {name: hinges[:, [n]] for n, name in enumerate(HINGES)}


def _bell(angles: Floats, width: float) -> Floats:
    return np.exp(-((wrapped(angles) / width) ** 2) / 2)


def _pulled(rings: Points, pulls: list[Edit], cyclic: bool) -> Points:
    shifts = np.full_like(rings, np.nan)
    for pull in pulls:
        shift = carried(shifts, cyclic)[pull.frame] if np.isnan(shifts[pull.frame]).all() else shifts[pull.frame]
        # The aortic ring is defined in the plane of the hinges, so only they can take it out of that.
        shifts[pull.frame] = shift + _pull(rings[pull.frame] + shift, pull.place, pull.name == "aortic_annulus")
    if (farthest := np.nanmax(np.linalg.norm(shifts, axis=2))) > FARTHEST_CORRECTION_MM:
        raise Refusal(
            f"That takes the ring {farthest:.0f} mm from where the scan shows it, and at most "
            f"{FARTHEST_CORRECTION_MM} mm can be corrected. Give labels instead."
        )
    return rings + carried(shifts, cyclic)


def _pull(ring: Points, target: Vector, in_plane: bool) -> Points:
    """The shifts that take a ring through `target`."""
    axis = Cylinder.through(ring, target, ring[0])
    angle, height, radius = axis.from_world(target)
    own_height, own_radius = axis.profile(ring, angle)
    angles = axis.from_world(ring)[0]
    bell = _bell(angles - angle, PULL_WIDTH)
    rise = 0 if in_plane else height - own_height
    return axis.to_world(angles, bell * rise, bell * (radius - own_radius)) - axis.centre
