"""Minimum-redundancy maximum-relevance selection, and the filling and scaling of what it selects."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Floats, Integers
from chordae.core.errors import Refusal

LEAST_REDUNDANCY = 1e-3
"""Keeps a feature that is uncorrelated by chance from scoring without bound."""
LEAST_WITHIN_SHARE = 1e-12


@dataclass(frozen=True, eq=False)
class Inputs:
    """The features that a model reads, best first, with what its training data said of each."""

    columns: Integers
    medians: Floats
    means: Floats
    scales: Floats

    def first(self, count: int) -> "Inputs":
        return Inputs(self.columns[:count], self.medians[:count], self.means[:count], self.scales[:count])

    def prepared(self, values: Floats) -> Floats:
        """(studies, all features) to the selected ones, with gaps filled, in standard deviations from the mean."""
        selected = values[:, self.columns]
        return (np.where(np.isnan(selected), self.medians, selected) - self.means) / self.scales


def select(values: Floats, labels: Integers, count: int) -> Inputs:
    """Up to `count` features. The choice is greedy, so that of a smaller count is `first` of it."""
    varying = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
    if not len(varying):
        raise Refusal("No feature differs between the studies of a training fold. Give more studies, or more features.")
    medians = np.nanmedian(values[:, varying], axis=0)
    filled = np.where(np.isnan(values[:, varying]), medians, values[:, varying])
    means, scales = filled.mean(axis=0), filled.std(axis=0)
    order = _ranked((filled - means) / scales, labels, min(count, len(varying)))
    return Inputs(varying[order], medians[order], means[order], scales[order])


def f_statistics(standard: Floats, labels: Integers) -> Floats:
    """One-way analysis of variance between the two classes, for features of mean 0 and variance 1."""
    explained = ((labels - labels.mean()) / labels.std() @ standard / len(labels)) ** 2
    return (len(labels) - 2) * explained / np.maximum(1 - explained, LEAST_WITHIN_SHARE)


def _ranked(standard: Floats, labels: Integers, count: int) -> list[int]:
    """Each next feature has the greatest F over its mean absolute correlation with those before it."""
    relevance, redundancy = f_statistics(standard, labels), np.zeros(standard.shape[1])
    order = [int(relevance.argmax())]
    while len(order) < count:
        redundancy += np.abs(standard[:, order[-1]] @ standard) / len(standard)
        scores = relevance / np.maximum(redundancy / len(order), LEAST_REDUNDANCY)
        scores[order] = -1
        order.append(int(scores.argmax()))
    return order
