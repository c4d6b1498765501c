"""Chooses one region a slice, so that together they look most like one ventricle.

The paper steps from slice to slice by overlap and grey level. The same costs are summed here over the whole run of
slices, so that one poor slice cannot lead the rest astray, and the run ends where a further slice would lower the sum.
"""

from dataclasses import dataclass

import numpy as np

from chordae.analyses.cine.regions import BLOOD_GREY, MAX_OFF_AXIS_MM, Region
from chordae.analyses.cine.settings import Settings
from chordae.core.arrays import Floats

SLICE_REWARD = 3.0
"""What a flawless slice adds. It and the costs below were set together on training patients."""
BEYOND_THE_FULLEST_COST = 1.5
UNLIKE_GREY_COST = 0.7
ATRIUM_UNLIKENESS = 0.17
MIN_ATRIUM_MM = 14.0
"""A mean radius. Narrower regions at the end of a run are the apex."""


@dataclass(frozen=True, eq=False)
class Chain:
    regions: list[Region | None]
    """One entry a slice."""
    score: float


def link(slices: list[list[Region]], through: int, settings: Settings, fullest: Chain | None = None) -> Chain:
    """The best unbroken run of regions that includes slice `through`, kept within the `fullest` frame's if given."""
    if not slices[through]:
        return Chain([None] * len(slices), 0.0)
    merits = [np.array([merit(region) for region in regions]) for regions in slices]
    if fullest:
        for n, bound in enumerate(fullest.regions):
            merits[n] -= [_overflow_cost(region, bound) for region in slices[n]]
    (gains_before, runs_before), (gains_after, runs_after) = (
        _best_runs(slices[through::step], merits[through::step], settings) for step in (-1, 1)
    )
    totals = merits[through] + gains_before + gains_after
    start = int(totals.argmax())
    regions: list[Region | None] = [None] * len(slices)
    run = [*runs_before[start][::-1], slices[through][start], *runs_after[start]]
    first = through - len(runs_before[start])
    regions[first : first + len(run)] = run
    return Chain(regions, float(totals[start]))


def merit(region: Region) -> float:
    """How much a region looks like the left ventricle's blood pool, on its own."""

    def short_of(limit: float, value: float) -> float:
        return max(limit - value, 0)

    costs = (
        3.0 * short_of(0.76, region.roundness),
        2.0 * short_of(0.72, region.solidity),
        0.7 * (short_of(1, region.reach.mean() / 25) - 0.3),  # specks are common, so size counts up to a point
        0.7 * (region.off_axis_mm / MAX_OFF_AXIS_MM) ** 2,
        6.0 * short_of(0.7, region.grey / BLOOD_GREY),
        4.0 * short_of(0.86, region.core),  # a ring of fat around the apex
        6.0 * short_of(0.75, region.rim),  # a leak into the wall
        1.5 * short_of(region.unevenness, 0.15),  # both ventricles with the septum between them
        0.7 * (0.5 - region.wall_contrast),
        0.9 * region.opening,
        # The edge lies near the level halfway between blood and wall.
        2.0 * abs(region.threshold - 0.63),
        0.7 * abs(1 - (1 - region.threshold) / max(region.wall_contrast, 0.05) - 0.39),
    )
    return SLICE_REWARD - sum(costs)


def _overflow_cost(region: Region, bound: Region | None) -> float:
    """A ventricle only shrinks from its fullest. What grows is an atrium that has descended into the slice."""
    if bound is None:
        return BEYOND_THE_FULLEST_COST
    return 0.3 * float(np.maximum(region.reach - bound.reach - 2, 0).mean())


def _best_runs(
    slices: list[list[Region]], merits: list[Floats], settings: Settings
) -> tuple[Floats, list[list[Region]]]:
    """For each region of the first slice, what the best run through the following slices adds, and that run."""
    gains = np.zeros(0)
    runs: list[list[Region]] = []
    for here, beyond, merit_beyond in reversed(list(zip(slices, [*slices[1:], []], [*merits[1:], gains], strict=True))):
        if not here or not beyond:
            gains, runs = np.zeros(len(here)), [[] for _ in here]
            continue
        totals = gains + merit_beyond - _step_costs(here, beyond, settings)
        gains, choices = np.maximum(totals.max(axis=1), 0), totals.argmax(axis=1)
        runs = [[beyond[n], *runs[n]] if gain > 0 else [] for n, gain in zip(choices, gains, strict=True)]
    return gains, runs


def _step_costs(here: list[Region], beyond: list[Region], settings: Settings) -> Floats:
    """(here, beyond) costs of poor overlap, of widening away from mid-ventricle, and of unlike grey levels."""
    growth_mm = np.array([each.reach for each in beyond]) - np.array([each.reach for each in here])[:, None]
    ratio = np.array([each.grey for each in beyond]) / np.array([each.grey for each in here])[:, None]
    unlike = (ratio < settings.lower_ratio) | (ratio > settings.upper_ratio)
    poor_overlap = 0.0075 * np.abs(growth_mm).mean(axis=2) ** 2
    widening = 0.2 * np.maximum(growth_mm.mean(axis=2) - 1, 0)
    return poor_overlap + widening + UNLIKE_GREY_COST * unlike


def ventricular_slices(chains: list[Chain], through: int) -> range:
    """The slices before the first, either way from `through`, that looks like atrium for most of the beat.

    Past the valves the blood stays wide, but loses its round shape and its thick dark wall. One frame tells that
    poorly, so the decision is made for all of them at once.
    """
    count = len(chains[0].regions)
    unlikeness = np.full((len(chains), count), np.inf)
    for row, chain in zip(unlikeness, chains, strict=True):
        wall = np.median([region.wall_contrast for region in chain.regions if region] or [0])
        for n, region in enumerate(chain.regions):
            if region:
                misshapen = max(region.opening - 0.1, 0) + max(0.72 - region.roundness, 0)
                row[n] = (misshapen + max(wall - region.wall_contrast - 0.1, 0)) * (region.reach.mean() > MIN_ATRIUM_MM)
    atrial = np.flatnonzero(np.quantile(unlikeness, 0.25, axis=0, method="lower") > ATRIUM_UNLIKENESS)
    # A slice that most frames lack is left to those that have it: the base moves through it.
    atrial = atrial[np.isfinite(unlikeness[:, atrial]).mean(axis=0) > 0.5]
    return range(max(atrial[atrial < through], default=-1) + 1, min(atrial[atrial > through], default=count))
