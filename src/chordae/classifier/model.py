"""The two fitted classifiers. Applying them needs numpy alone."""

import hashlib
from dataclasses import dataclass

import numpy as np

from chordae.classifier.selection import Inputs
from chordae.classifier.trees import Trees
from chordae.core.arrays import Floats

METHODS = {"lda": "LDA", "forest": "Random forest"}
THRESHOLD = 0.5
"""A probability above it gives label 1."""


@dataclass(frozen=True, eq=False)
class Discriminant:
    inputs: Inputs
    weights: Floats
    intercept: float

    def probabilities(self, values: Floats) -> Floats:
        # The logistic function, in a form that cannot overflow.
        return np.exp(-np.logaddexp(0, -(self.inputs.prepared(values) @ self.weights + self.intercept)))


@dataclass(frozen=True, eq=False)
class Forest:
    inputs: Inputs
    trees: Trees

    def probabilities(self, values: Floats) -> Floats:
        return self.trees.votes(self.inputs.prepared(values)).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Model:
    features: list[str]
    """The columns of the arrays that its methods take."""
    lda: Discriminant
    forest: Forest
    trained_on: frozenset[str] = frozenset()
    """`fingerprints` of the training rows, so that they are never scored as new. It keeps no names."""
    simulated: bool = False

    @property
    def used(self) -> list[int]:
        """The columns that either method reads."""
        return sorted({*self.lda.inputs.columns.tolist(), *self.forest.inputs.columns.tolist()})

    def probabilities(self, values: Floats) -> dict[str, Floats]:
        """Of label 1, by method, for (studies, features)."""
        return {"lda": self.lda.probabilities(values), "forest": self.forest.probabilities(values)}

    def fingerprints(self, values: Floats) -> list[str]:
        rows = (" ".join(f"{value:z.6g}" for value in row) for row in values[:, self.used])
        return [hashlib.sha256(row.encode()).hexdigest()[:12] for row in rows]
