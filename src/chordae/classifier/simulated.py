"""A simulated cohort, since no public scans have regurgitation labels. It shows the workflow and nothing more."""

import numpy as np

from chordae.classifier.dataset import SIMULATED_PREFIX, Dataset
from chordae.measure.mitral_features import FEATURE_NAMES, FRACTIONS, annulus_features
from chordae.simulate.annulus_tracks import simulate_tracks

DILATED, STIFFENED = 1.1, 0.75
"""The size and excursion of an annulus with label 1, against those of a healthy one."""
POINT_NOISE_MM = 1.0


def simulated_cohort(count: int, seed: int) -> Dataset:
    """Features of simulated annulus points. Half the hearts have a larger annulus that moves less."""
    random = np.random.default_rng(seed)
    labels = random.permutation(count) % 2
    rows = [
        annulus_features(
            simulate_tracks(heart, FRACTIONS, size=DILATED**label, excursion=STIFFENED**label, noise_mm=POINT_NOISE_MM)
        )
        for heart, label in zip(random.integers(2**31, size=count).tolist(), labels.tolist(), strict=True)
    ]
    studies = np.array([f"{SIMULATED_PREFIX}{seed}-{number + 1:0{len(str(count))}}" for number in range(count)])
    values = np.array([[row[name] for name in FEATURE_NAMES] for row in rows])
    return Dataset(list(FEATURE_NAMES), studies, np.arange(count), values, labels)
