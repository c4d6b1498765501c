"""Tells cine planes apart by where they lie around the left ventricle's long axis."""

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

from chordae.core.arrays import Floats, Vector
from chordae.core.study import Recognition
from chordae.io.dicom.stacks import Stack

USUAL_AXIS = np.array([0.62, -0.64, -0.45]) / np.linalg.norm([0.62, -0.64, -0.45])
"""From base to apex in LPS: left, forward and down."""
HEAD = np.array([0.0, 0.0, 1.0])
USUAL_TURNS = {"3ch": 32.0, "2ch": 92.0, "4ch": 158.0}
"""Degrees from the head's direction to each view's normal, about the long axis."""
VIEW_NAMES = {"2ch": "two-chamber", "3ch": "three-chamber", "4ch": "four-chamber"}
MIN_STACK_SLICES = 3
MAX_STACK_TILT = 72
"""Degrees from the usual axis. Hearts vary by 30, and converted stacks are often stored as axial, which is at 63."""
SAME_AXIS = 20
MAX_PLANE_TILT = 18
MIN_TURN_BETWEEN_VIEWS = 20
THROUGH_AXIS_MM = 12


def _angle(direction: Vector, other: Vector) -> float:
    return float(np.degrees(np.arccos(min(1.0, abs(float(direction @ other))))))


def _centre(stack: Stack) -> Vector:
    frame = stack.slices[len(stack.slices) // 2].frames[0]
    size = np.array([frame.pixels.storage.rows, frame.pixels.storage.columns])
    return frame.position + ((size - 1) / 2 * frame.spacing) @ stack.axes[1:]


def recognise_cines(cines: Sequence[Stack]) -> dict[Stack, Recognition]:
    stacks = [cine for cine in cines if len(cine.slices) >= MIN_STACK_SLICES]
    across = [stack for stack in stacks if _angle(stack.axes[0], USUAL_AXIS) <= MAX_STACK_TILT]
    # A short stack across a valve may lie nearer the usual axis than the ventricle's own does.
    deepest = max((len(stack.slices) for stack in across), default=0)
    deep = (stack for stack in across if len(stack.slices) > deepest / 2)
    short = min(deep, key=lambda stack: _angle(stack.axes[0], USUAL_AXIS), default=None)
    axis = short.axes[0] if short else _shared_axis([cine.axes[0] for cine in cines])
    axis = axis if axis @ USUAL_AXIS > 0 else -axis

    found, planes = {}, []
    for cine in cines:
        tilt = _angle(cine.axes[0], axis)
        if tilt <= SAME_AXIS and cine in stacks:
            found[cine] = _short_axis(cine)
        elif tilt <= SAME_AXIS:
            found[cine] = Recognition("other", "It is a short-axis cine with too few slices for a volume.")
        elif 90 - tilt <= (MAX_PLANE_TILT if short else 2 * MAX_PLANE_TILT):
            planes.append(cine)
        else:
            reason = f"It is a cine neither across nor along the left ventricle: {90 - tilt:.0f}° off its long axis."
            found[cine] = Recognition("other", reason)
    return found | _long_axes(planes, axis, _centre(short) if short else None)


def _short_axis(stack: Stack) -> Recognition:
    reason = (
        f"It has {len(stack.slices)} parallel slices {stack.step:.3g} mm apart, each in {stack.frame_count} phases, "
        f"{_angle(stack.axes[0], USUAL_AXIS):.0f}° from the usual short axis."
    )
    if stack.protocol.stress:
        reason += " It was acquired under stress."
    merit = (not stack.protocol.stress, round(len(stack.slices) * stack.step / 40), not stack.protocol.contrast)
    return Recognition("short-axis cine", reason, merit=merit)


def _shared_axis(normals: list[Vector]) -> Vector:
    """The direction that lies in the long-axis planes, leaning on the usual one where they do not fix it."""
    along = np.array([normal for normal in normals if _angle(normal, USUAL_AXIS) > 90 - 2 * MAX_PLANE_TILT])
    scatter = along.T @ along if len(along) else np.zeros((3, 3))
    return np.linalg.eigh(scatter - 0.02 * np.outer(USUAL_AXIS, USUAL_AXIS))[1][:, 0]


def _turn_between(turn: float, other: float) -> float:
    return abs((turn - other + 90) % 180 - 90)


def _long_axes(planes: list[Stack], axis: Vector, middle: Vector | None) -> dict[Stack, Recognition]:
    if not planes:
        return {}
    if middle is None:
        middle = np.mean([_centre(plane) for plane in planes], axis=0)
    # An axial stack has no head direction across it; the usual axis stands in.
    reference = axis if _angle(axis, HEAD) > SAME_AXIS else USUAL_AXIS
    lateral = np.cross(HEAD, reference) / np.linalg.norm(np.cross(HEAD, reference))
    across = np.array([np.cross(axis, lateral), lateral])
    # Each plane cuts the mid-ventricular short-axis plane in the line `normal · point = offset`.
    normals = np.array([across @ plane.axes[0] for plane in planes])
    offsets = np.array([plane.axes[0] @ (_centre(plane) - middle) for plane in planes])
    turns = np.degrees(np.arctan2(normals[:, 1], normals[:, 0])) % 180
    distances = _distances_from_ventricle(normals, offsets, turns)
    views = _name_views(turns[distances <= THROUGH_AXIS_MM])

    found = {}
    for plane, turn, distance in zip(planes, turns, distances, strict=True):
        if distance > THROUGH_AXIS_MM:
            reason = (
                f"It runs along the heart but {distance:.0f} mm from the left ventricle's axis: a right-heart view."
            )
            found[plane] = Recognition("other", reason)
            continue
        view = views[min(views, key=lambda named: _turn_between(named, turn))]
        reason = (
            f"It holds the left ventricle's long axis, turned {turn:.0f}° about it, as a {VIEW_NAMES[view]} view is."
        )
        found[plane] = Recognition("long-axis cine", reason, view, merit=(not plane.protocol.stress,))
    return found


def _distances_from_ventricle(normals: Floats, offsets: Floats, turns: Floats) -> Floats:
    """How far each line passes from the point where most views cross; of equal points, the farthest to the left."""
    best, distances = (0, -np.inf), np.zeros(len(offsets))
    for pair in map(list, combinations(range(len(offsets)), 2)):
        if _turn_between(*turns[pair]) >= MIN_TURN_BETWEEN_VIEWS:
            point = np.linalg.solve(normals[pair], offsets[pair])
            trial = np.abs(normals @ point - offsets)
            score = (len(_distinct(turns[trial <= THROUGH_AXIS_MM])), point[1])
            if score > best:
                best, distances = score, trial
    return distances


def _distinct(turns: Floats) -> list[float]:
    kept: list[float] = []
    for turn in turns:
        if all(_turn_between(turn, other) >= MIN_TURN_BETWEEN_VIEWS for other in kept):
            kept.append(float(turn))
    return kept


def _name_views(turns: Floats) -> dict[float, str]:
    """Names for the distinct turns, chosen together so that a heart rotated about its axis keeps three views."""
    distinct = _distinct(turns)
    if len(distinct) > len(USUAL_TURNS):
        return {turn: min(USUAL_TURNS, key=lambda view: _turn_between(turn, USUAL_TURNS[view])) for turn in distinct}
    namings = (dict(zip(distinct, views, strict=True)) for views in permutations(USUAL_TURNS, len(distinct)))
    return min(namings, key=lambda named: sum(_turn_between(turn, USUAL_TURNS[named[turn]]) ** 2 for turn in named))
