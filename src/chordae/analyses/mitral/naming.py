"""Which slice is which view, and which hinge is which point: by content, by geometry, and by the user's word."""

from dataclasses import dataclass
from itertools import combinations, permutations, product

import numpy as np

from chordae.algorithms.alignment import axes_about, unit
from chordae.analyses.mitral.evidence import Candidate
from chordae.analyses.mitral.locate import CONVINCING, DOUBTFUL, Valve, valve_between
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.errors import Refusal
from chordae.core.long_axis import VIEW_NAMES, VIEW_POINTS

Given = dict[str, dict[int, Vector]]
"""Points by name and frame."""

GEOMETRY_ODDS = 2.0
"""As a logarithm: the network overrules the name that a view's place suggests when nine in ten votes are against it."""
UNLIKELY = 0.02
USABLE, BY_USER, BARRED = 10.0, 100.0, -1000.0
"""Scores, each of which outweighs all the evidence below it."""
ELSEWHERE_MM = 20.0
"""Given hinges this far from the valve that was found are on another one."""
FIRST_POINT_DEG = {"2ch": -60, "3ch": 0, "4ch": 60}
"""Where each view's first point usually lies round the ring."""
RING_ODDS, HEAD_ODDS = 6.0, 2.0


@dataclass(frozen=True, eq=False)
class Chosen:
    key: str
    """Its name in `request.views`."""
    candidate: Candidate
    valve: Valve


def choose_slices(found: dict[str, list[Candidate]], given: Given) -> dict[str, Chosen]:
    """A slice for each view that has one, and no series twice."""
    scores = {
        (key, name): [_fit(key, one, name, given) for one in slices]
        for key, slices in found.items()
        for name in VIEW_POINTS
    }

    def usable(keys: tuple[str, ...]) -> list[tuple[str, str]]:
        return [pair for pair in zip(keys, VIEW_POINTS, strict=True) if max(scores.get(pair, [0])) > 0]

    # There are at most a dozen series, so every choice can be tried. Blanks stand for views that are missing.
    choices = map(usable, permutations([*found, "", ""], len(VIEW_POINTS)))
    chosen = {}
    for key, name in max(choices, key=lambda pairs: sum(max(scores[pair]) for pair in pairs)):
        candidate = found[key][int(np.argmax(scores[key, name]))]
        chosen[name] = Chosen(key, candidate, _valve(candidate, name, given))
    for name in VIEW_POINTS:
        if name not in chosen and len(_placed(name, given)):
            raise Refusal(
                f"The given {name} points do not lie in one {VIEW_NAMES[name]} view with a valve that can be found. "
                f"Give both {' and '.join(VIEW_POINTS[name])} on the same series, and name that with --series."
            )
    return chosen


def _placed(name: str, given: Given) -> Points:
    return np.array([at for point in VIEW_POINTS[name] for at in given.get(point, {}).values()]).reshape(-1, 3)


def _votes(valve: Valve, name: str) -> Floats:
    """(2 hinges, the view's 2 points)."""
    first = 2 * list(VIEW_POINTS).index(name)
    return valve.votes[:, first : first + 2]


def _fit(key: str, candidate: Candidate, name: str, given: Given) -> float:
    """Above zero if the slice can be that view."""
    valve, placed = candidate.valve, _placed(name, given)
    score = BARRED
    if valve and valve.is_in_long_axis:
        share, by_place = _votes(valve, name).sum() / 2, key.startswith(name)
        # A second four-chamber view must not stand in for a missing three-chamber one.
        possible = (share > 0.6 and valve.certainty >= CONVINCING) or (by_place and share > 0.1) or len(placed)
        score = USABLE + valve.certainty + np.log(share + UNLIKELY) + GEOMETRY_ODDS * by_place if possible else BARRED
    if not len(placed):
        return float(score)
    if not candidate.view.holds(placed) or (score < 0 and not all(point in given for point in VIEW_POINTS[name])):
        return BARRED
    return float(BY_USER + max(score, 0) - 4 * np.abs(candidate.view.height(placed)).mean())


def _valve(candidate: Candidate, name: str, given: Given) -> Valve:
    valve = candidate.valve
    if all(point in given for point in VIEW_POINTS[name]):
        hinges = np.array([given[point][min(given[point])] for point in VIEW_POINTS[name]])
        if np.linalg.norm(hinges[1] - hinges[0]) < ELSEWHERE_MM / 2:
            raise Refusal(
                f"The two {name} points are less than a centimetre apart. Place one on each side of the valve."
            )
        if not valve or valve.certainty < DOUBTFUL or np.linalg.norm((valve.hinges - hinges).mean(0)) > ELSEWHERE_MM:
            return valve_between(hinges, candidate.view, candidate.network)
    assert valve
    return valve


def first_hinges(chosen: dict[str, Chosen], given: Given, head_known: bool) -> dict[str, int]:
    """Which of each view's two hinges is its first point. Decided together, since all lie on one ring."""
    axis = unit(np.mean([one.valve.to_apex for one in chosen.values()], axis=0))
    across = {name: axes_about(axis, one.valve.hinges[0] - one.valve.hinges[1])[0] for name, one in chosen.items()}
    leanings = {}
    for name, one in chosen.items():
        either_view = one.valve.votes.reshape(2, -1, 2).sum(axis=1) + UNLIKELY
        leanings[name] = np.log(np.trace(either_view) / np.trace(either_view[::-1])) / 2
        # The anterior wall is the upper one, and little else tells the sides of a two-chamber view apart.
        leanings[name] += HEAD_ODDS * across[name][2] * (name == "2ch" and head_known)
        sides = [
            sign * (at - one.valve.hinges.mean(axis=0)) @ across[name]
            for sign, point in zip((1, -1), VIEW_POINTS[name], strict=True)
            for at in given.get(point, {}).values()
        ]
        leanings[name] += BY_USER * np.sign(sum(sides))

    def fit(signs: dict[str, int]) -> float:
        expected = {
            (one, other): np.cos(np.radians(FIRST_POINT_DEG[one] - FIRST_POINT_DEG[other]))
            for one, other in combinations(signs, 2)
        }
        ring = sum(
            signs[one] * signs[other] * across[one] @ across[other] * cos for (one, other), cos in expected.items()
        )
        return float(sum(signs[name] * leanings[name] for name in signs) + RING_ODDS * ring)

    best = max((dict(zip(chosen, signs, strict=True)) for signs in product((1, -1), repeat=len(chosen))), key=fit)
    return {name: int(sign < 0) for name, sign in best.items()}
