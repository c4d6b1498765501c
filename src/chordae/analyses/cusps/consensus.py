"""Multi-atlas segmentation: each atlas is deformed onto the scan, and their labels are fused."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from chordae.algorithms.label_fusion import Fusion, joint_fusion
from chordae.algorithms.registration import Stage, register, register_affine
from chordae.algorithms.warps import Warp
from chordae.analyses.cusps.images import cut_out
from chordae.analyses.cusps.locate import TETHER, Location, locate
from chordae.analyses.cusps.placement import VALVE, Landmarks, box_about
from chordae.analyses.cusps.references import Reference
from chordae.analyses.cusps.settings import Settings
from chordae.core.arrays import Array, Floats, Integers
from chordae.core.grid import Grid
from chordae.core.threads import each_of

AFFINE = Stage(1.6, 3.5, 12, 0.004)
EMPHASIS = 2.0
"""How many times more the middle of the root counts, where the cusps are."""
CUSP_ODDS = 1.4
"""An atlas that misses a thin cusp votes for blood, while wrong votes for a cusp seldom coincide. This evens that."""
CLEAR_LEAD = 0.15
"""A handedness whose root correlates this much better than the other's is taken without trying both."""
WITNESSES = 5
"""Agreement is that of this many best atlases. The others may be far more or less open than the scan."""


@dataclass(frozen=True, eq=False)
class Consensus:
    """Volumes are on `grid`, and the atlases in order of their match, the best first."""

    location: Location
    grid: Grid
    image: Floats
    view: Floats
    """How far each voxel lies within the scanned sector."""
    images: list[Floats]
    candidates: list[Integers]
    """Each atlas's own guess."""
    fusion: Fusion

    @cached_property
    def probabilities(self) -> Floats:
        """(3, ...) for the left, non-coronary and right cusp."""
        votes = joint_fusion(self.image, self.images, self.candidates, 3, self.fusion)
        return votes * CUSP_ODDS / (1 + (CUSP_ODDS - 1) * votes.sum(axis=0))

    @cached_property
    def agreement(self) -> Floats:
        """For each cusp, the Dice overlap between two of the best atlases' guesses."""
        pairs = list(combinations(self.candidates[:WITNESSES], 2))
        shared = sum(np.bincount(first[(first == second) & (first > 0)], minlength=4) for first, second in pairs)
        sizes = sum(np.bincount(guess[guess > 0], minlength=4) for pair in pairs for guess in pair)
        return (2 * shared / np.maximum(sizes, 1))[1:]


def stages(settings: Settings) -> list[Stage]:
    knots, price = settings.field_smoothing, settings.field_stiffness
    return [
        Stage(1.6, 3.5, 20, 0.012 * price, 2.5 * knots),
        Stage(1.1, 2.2, 25, 0.012 * price, 1.6 * knots),
        Stage(settings.voxel_size, 1.2, 24, 0.012 * price, knots),
    ]


def consensus(
    volume: Array, grid: Grid, location: Location, references: Sequence[Reference], settings: Settings
) -> Consensus:
    """Every atlas is registered coarsely, and the best of them finely."""
    box = box_about(location.pose, VALVE, settings.voxel_size)
    target, view = cut_out(volume, grid, box, EMPHASIS)
    first, *later = stages(settings)

    def coarsely(reference: Reference) -> tuple[Warp, float]:
        start = reference.seen_from(location.points, location.mirrored)
        affine = register_affine(target, reference.image, start, [AFFINE], TETHER)[0]
        return register(target, reference.image, Warp(affine), [first])

    rough = each_of("Aligning atlases", coarsely, references)
    chosen = np.argsort([-match for _, match in rough], kind="stable")[: settings.atlas_count]

    def finely(n: int) -> tuple[float, Floats, Integers]:
        reference = references[n]
        warp, match = register(target, reference.image, rough[n][0], later)
        grey, grey_grid = reference.image.level(settings.voxel_size)
        labels = warp.pull_labels(reference.labels, reference.label_grid, box)
        return match, warp.pull(grey[None], grey_grid, box)[0], labels

    done = sorted(each_of("Deforming atlases", finely, chosen), key=lambda found: -found[0])
    _, images, candidates = zip(*done, strict=True)
    fusion = Fusion(settings.patch_radius, settings.search_radius, settings.fusion_ridge, settings.fusion_power)
    return Consensus(location, box, target.level(settings.voxel_size)[0], view, [*images], [*candidates], fusion)


def consensus_either_way(
    volume: Array,
    grid: Grid,
    given: Landmarks,
    hands: Sequence[bool],
    references: Sequence[Reference],
    settings: Settings,
) -> Consensus:
    """With the atlases as they are or mirrored, whichever they agree on. A root looks much alike from both ends."""
    locations = each_of("Finding the root", lambda hand: locate(volume, grid, given, hand, references), hands)
    best = max(location.score for location in locations)
    tried = [consensus(volume, grid, one, references, settings) for one in locations if one.score > best - CLEAR_LEAD]

    def merit(found: Consensus) -> float:
        # Out of view, nothing pulls the atlases apart.
        in_view = np.average(found.view, weights=(found.candidates[0] > 0) + 1e-9)
        return float(found.agreement.mean() * in_view + found.location.score)

    return max(tried, key=merit)
