"""Tells cine planes apart by where they lie around the left ventricle's long axis."""

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

from chordae.core.arrays import Floats, Vector
from chordae.core.long_axis import VIEW_NAMES
from chordae.core.study import Kind, Recognition
from chordae.io.dicom.stacks import Stack, middle_frames

USUAL_AXIS = np.array([0.62, -0.64, -0.45]) / np.linalg.norm([0.62, -0.64, -0.45])
"""From base to apex in LPS: left, forward and down."""
HEAD = np.array([0.0, 0.0, 1.0])
USUAL_TURNS = {"3ch": 32.0, "2ch": 92.0, "4ch": 158.0}
"""Degrees from the head's direction to each view's normal, about the long axis."""
MIN_STACK_SLICES = 3
MIN_STAND_IN_SLICES = 6
MAX_STACK_TILT = 72
"""Degrees from the usual axis. Hearts vary by 30, and converted stacks are often stored as axial, which is at 63."""
SAME_AXIS = 20
MAX_PLANE_TILT = 18
MIN_TURN_BETWEEN_VIEWS = 20
THROUGH_AXIS_MM = 12
MAX_TRIO_MISFIT = 0.75
VENTRICLE_REACH_MM = 50
MAX_PLANES = 30


def _angle(direction: Vector, other: Vector) -> float:
    return float(np.degrees(np.arccos(min(1.0, abs(float(direction @ other))))))


def _centre(stack: Stack) -> Vector:
    frame = middle_frames(stack.slices)[0]
    size = np.array([frame.pixels.storage.rows, frame.pixels.storage.columns])
    return frame.position + ((size - 1) / 2 * frame.spacing) @ stack.axes[1:]


def recognise_cines(cines: Sequence[Stack]) -> dict[Stack, Recognition]:
    stacks = [cine for cine in cines if len(cine.slices) >= MIN_STACK_SLICES]
    across = [stack for stack in stacks if _angle(stack.axes[0], USUAL_AXIS) <= MAX_STACK_TILT]
    across = across or [stack for stack in stacks if _lies_across_two_views(stack, cines)]
    # A short stack across a valve may lie nearer the usual axis than the ventricle's own does.
    deepest = max((len(stack.slices) for stack in across), default=0)
    deep = (stack for stack in across if len(stack.slices) > deepest / 2)
    short = min(deep, key=lambda stack: _angle(stack.axes[0], USUAL_AXIS), default=None)
    known = short.axes[0] if short else _shared_axis(cines)
    axis = USUAL_AXIS if known is None else known * np.copysign(1, known @ USUAL_AXIS)

    # An axis that was fitted to planes lies in them closely, and one that was assumed only roughly.
    allowed_tilt = MAX_PLANE_TILT * (1 if short else 1.5 if known is None else 0.5)

    found, planes = {}, []
    for cine in cines:
        tilt = _angle(cine.axes[0], axis)
        # Without a stack the axis is a guess, and the mitral analysis can tell a view by its content.
        may_be: Kind | None = "long-axis cine" if not short and len(cine.slices) < MIN_STACK_SLICES else None
        if tilt <= SAME_AXIS and cine in stacks:
            found[cine] = _short_axis(cine)
        elif not short and len(cine.slices) >= MIN_STAND_IN_SLICES:
            reason = "It is a cine stack at an unusual angle for the short axis. It is measured as nothing is better."
            found[cine] = Recognition("other", reason, stands_in_for="short-axis cine")
        elif tilt <= SAME_AXIS:
            reason = "It is a short-axis cine with too few slices for a volume."
            found[cine] = Recognition("other", reason, stands_in_for=may_be if len(cines) > 1 else None)
        elif 90 - tilt <= allowed_tilt:
            planes.append(cine)
        else:
            reason = f"It is a cine neither across nor along the left ventricle: {90 - tilt:.0f}° off its long axis."
            found[cine] = Recognition("other", reason, stands_in_for=may_be)
    return found | _long_axes(planes, axis, _centre(short) if short else None)


def _lies_across_two_views(stack: Stack, cines: Sequence[Stack]) -> bool:
    """Whether single planes fix the stack's normal as the long axis, however the heart lies."""
    normals = [cine.axes[0] for cine in cines if len(cine.slices) == 1]
    along = [normal for normal in normals if 90 - _angle(normal, stack.axes[0]) <= MAX_PLANE_TILT]
    return any(_angle(*pair) >= MIN_TURN_BETWEEN_VIEWS for pair in combinations(along, 2))


def _short_axis(stack: Stack) -> Recognition:
    reason = (
        f"It has {len(stack.slices)} parallel slices {stack.step:.3g} mm apart, each in {stack.frame_count} phases, "
        f"{_angle(stack.axes[0], USUAL_AXIS):.0f}° from the usual short axis."
    )
    if stack.protocol.stress:
        reason += " It was acquired under stress."
    merit = (not stack.protocol.stress, round(len(stack.slices) * stack.step / 40), not stack.protocol.contrast)
    return Recognition("short-axis cine", reason, merit=merit)


def _shared_axis(cines: Sequence[Stack]) -> Vector | None:
    """The direction of the line in which three distinct planes best meet, if that can be a long axis."""
    best, axis = MAX_TRIO_MISFIT, None
    for trio in combinations(cines[:MAX_PLANES], 3):
        normals = np.array([cine.axes[0] for cine in trio])
        if all(_angle(*pair) >= MIN_TURN_BETWEEN_VIEWS for pair in combinations(normals, 2)):
            centres = np.array([_centre(cine) for cine in trio])
            weights, tilts, directions = np.linalg.svd(normals)
            apart_mm = abs(weights[:, 2] @ np.vecdot(normals, centres - centres.mean(axis=0)))
            # In radians. Any three planes nearly share some direction, so an unusual one counts against them.
            misfit = tilts[2] + apart_mm / VENTRICLE_REACH_MM + np.radians(_angle(directions[2], USUAL_AXIS))
            if misfit < best:
                best, axis = misfit, directions[2]
    return axis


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
    lengths = np.linalg.norm(normals, axis=1)
    normals /= lengths[:, None]
    offsets = np.array([plane.axes[0] @ (_centre(plane) - middle) for plane in planes]) / lengths
    turns = np.degrees(np.arctan2(normals[:, 1], normals[:, 0])) % 180
    distances = _distances_from_ventricle(normals, offsets, turns)
    views = _name_views(turns[distances <= THROUGH_AXIS_MM])

    found = {}
    for plane, turn, distance in zip(planes, turns, distances, strict=True):
        if distance > THROUGH_AXIS_MM:
            reason = (
                f"It runs along the heart but {distance:.0f} mm from the left ventricle's axis: a right-heart view."
            )
            # A deep breath can move a true view as far.
            found[plane] = Recognition("other", reason, stands_in_for="long-axis cine")
            continue
        view = views[min(views, key=lambda named: _turn_between(named, turn))]
        reason = (
            f"It holds the left ventricle's long axis, turned {turn:.0f}° about it, as a {VIEW_NAMES[view]} view is."
        )
        if len(views) < len(USUAL_TURNS):
            reason += " Fewer than three views cross there, so a right-heart view cannot be ruled out."
        found[plane] = Recognition("long-axis cine", reason, view, merit=(not plane.protocol.stress,))
    return found


def _distances_from_ventricle(normals: Floats, offsets: Floats, turns: Floats) -> Floats:
    """How far each line passes from the point where most views cross; of equal points, the farthest to the left."""
    # Lines that do not cross are compared where they pass the middle.
    leftmost = max(normals * offsets[:, None], key=lambda point: point[1])
    best, distances = (0, -np.inf), np.abs(normals @ leftmost - offsets)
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
