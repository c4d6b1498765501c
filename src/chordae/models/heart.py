"""A statistical model of the whole heart at end-diastole. `training/heart_model.py` makes it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from chordae.core.arrays import Floats, Integers, Points, Vector
from chordae.core.grid import Grid
from chordae.core.labels import Label

MODEL_FILE = Path(__file__).with_name("heart.npz")
DISTANCE_STEP_MM = 0.2
"""Signed distances are stored as int8 multiples of this."""
FARTHEST_MM = 25.0
"""Signed distances are clipped here."""
STRUCTURES = {
    "lv": (Label.LV,),
    "lv_wall": (Label.LV, Label.MYOCARDIUM),
    "rv": (Label.RV,),
    "la": (Label.LA,),
    "ra": (Label.RA,),
    "aorta": (Label.AORTA,),
    "pulmonary_artery": (Label.PULMONARY_ARTERY,),
    "heart": tuple(Label(value) for value in range(1, Label.OTHER_WALL + 1)),
}
"""The labels that each signed distance encloses."""


@dataclass(frozen=True, eq=False)
class HeartModel:
    """All in LPS millimetres, in the cohort's pose and at its mean size.

    The cohort's mitral orifices and atria are smaller than in life, so take no size prior from them.
    """

    mean: Points
    """(n, 3) corresponding points."""
    modes: Floats
    """(k, n, 3) orthogonal modes left after similarity alignment, largest first, each one standard deviation long."""
    faces: Integers
    """Outward triangles of the LV endocardium, which comes first among the points. It is open at both valves."""
    parts: dict[str, slice]
    """Where each surface, ring and landmark lies among the points."""
    grid: Grid
    labels: Integers
    """The mean heart's label map on `grid`."""
    distances: dict[str, Floats]
    """Mean signed distance in mm to each of `STRUCTURES` on `grid`, negative inside."""

    def centre(self, part: str) -> Vector:
        """Of a part of the mean heart."""
        return self.mean[self.parts[part]].mean(axis=0)

    def shape(self, weights: Floats) -> Points:
        """The points at `weights` standard deviations along the first modes."""
        return self.mean + np.tensordot(weights, self.modes[: len(weights)], axes=1)


@cache
def load_heart_model() -> HeartModel:
    with np.load(MODEL_FILE) as stored:
        ends = np.cumsum(stored["part_sizes"]).tolist()
        labels = stored["labels"]
        return HeartModel(
            mean=stored["mean"].astype(float),
            modes=stored["modes"].astype(float),
            faces=stored["faces"].astype(np.int64),
            parts={
                str(name): slice(start, end)
                for name, start, end in zip(stored["part_names"], [0, *ends], ends, strict=False)
            },
            grid=Grid(labels.shape, stored["affine"]),
            labels=labels,
            distances={name: stored[f"distance_{name}"] * np.float32(DISTANCE_STEP_MM) for name in STRUCTURES},
        )
