"""The six mitral points through a beat, without images: quick enough for whole cohorts."""

import numpy as np
from scipy.spatial.transform import Rotation

from chordae.core.arrays import Floats, Points

VIEW_AZIMUTHS_DEG = {"2ch": -61.0, "3ch": 0.0, "4ch": 66.0}
"""Where each view's first point lies on the ring, from the aorta toward the septum."""
AZIMUTHS_DEG = np.array([first + across for first in VIEW_AZIMUTHS_DEG.values() for across in (0, 180)])
"""Of P0 to P5."""


def simulate_tracks(
    seed: int, phases: Floats, size: float = 1.0, excursion: float = 1.0, noise_mm: float = 1.0
) -> Points:
    """(phases, 6, 3) positions in LPS. `size` scales the ring's widths and `excursion` its descent.

    Patients differ by 9 % in width and 18 % in descent, and `noise_mm` is the error of placing a point, on each axis.
    """
    random = np.random.default_rng(seed)
    azimuths = np.radians(AZIMUTHS_DEG + random.normal(0, 7, 3).repeat(2))
    radii = np.array([18.5, 15.5]) * size * np.exp(random.normal(0, 0.09) + random.normal(0, 0.04, 2))
    ring = np.c_[radii[0] * np.sin(azimuths), radii[1] * np.cos(azimuths), random.uniform(1, 3) * np.cos(2 * azimuths)]
    end = random.uniform(0.33, 0.42)
    descended = np.interp(phases % 1, [0, 0.04, end, end + 0.07, end + 0.25, 0.83, 1], [0, 0.02, 1, 0.95, 0.3, 0.22, 0])
    descent = 13 * excursion * np.exp(random.normal(0, 0.18)) * (1 - 0.13 * np.cos(azimuths - 0.6))
    points = ring * (1 + random.uniform(-0.06, 0.06) * descended[:, None, None])
    points += descended[:, None, None] * descent[:, None] * np.array([*random.normal([0, -0.2], 0.1), -1])
    points += random.normal(0, noise_mm, points.shape)
    return points @ Rotation.random(rng=random).as_matrix() + random.uniform(-50, 50, 3)
