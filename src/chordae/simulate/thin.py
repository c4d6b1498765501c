"""Structures finer than a voxel, as clouds of points that each stand for a small volume."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Floats, Points
from chordae.simulate.shapes import Pose

STEP_MM = 0.4


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Points
    volumes: Floats
    """In mm³, for each point."""

    @classmethod
    def joined(cls, clouds: list["Cloud"]) -> "Cloud":
        return cls(np.concatenate([c.points for c in clouds]), np.concatenate([c.volumes for c in clouds]))

    def placed(self, pose: Pose) -> "Cloud":
        """A cloud that is written in `pose`, as the frame outside that has it."""
        return Cloud(pose.outer(self.points), self.volumes * pose.scale**3)


def curved_sheet(hinge: Points, belly: Points, edge: Points, count: int = 56) -> Points:
    """(along the hinge, across, 3) points on curves that leave `hinge` toward `belly` and end on `edge`."""
    across = np.linspace(0, 1, count)[None, :, None]
    return (1 - across) ** 2 * hinge[:, None] + 2 * across * (1 - across) * belly[:, None] + across**2 * edge[:, None]


def sheet(surface: Points, thickness: float) -> Cloud:
    along, across = np.gradient(surface, axis=(0, 1))
    return Cloud(surface.reshape(-1, 3), np.linalg.norm(np.cross(along, across), axis=-1).ravel() * thickness)


def strand(path: Points, diameter: float) -> Cloud:
    """A thread along a densely sampled path."""
    return Cloud(path, np.linalg.norm(np.gradient(path, axis=0), axis=1) * np.pi * diameter**2 / 4)


def nodule(centre: Points, radius: float) -> Cloud:
    steps = np.arange(-radius, radius, STEP_MM) + STEP_MM / 2
    offsets = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    offsets = offsets[np.linalg.norm(offsets, axis=1) < radius]
    return Cloud(centre + offsets, np.full(len(offsets), STEP_MM**3))
