"""What the mitral analysis finds."""

from dataclasses import dataclass, field

import numpy as np

from chordae.analyses.mitral.view import View
from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.image import Image
from chordae.measure.mitral_features import at_phases


@dataclass(frozen=True, eq=False)
class Tracked:
    """One view and its two points."""

    view: View
    points: Points
    """(the view's frames, 2, 3)."""
    to_apex: Vector

    @property
    def descent(self) -> Floats:
        """(frames, 2) travel toward the apex from the frame in which the valve is highest."""
        depth = self.points @ self.to_apex
        return depth - depth[depth.mean(axis=1).argmin()]

    @property
    def diameters(self) -> Floats:
        return np.linalg.norm(self.points[:, 1] - self.points[:, 0], axis=1)

    def at(self, values: Floats, phases: Floats) -> Floats:
        """Values of its own frames at other phases. Frames that do not cover the beat give only their own."""
        if self.view.timing.coverage == "whole":
            return at_phases(values, self.view.phases, phases)
        apart = self.phases_apart(phases)
        return np.where(
            (apart.min(axis=1) < 0.04).reshape(-1, *[1] * (values.ndim - 1)), values[apart.argmin(axis=1)], np.nan
        )

    def phases_apart(self, phases: Floats) -> Floats:
        """(phases, frames) distances round the beat."""
        return np.abs((phases[:, None] - self.view.phases + 0.5) % 1 - 0.5)


@dataclass(eq=False)
class Annulus(Anatomy):
    """It has no labels. Each point has the frames of its own view."""

    views: dict[str, Image] = field(default_factory=dict)
    """The series that were measured, as `2ch`, `3ch` and `4ch`."""
    tracked: dict[str, Tracked] = field(default_factory=dict)
