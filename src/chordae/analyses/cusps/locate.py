"""Settles the scan's handedness and all six landmarks from three or more rough ones, and tests their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from chordae.algorithms.alignment import Transform
from chordae.algorithms.registration import Pyramid, Stage, register_affine
from chordae.analyses.cusps.images import cut_out
from chordae.analyses.cusps.placement import ROOT, USUAL, Landmarks, aligned, box_about, moved
from chordae.analyses.cusps.references import Reference
from chordae.core.arrays import Array
from chordae.core.atlas import HINGES
from chordae.core.grid import Grid
from chordae.core.threads import each_of

STAGES = (Stage(2.4, 6.0, 15, 0.02), Stage(1.6, 3.5, 15, 0.004))
TETHER = 0.003
"""The price in correlation of each mm² by which an atlas leaves the landmarks."""
MOST_TRIED, MOST_HEARD = 8, 3
"""How many atlases are tried, and how many of the best decide."""
SURROUNDINGS = (Stage(2.4, 8.0, 5, 0.02),)
"""Wide windows, which see the atria and the septum more than the cusps."""
MOST_ASKED = 20


@dataclass(frozen=True, eq=False)
class Location:
    points: Landmarks
    mirrored: bool
    score: float

    @property
    def pose(self) -> Transform:
        return aligned(USUAL, self.points, self.mirrored)


def root_image(volume: Array, grid: Grid, pose: Transform) -> Pyramid:
    return cut_out(volume, grid, box_about(pose, ROOT, 1.0))[0]


def spread(references: Sequence[Reference], count: int) -> list[Reference]:
    return [references[n] for n in np.unique(np.linspace(0, len(references) - 1, count).round().astype(int))]


def locate(
    volume: Array,
    grid: Grid,
    given: Landmarks,
    mirrored: bool,
    references: Sequence[Reference],
    stages: Sequence[Stage] = STAGES,
) -> Location:
    """Each atlas is aligned by the landmarks and then by the image, and the best say where their landmarks fall."""
    image = root_image(volume, grid, aligned(USUAL, given, mirrored))
    fits = []
    for reference in spread(references, MOST_TRIED):
        transform, score = register_affine(image, reference.image, reference.seen_from(given, mirrored), stages, TETHER)
        fits.append((score, moved(reference.points, transform.inverse)))
    scores, placed = zip(*sorted(fits, key=lambda fit: -fit[0])[:MOST_HEARD], strict=True)
    points = {name: np.mean([points[name] for points in placed], axis=0) for name in USUAL}
    return Location(points, mirrored, float(np.mean(scores)))


def naming_scores(
    volume: Array, grid: Grid, location: Location, references: Sequence[Reference]
) -> dict[tuple[int, ...], float]:
    """For each way to rename the cusps, how like the atlases' surroundings the scan's then are.

    A key holds the present numbers of the cusps that would become the left, the non-coronary and the right.
    The order of the names tells nothing by itself, since echo volumes are often stored mirrored.
    """
    image, asked = root_image(volume, grid, location.pose), spread(references, MOST_ASKED)
    orders = list(permutations(range(3)))

    def score(order: tuple[int, ...]) -> float:
        hinges = {name: location.points[HINGES[cusp]] for name, cusp in zip(HINGES, order, strict=True)}
        # Exchanging two names mirrors the valve, and passing all three round does not.
        two_exchanged = (order[0] + 1) % 3 != order[1]
        starts = [(one.image, one.seen_from(hinges, location.mirrored != two_exchanged)) for one in asked]
        return float(np.mean([register_affine(image, *start, SURROUNDINGS, TETHER)[1] for start in starts]))

    return dict(zip(orders, each_of("Checking the cusps' names", score, orders), strict=True))
