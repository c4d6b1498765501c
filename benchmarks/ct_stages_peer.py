"""The CT stages on stock libraries. Runs in the peers' environment: `python ct_stages_peer.py IN OUT`."""

import pickle
import sys
import time
from pathlib import Path

import maxflow
import numpy as np
from pycpd import DeformableRegistration
from scipy import ndimage
from scipy.spatial.distance import cdist

DRIFT_POINTS = 1000


def ball(radius):
    reach = int(radius)
    return ((np.indices((2 * reach + 1,) * 3) - reach) ** 2).sum(axis=0) <= radius**2


def near_the_mask(operation):
    """Stock code is spared the empty part of the volume too."""

    def apply(mask, radius):
        margin = int(radius) + 1
        padded = np.pad(mask, margin)
        (box,) = ndimage.find_objects(padded.view(np.uint8))
        box = tuple(slice(side.start - margin, side.stop + margin) for side in box)
        padded[box] = operation(padded[box], ball(radius))
        return padded[(slice(margin, -margin),) * 3]

    return apply


def squared_depth(mask):
    return np.minimum(np.rint(ndimage.distance_transform_edt(mask) ** 2), 255).astype(np.uint8)


def dark_sheets(values, radius):
    return ndimage.black_tophat(values, size=2 * radius + 1)


def drift(source, target, width, stiffness):
    """From the same small starting variance, with pycpd's own rule for stopping."""
    moving, fixed = (np.random.default_rng(0).permutation(points)[:DRIFT_POINTS] for points in (source, target))
    registration = DeformableRegistration(X=fixed, Y=moving, alpha=stiffness, beta=width, sigma2=16.0)
    registration.register()
    # pycpd moves only the points that it fitted, so its field is applied to the others here.
    return source + np.exp(cdist(source, moving, "sqeuclidean") / (-2 * width**2)) @ registration.W


def min_cut(edges, costs, preference):
    """Fixed nodes are merged into the terminals first, as chordae does."""
    free = np.isfinite(preference)
    node, pull = np.cumsum(free) - 1, preference[free]
    for own, other in (edges.T, edges.T[::-1]):
        anchored = free[own] & ~free[other]
        pull += np.bincount(node[own[anchored]], costs[anchored] * np.sign(preference[other[anchored]]), len(pull))
    graph, inner = maxflow.Graph[float](), free[edges].all(axis=1)
    nodes = graph.add_nodes(len(pull))
    graph.add_edges(*node[edges[inner]].T, costs[inner], costs[inner])
    graph.add_grid_tedges(nodes, np.maximum(pull, 0), np.maximum(-pull, 0))
    graph.maxflow()
    side = preference > 0
    side[free] = ~graph.get_grid_segments(nodes)
    return side


STOCK = {
    "closed": near_the_mask(ndimage.binary_closing),
    "opened": near_the_mask(ndimage.binary_opening),
    "dilated": near_the_mask(ndimage.binary_dilation),
    **{function.__name__: function for function in (squared_depth, dark_sheets, drift, min_cut)},
}


def main():
    answers = []
    for name, arguments in pickle.loads(Path(sys.argv[1]).read_bytes()):
        start = time.process_time()
        answers.append((STOCK[name](*arguments), time.process_time() - start))
    Path(sys.argv[2]).write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main()
