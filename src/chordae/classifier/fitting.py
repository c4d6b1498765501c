"""Fits both classifiers to one training set. K and the forest's settings are chosen by folds within that set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from chordae.classifier.dataset import Dataset
from chordae.classifier.model import Discriminant, Forest, Model
from chordae.classifier.selection import Inputs, select
from chordae.classifier.trees import Trees
from chordae.core.arrays import Floats, Integers

INNER_FOLDS = 3
GRID: dict[str, tuple[Any, ...]] = {
    "n_estimators": (50, 100, 200),
    "max_features": ("sqrt", 0.5),
    "max_depth": (3, 6, None),
    "max_leaf_nodes": (4, 16, 64),
}
"""Under scikit-learn's names."""
Setting = tuple[Any, ...]
"""A value for each name in GRID."""


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    forest_settings: dict[str, Any]
    importances: Floats
    """The forest's mean decrease of impurity, for each of its inputs."""


def fit(data: Dataset, ks: Sequence[int], seed: int) -> Fit:
    lda_k, (forest_k, setting) = _choose(data, ks, seed)
    inputs = select(data.values, data.labels, max(lda_k, forest_k))
    settings, forest_inputs = dict(zip(GRID, setting, strict=True)), inputs.first(forest_k)
    forest = RandomForestClassifier(**settings, random_state=seed).fit(forest_inputs.prepared(data.values), data.labels)
    model = Model(data.features, _discriminant(data, inputs.first(lda_k)), Forest(forest_inputs, Trees.of(forest)))
    model = replace(model, trained_on=frozenset(model.fingerprints(data.values)), simulated=data.simulated)
    return Fit(model, settings, forest.feature_importances_)


def _discriminant(data: Dataset, inputs: Inputs) -> Discriminant:
    # Shrunk, since an ellipse's area, perimeter and axes are nearly one feature and would get huge, opposed weights.
    lda = LinearDiscriminantAnalysis("lsqr", shrinkage="auto").fit(inputs.prepared(data.values), data.labels)
    return Discriminant(inputs, lda.coef_[0], float(lda.intercept_[0]))


def _choose(data: Dataset, ks: Sequence[int], seed: int) -> tuple[int, tuple[int, Setting]]:
    """By the squared error of held-out probabilities, which is steadier than accuracy in a few dozen studies."""
    lda_errors: dict[int, float] = defaultdict(float)
    forest_errors: dict[tuple[int, Setting], float] = defaultdict(float)
    for held in data.folds(INNER_FOLDS, seed):
        training, checking = data[~held], data[held]
        ranked = select(training.values, training.labels, max(ks))
        for k in ks:
            inputs = ranked.first(k)
            lda_errors[k] += _error(_discriminant(training, inputs).probabilities(checking.values), checking.labels)
            known, unseen = inputs.prepared(training.values), inputs.prepared(checking.values)
            for setting, probabilities in _over_the_grid(known, training.labels, unseen, seed):
                forest_errors[k, setting] += _error(probabilities, checking.labels)
    return min(lda_errors, key=lda_errors.__getitem__), min(forest_errors, key=forest_errors.__getitem__)


def _error(probabilities: Floats, labels: Integers) -> float:
    return float(np.square(probabilities - labels).sum())


def _over_the_grid(known: Floats, labels: Integers, unseen: Floats, seed: int) -> Iterator[tuple[Setting, Floats]]:
    """Each setting's probabilities for `unseen`. Fewer, shallower or smaller trees are parts of the largest forest."""
    for max_features in GRID["max_features"]:
        largest = grow_largest(known, labels, max_features, seed)
        for depth, leaves in product(GRID["max_depth"], GRID["max_leaf_nodes"]):
            votes = largest.cut_back(depth, leaves).votes(unseen)
            for count in GRID["n_estimators"]:
                yield (count, max_features, depth, leaves), votes[:count].mean(axis=0)


def grow_largest(standard: Floats, labels: Integers, max_features: str | float, seed: int) -> Trees:
    """A random forest at a fifth of RandomForestClassifier's cost, most of which is checking small inputs.

    Labels of 0 and 1 have half their Gini impurity as variance, so regression trees make the same splits.
    """
    values, targets, random = standard.astype(np.float32), labels.astype(float), np.random.RandomState(seed)
    settings = {"max_features": max_features, "max_leaf_nodes": max(GRID["max_leaf_nodes"]), "random_state": random}
    samples = random.randint(len(values), size=(max(GRID["n_estimators"]), len(values)))
    with config_context(skip_parameter_validation=True):
        return Trees.of(
            [DecisionTreeRegressor(**settings).fit(values[rows], targets[rows], check_input=False) for rows in samples]
        )
