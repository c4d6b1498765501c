"""scikit-learn's trees as plain arrays, which can be saved, applied and cut back without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chordae.core.arrays import Floats, Integers

LEAF = -1


@dataclass(frozen=True, eq=False)
class Trees:
    """(trees, nodes) each, padded with leaves. Node 0 is the root, and children come after their parent."""

    feature: Integers
    threshold: Floats
    left: Integers
    """The child for values up to the threshold, or LEAF."""
    right: Integers
    share: Floats
    """Of the node's training studies that have label 1."""

    @classmethod
    def of(cls, estimators: Sequence[Any]) -> "Trees":
        trees = [estimator.tree_ for estimator in estimators]
        return cls.padded(
            [
                (tree.feature.clip(0), tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0, -1])
                for tree in trees
            ]
        )

    @classmethod
    def padded(cls, trees: Sequence[Sequence[Any]]) -> "Trees":
        """From the five arrays of each tree, in the order of the fields."""
        shape = (len(trees), max(len(tree[0]) for tree in trees))
        arrays = [np.full(shape, filling) for filling in (0, 0.0, LEAF, LEAF, 0.0)]
        for index, tree in enumerate(trees):
            for array, values in zip(arrays, tree, strict=True):
                array[index, : len(tree[0])] = values
        return cls(*arrays)

    def votes(self, standard: Floats) -> Floats:
        """(trees, studies): the share of label 1 in the leaf that each study reaches."""
        # scikit-learn compares in single precision, which decides a value that lies on a threshold.
        values = standard.clip(-1e30, 1e30).astype(np.float32, order="C")
        # A walker for each tree and study, with indices into the flattened arrays. Only those short of a leaf go on.
        roots = np.arange(0, self.left.size, self.left.shape[1]).repeat(len(values))
        rows = np.tile(np.arange(0, values.size, values.shape[1]), len(self.left))
        nodes, walking = roots.copy(), np.arange(len(roots))
        while len(walking := walking[self.left.take(nodes[walking]) != LEAF]):
            at = nodes[walking]
            goes_left = values.take(rows[walking] + self.feature.take(at)) <= self.threshold.take(at)
            nodes[walking] = roots[walking] + np.where(goes_left, self.left.take(at), self.right.take(at))
        return self.share.take(nodes).reshape(len(self.left), len(values))

    def cut_back(self, max_depth: int | None, max_leaves: int) -> "Trees":
        """What tighter limits would have grown. These trees must have grown best split first, under a leaf limit."""
        allowed = (self.left != LEAF) & (self._depths < (max_depth or np.inf))
        # Children are numbered as they are made, so their numbers give the order of the splits.
        order = np.where(allowed, self.left, np.inf).argsort(axis=1).argsort(axis=1)
        return replace(self, left=np.where(allowed & (order < max_leaves - 1), self.left, LEAF))

    @cached_property
    def _depths(self) -> Integers:
        depths = np.zeros_like(self.left)
        for node in range(depths.shape[1]):
            trees = np.flatnonzero(self.left[:, node] != LEAF)
            depths[trees, self.left[trees, node]] = depths[trees, self.right[trees, node]] = depths[trees, node] + 1
        return depths
