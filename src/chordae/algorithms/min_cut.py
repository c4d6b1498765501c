"""Two-label graph cuts."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from chordae.core.arrays import Floats, Integers, Mask

RESOLUTION = 200
"""Whole units of capacity per unit of cost."""


def min_cut(edges: Integers, costs: Floats, preference: Floats) -> Mask:
    """The labelling of least energy: True for the nodes on the source's side.

    Parting the nodes of one of the (n, 2) `edges` has its cost. A node's `preference` is what it costs to label it
    False if positive, and True if negative. Infinite ones fix it: such nodes are merged into the terminals first.
    """
    free = np.isfinite(preference)
    source, sink = int(free.sum()), int(free.sum()) + 1
    node = np.where(free, np.cumsum(free) - 1, np.where(preference > 0, source, sink))
    kept = free[edges[:, 0]] | free[edges[:, 1]]
    terminal = np.where(preference[free] > 0, source, sink)
    first = np.concatenate([node[edges[kept, 0]], node[free]])
    second = np.concatenate([node[edges[kept, 1]], terminal])
    capacity = np.rint(RESOLUTION * np.concatenate([costs[kept], np.abs(preference[free])])).astype(np.int32)
    graph = sparse.csr_array((capacity, (first.astype(np.int32), second.astype(np.int32))), shape=(sink + 1,) * 2)
    graph = (graph + graph.T).tocsr()
    spare = graph - maximum_flow(graph, source, sink).flow
    spare.eliminate_zeros()
    reached = np.zeros(sink + 1, bool)
    reached[breadth_first_order(spare, source, return_predecessors=False)] = True
    return reached[node]
