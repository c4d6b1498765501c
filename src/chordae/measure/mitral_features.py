"""The 187 features of the mitral annulus's shape and motion (On et al.), from six tracked points."""

import numpy as np

from chordae.algorithms.ellipse import Ellipse, fit_ellipse
from chordae.core.arrays import Floats, Mask, Points, Vector
from chordae.core.long_axis import AROUND_THE_RING, POINT_NAMES
from chordae.measure.rings import saddle_height

PHASES = (0, 5, 10, 15, 20, 25)
"""In thirtieths of the beat, from the R wave."""
FRACTIONS = np.array(PHASES) / 30
NEAR_GAP = 0.25
"""Frames that are closer than this share of the usual gap show the same moment."""
SIZES = ("area", "perimeter", "a", "b", "ratio", "eccentricity", "height")
TURNS = ("normal_x", "normal_y", "normal_z", "tilt", "rotation")
FEATURE_NAMES = (
    *(f"{size}_cp{phase}" for size in SIZES for phase in PHASES),
    *(f"{turn}_cp{phase}" for turn in TURNS for phase in PHASES[1:]),
    *(
        f"u_{part}_p{point}_cp{phase}_{phase - 5}"
        for part in ("x", "y", "z", "mag")
        for point in range(len(POINT_NAMES))
        for phase in PHASES[1:]
    ),
)


def gaps_to_next(phases: Floats) -> tuple[Floats, Mask]:
    """The share of the beat from each frame to the next, and whether the next is truly another moment.

    A last frame at about 100 % is the first again, and the noise between the two would pass for very quick motion.
    """
    gaps = (np.roll(phases, -1) - phases) % 1
    return gaps, np.minimum(gaps, 1 - gaps) > NEAR_GAP * np.median(gaps)


def at_phases(track: Floats, phases: Floats, wanted: Floats) -> Floats:
    """(frames, ...) values at `phases` of a repeating beat, interpolated to the `wanted` ones."""
    # Of frames that show the same moment the earliest counts, so that sizes at the R wave are the first frame's.
    kept: list[int] = []
    for frame, phase in enumerate(phases):
        if np.all(np.abs((phases[kept] - phase + 0.5) % 1 - 0.5) > NEAR_GAP / len(phases)):
            kept.append(frame)
    cycle = phases[kept]

    # A cubic spline, written out because SciPy's takes a tenth of the whole command to import. It is not
    # shape-preserving: those treat each coordinate apart, so turning the patient would change the result.
    def basis(at: Floats) -> Floats:
        apart = (at[:, None] - cycle) % 1
        return np.c_[np.square(apart * (1 - apart)), np.ones(len(at))]

    # The kinks that the knots make in the third derivative must cancel round the beat.
    system = np.vstack([basis(cycle), np.r_[np.ones(len(cycle)), 0]])
    weights = np.linalg.solve(system.T, basis(wanted).T)[:-1]
    return np.tensordot(weights, track[kept], (0, 0))


def annulus_ellipse(points: Points) -> Ellipse:
    """Through P0 to P5. In a heart that is not mirrored, its normal points to the apex."""
    ring = points[list(AROUND_THE_RING)] - points.mean(axis=0)
    anterolateral = points[0] - points[1] + points[5] - points[4]
    return fit_ellipse(points, np.cross(ring, np.roll(ring, -1, axis=0)).sum(axis=0), anterolateral)


def annulus_features(points: Points, to_apex: Vector | None = None) -> dict[str, float]:
    """By `FEATURE_NAMES`, from (6 phases, 6 points, 3) positions at `FRACTIONS` of the beat. In mm, mm² and degrees.

    The axes are those of the first ellipse: x along its major axis toward the anterolateral side, y along its minor
    axis toward the anteroseptal side, and z toward the apex. Only a mirrored heart needs `to_apex`.
    """
    ellipses = [annulus_ellipse(six) for six in points]
    axes = ellipses[0].axes
    facing = 1 if to_apex is None else np.copysign(1, axes[2] @ to_apex)
    axes = axes * np.array([[1], [1], [facing]])
    sizes = [
        (one.area, one.perimeter, one.a, one.b, one.b / one.a, one.eccentricity, saddle_height(six))
        for one, six in zip(ellipses, points, strict=True)
    ]
    turns = []
    for ellipse in ellipses[1:]:
        major, normal = axes @ ellipse.axes[0], axes @ ellipse.axes[2] * facing
        rotation = (np.degrees(np.arctan2(major[1], major[0])) + 90) % 180 - 90
        turns.append((*normal, np.degrees(np.arctan2(np.hypot(*normal[:2]), normal[2])), rotation))
    steps = np.diff(points, axis=0) @ axes.T
    moves = np.concatenate([steps, np.linalg.norm(steps, axis=-1, keepdims=True)], axis=-1)
    values = np.concatenate([np.transpose(part).ravel() for part in (sizes, turns, moves)])
    return dict(zip(FEATURE_NAMES, values.tolist(), strict=True))
