"""Moving a medial model's control nodes: first onto points, then by quasi-Newton steps on any terms."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from chordae.algorithms.medial.skeleton import Skeleton, Slopes, Topology
from chordae.algorithms.quasi_newton import minimise
from chordae.core.arrays import Floats, Integers, Points

Term = Callable[[Skeleton, Slopes], float]
"""Returns its cost and adds its derivatives to the slopes."""
OVERHANG_WEIGHT = 0.5
"""Of the pull of the points on nodes that they do not cover. Below 1, so that the sheet spans holes."""
FIRST_STEP = 0.5


def _bending(topology: Topology) -> Floats:
    """The matrix of the mean squared Laplacian of values at the control nodes."""
    return (topology.laplacian.T @ topology.laplacian).toarray() / topology.laplacian.shape[0]


def drape(
    topology: Topology,
    start: Points,
    parts: Sequence[tuple[Integers, Points]],
    stiffnesses: Floats,
    pins: tuple[Integers, Points, float],
    outlier: float = np.inf,
) -> Points:
    """Control points that lay each part's nodes through the middle of its cloud, and out to the cloud's edges.

    Points and nodes are matched both ways, once for each stiffness. `pins` are nodes, places to hold them near and
    the weight of each, where all points together weigh 1. A match over the distance `outlier` counts half.
    """
    bending, refine, controls = _bending(topology), topology.refine, start
    trees = [KDTree(cloud) for _, cloud in parts]
    for stiffness in stiffnesses:
        centres = refine @ controls
        matches: list[tuple[Integers, Points, Floats | float]] = [pins]
        for (nodes, cloud), tree in zip(parts, trees, strict=True):
            gaps, nearest = KDTree(centres[nodes]).query(cloud)
            matches.append((nodes[nearest], cloud, 1 / len(parts) / len(cloud) / (1 + (gaps / outlier) ** 2)))
            gaps, nearest = tree.query(centres[nodes])
            matches.append((nodes, cloud[nearest], OVERHANG_WEIGHT / len(centres) / (1 + (gaps / outlier) ** 2)))
        weights, pulls = np.zeros(len(centres)), np.zeros_like(centres)
        for nodes, targets, weight in matches:
            np.add.at(weights, nodes, weight)
            np.add.at(pulls, nodes, np.reshape(weight, (-1, 1)) * targets)
        system = (refine.T @ sparse.diags_array(weights) @ refine).toarray() + stiffness * bending
        controls = np.linalg.solve(system, refine.T @ pulls + stiffness * bending @ start)
    return controls


class Objective:
    """The sum of `terms`, and of the bending of x, y, z and R away from `rest`, each with its own stiffness."""

    def __init__(self, topology: Topology, terms: Sequence[Term], rest: Floats, stiffness: Floats) -> None:
        self.topology, self.terms, self.rest, self.stiffness = topology, terms, rest, stiffness
        self.bending = _bending(topology)

    def __call__(self, controls: Floats) -> tuple[float, Floats]:
        """The cost and its derivatives by the (control nodes, 4) values."""
        skeleton = Skeleton(self.topology, controls)
        slopes, moved = skeleton.zero_slopes(), controls - self.rest
        spring = self.bending @ moved * self.stiffness
        cost = sum(term(skeleton, slopes) for term in self.terms) + float((moved * spring).sum())
        return cost, skeleton.back(slopes) + 2 * spring


def descend(objective: Objective, controls: Floats, evaluations: int) -> Floats:
    """Control values that lower the objective."""
    refine = objective.topology.refine
    # Subdivision damps fine detail, which would take many more steps to fit without this change of variables.
    metric = (refine.T @ refine).toarray() + 0.02 * refine.shape[0] * objective.bending
    basis = np.linalg.inv(np.linalg.cholesky(metric).T)

    def cost(step: Floats) -> tuple[float, Floats]:
        value, slopes = objective(controls + basis @ step)
        return value, basis.T @ slopes

    return controls + basis @ minimise(cost, np.zeros_like(controls), evaluations, FIRST_STEP, tolerance=0)[0]
