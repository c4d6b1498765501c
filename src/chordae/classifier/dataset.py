"""Features of many studies, and how they are split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Array, Floats, Integers, Mask

UNLABELLED = -1
SIMULATED_PREFIX = "simulated-"


@dataclass(frozen=True, eq=False)
class Dataset:
    features: list[str]
    studies: Array
    subjects: Integers
    """Equal for the studies of one person."""
    values: Floats
    """(studies, features), with NaN for what is missing."""
    labels: Integers
    """0, 1 or UNLABELLED."""

    def __len__(self) -> int:
        return len(self.studies)

    def __getitem__(self, rows: Mask) -> "Dataset":
        return Dataset(self.features, self.studies[rows], self.subjects[rows], self.values[rows], self.labels[rows])

    @property
    def simulated(self) -> bool:
        return any(study.startswith(SIMULATED_PREFIX) for study in self.studies)

    def subjects_with(self, label: int) -> int:
        return len(np.unique(self.subjects[self.labels == label]))

    def folds(self, count: int, seed: int) -> Iterator[Mask]:
        """The held-out rows of each stratified fold. A subject's studies stay together.

        Subjects are shuffled, lined up by their share of label 1, and dealt out in turn. So a class that has `count`
        subjects is in every fold, even where a subject's label changes between visits.
        """
        _, subjects, sizes = np.unique(self.subjects, return_inverse=True, return_counts=True)
        shuffled = np.random.default_rng(seed).permutation(len(sizes))
        place = np.lexsort((shuffled, np.bincount(subjects, self.labels) / sizes)).argsort()
        return (place[subjects] % count == fold for fold in range(count))
