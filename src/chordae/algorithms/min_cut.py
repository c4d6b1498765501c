"""Two-label graph cuts, by Goldberg and Tarjan's push-relabel flow.

Each node starts with a surplus or a lack, and surplus runs downhill toward the nearest lack. On these graphs, where
nearly every node has a small one, that beats augmenting paths, which carry each surplus all the way by itself.
"""

import numpy as np

from chordae.core.arrays import Floats, Integers, Mask
from chordae.core.kernels import kernel

RESOLUTION = 1e6
"""Whole units of capacity per unit of cost, so that an arc fills exactly."""
SURVEY_SHARE = 0.5
"""Heights are surveyed afresh when this share of the nodes has been raised, as raising alone is slow to learn."""


@kernel()
def _arcs(edges: Integers, capacities: Integers, count: int) -> tuple[Integers, Integers, Integers, Integers]:
    """An arc each way for each edge: where each node's arcs start, and their heads, reverse arcs and capacities."""
    first = np.zeros(count + 1, np.uint32)
    for node in edges.ravel():
        first[node + 1] += 1
    for node in range(count):
        first[node + 1] += first[node]
    head, reverse = np.empty(edges.size, np.uint32), np.empty(edges.size, np.uint32)
    spare, end = np.empty(edges.size, np.int64), first.copy()
    for n in range(len(edges)):
        one, other = edges[n, 0], edges[n, 1]
        there, back = end[one], end[other] + np.uint32(one == other)
        head[there], reverse[there], spare[there] = other, back, capacities[n]
        head[back], reverse[back], spare[back] = one, there, capacities[n]
        end[one] += 1
        end[other] += 1
    return first, head, reverse, spare


@kernel()
def _heights(first: Integers, head: Integers, reverse: Integers, spare: Integers, surplus: Integers) -> Integers:
    """How many open arcs lie between each node and the nearest lack; the number of nodes if it can reach none."""
    count = len(surplus)
    height, queue, back = np.full(count, count, np.int32), np.empty(count, np.uint32), 0
    for start in range(count):
        if surplus[start] < 0:
            height[start], queue[back], back = 0, start, back + 1
    front = 0
    while front < back:
        node, front = queue[front], front + 1
        for arc in range(first[node], first[node + 1]):
            if height[head[arc]] == count and spare[reverse[arc]]:
                height[head[arc]], queue[back], back = height[node] + 1, head[arc], back + 1
    return height


@kernel()
def _flow(
    first: Integers,
    head: Integers,
    reverse: Integers,
    spare: Integers,
    surplus: Integers,
    height: Integers,
    active: Integers,
) -> None:
    """Empty each active node in turn into lower ones, raising it when none will take more, until a survey is due."""
    count, raised = len(surplus), 0
    queue, front, back = np.empty(count + 1, np.uint32), 0, 0
    for start in active:
        queue[back], back = start, back + 1
    while front != back and raised < SURVEY_SHARE * count:
        node, front = queue[front], (front + 1 if front < count else 0)
        left, own = surplus[node], height[node]
        while left and own < count:
            lowest = count - 1
            for arc in range(first[node], first[node + 1]):
                other = head[arc]
                if not spare[arc]:
                    continue
                if height[other] >= own:
                    lowest = min(lowest, height[other])
                    continue
                amount = min(left, spare[arc])
                spare[arc] -= amount
                spare[reverse[arc]] += amount
                if surplus[other] <= 0 < surplus[other] + amount:
                    queue[back], back = other, (back + 1 if back < count else 0)
                surplus[other] += amount
                left -= amount
                if not left:
                    break
            else:
                own, raised = lowest + 1, raised + 1
        surplus[node], height[node] = left, own


def min_cut(edges: Integers, costs: Floats, preference: Floats) -> Mask:
    """The labelling of least energy: True for the nodes on the source's side.

    Parting the two nodes of one of the (n, 2) `edges` has its cost. A node's `preference` is what it costs to label it
    False if positive, and True if negative. Infinite ones fix it: such nodes are merged into the terminals first.
    """
    free, side = np.isfinite(preference), preference > 0
    number = np.zeros(len(free), np.int32)
    number[free] = np.arange(np.count_nonzero(free))
    supply, inner = preference[free], free[edges[:, 0]] & free[edges[:, 1]]
    for own, other in (edges.T, edges.T[::-1]):
        anchored = np.flatnonzero(free[own] & ~inner)
        np.add.at(supply, number[own[anchored]], np.where(side[other[anchored]], 1, -1) * costs[anchored])
    surplus, capacities = (np.rint(RESOLUTION * values).astype(np.int64) for values in (supply, costs[inner]))
    arcs = _arcs(number[edges.compress(inner, axis=0)], capacities, len(surplus))
    while True:
        height = _heights(*arcs, surplus)
        stranded = height == len(surplus)
        active = np.flatnonzero((surplus > 0) & ~stranded)
        if not len(active):
            side[free] = stranded
            return side
        _flow(*arcs, surplus, height, active)
