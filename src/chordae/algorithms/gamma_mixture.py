"""A mixture of shifted gamma distributions, fitted to a histogram."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from chordae.core.arrays import Floats

BIN_WIDTH = 4.0
ITERATIONS = 60
INDEPENDENT_SAMPLES = 3000
"""Neighbouring voxels repeat each other; counted in full, they would justify any number of components."""


@dataclass(frozen=True)
class GammaMixture:
    origin: float
    """The value at which every component starts."""
    weights: Floats
    means: Floats
    variances: Floats

    def log_joint(self, values: Floats) -> Floats:
        """(values, components) logs of weight × density."""
        excess = np.maximum(values - self.origin, 1e-3)[:, None]
        scale = self.variances / (self.means - self.origin)
        shape = (self.means - self.origin) / scale
        return (
            np.log(self.weights)
            + (shape - 1) * np.log(excess)
            - excess / scale
            - gammaln(shape)
            - shape * np.log(scale)
        )

    def posterior(self, values: Floats) -> Floats:
        return softmax(self.log_joint(values), axis=1)


def _maximise(origin: float, levels: Floats, shares: Floats) -> GammaMixture:
    """Match each component's moments to its (levels, components) share of the histogram."""
    shares = shares + 1e-12
    weights = shares.sum(axis=0)
    means = levels @ shares / weights
    variances = ((levels[:, None] - means) ** 2 * shares).sum(axis=0) / weights
    return GammaMixture(origin, weights, means, variances + BIN_WIDTH**2)


def fit_gamma_mixture(values: Floats, origin: float, most_components: int) -> GammaMixture:
    """Fit values above `origin` by expectation-maximisation; the Bayesian information criterion picks the count."""
    counts = np.bincount(((values[values > origin] - origin) / BIN_WIDTH).astype(np.intp))
    levels, mass = origin + BIN_WIDTH * (np.flatnonzero(counts) + 0.5), counts[counts > 0] / counts.sum()
    span = levels[np.searchsorted(np.cumsum(mass), [0.03, 0.97])]

    def fit(components: int) -> GammaMixture:
        closest = np.abs(levels[:, None] - np.linspace(span[0], span[1], components)).argmin(axis=1)
        mixture = _maximise(origin, levels, np.eye(components)[closest] * mass[:, None])
        for _ in range(ITERATIONS):
            mixture = _maximise(origin, levels, mixture.posterior(levels) * mass[:, None])
        return mixture

    def criterion(mixture: GammaMixture) -> float:
        likelihood = mass @ np.logaddexp.reduce(mixture.log_joint(levels), axis=1)
        return 3 * len(mixture.means) * np.log(INDEPENDENT_SAMPLES) - 2 * INDEPENDENT_SAMPLES * likelihood

    return min((fit(components) for components in range(2, most_components + 1)), key=criterion)
