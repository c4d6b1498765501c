"""One long-axis slice through the beat, and square patches of it at any place and angle."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from chordae.algorithms.alignment import unit
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.errors import Refusal
from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.measure.stack import PIXEL_RANGE_MM

MOST_SLICES = 5
"""Of a stack of parallel long-axis slices, this many in the middle are looked at."""
MOST_FRAMES = 200
LEAST_SIDE_MM = 60.0
ON_PLANE_MM = 3.0


@dataclass(frozen=True, eq=False)
class Patch:
    """`pixels` × `pixels` about `centre`. The rows of `axes` are the directions down it and across it."""

    centre: Vector
    axes: Floats
    pixels: int
    pixel_mm: float

    def to_world(self, positions: Floats) -> Points:
        return self.centre + (positions - (self.pixels - 1) / 2) * self.pixel_mm @ self.axes

    def from_world(self, points: Points) -> Floats:
        return (points - self.centre) @ self.axes.T / self.pixel_mm + (self.pixels - 1) / 2


@dataclass(frozen=True, eq=False)
class View:
    frames: Floats
    """(frames, rows, columns)."""
    grid: Grid
    timing: Timing

    @property
    def normal(self) -> Vector:
        return unit(np.cross(*self.grid.affine[:3, 1:3].T))

    @property
    def centre(self) -> Vector:
        return self.grid.corners.mean(axis=0)

    @property
    def phases(self) -> Floats:
        """Each frame's share of the beat. Without word from the scan, the first is taken for the R wave."""
        timing, count = self.timing, len(self.frames)
        if timing.phases is not None:
            return timing.phases
        if timing.times_ms is not None and timing.beat_ms:
            return timing.times_ms / timing.beat_ms
        return np.array([0, 0.38]) if count == 2 else np.arange(count) / count

    def height(self, points: Points) -> Floats:
        """Signed distance from its plane."""
        return (points - self.centre) @ self.normal

    def holds(self, points: Points) -> bool:
        near = np.abs(self.height(points)) <= max(self.grid.spacing[0] / 2, ON_PLANE_MM)
        return bool(near.all() and self.grid.contains(points - self.height(points)[:, None] * self.normal).all())

    def patch(self, centre: Vector, down: Vector, across: Vector, pixels: int, pixel_mm: float) -> Patch:
        """A patch in its plane, with its axes as near to `down` and `across` as that allows."""
        sideways = unit(np.cross(self.normal, down))
        axes = np.array([np.cross(sideways, self.normal), sideways * np.copysign(1, sideways @ across)])
        return Patch(centre - self.height(centre) * self.normal, axes, pixels, pixel_mm)

    def sample(self, points: Points, frames: list[int] | None = None, blur_mm: float = 0.0) -> Floats:
        """(frames, ...) grey values at points in its plane; black beyond its edge."""
        where = np.moveaxis(self.grid.to_index(points)[..., 1:], -1, 0)
        chosen = self.frames if frames is None else self.frames[frames]
        # Pixels much finer than the samples would alias.
        sigmas = np.sqrt(np.maximum((blur_mm / self.grid.spacing[1:]) ** 2 - 0.25, 0))
        chosen = ndimage.gaussian_filter(chosen, (0, *sigmas)) if sigmas.any() else chosen
        return np.array([ndimage.map_coordinates(frame, where, order=3) for frame in chosen])

    def cut(self, patch: Patch, frames: list[int] | None = None) -> Floats:
        positions = np.moveaxis(np.indices((patch.pixels, patch.pixels)), 0, -1)
        return self.sample(patch.to_world(positions), frames, 0.4 * patch.pixel_mm)

    def line_with(self, other: "View") -> tuple[Vector, Vector] | None:
        """The direction in which two planes meet, and the point of that line nearest to this view's centre."""
        along = np.cross(self.normal, other.normal)
        if np.linalg.norm(along) < np.sin(np.radians(15)):
            return None
        toward = np.cross(along, self.normal)
        return unit(along), self.centre - toward * other.height(self.centre) / (toward @ other.normal)


def views_of(image: Image) -> list[View]:
    """The image's slices that may be measured, from the middle one outward."""
    across = int(np.argmin(image.grid.shape))
    order = [across, *(axis for axis in range(3) if axis != across)]
    steps, (slices, *shape) = image.grid.affine[:3, :3].T[order], np.array(image.grid.shape)[order]
    pixel_mm = image.grid.spacing[order[1:]]
    if (
        pixel_mm.min() < PIXEL_RANGE_MM[0]
        or pixel_mm.max() > PIXEL_RANGE_MM[1]
        or min(pixel_mm * shape) < LEAST_SIDE_MM
    ):
        raise Refusal(
            f"{shape[0]} × {shape[1]} pixels of {pixel_mm[0]:.3g} × {pixel_mm[1]:.3g} mm are not those of a long-axis "
            "cine. Check the spacing in the header."
        )
    if image.frame_count > MOST_FRAMES:
        raise Refusal(f"A view has {image.frame_count} frames, and the limit is {MOST_FRAMES}. Export one heartbeat.")
    chosen = sorted(range(slices), key=lambda index: abs(index - slices // 2))[:MOST_SLICES]
    frames = np.array([image.read(frame).transpose(order)[chosen] for frame in range(image.frame_count)], np.float32)
    frames = np.nan_to_num(frames, nan=0, posinf=0, neginf=0)
    frames -= frames.min()
    frames /= max(frames.max(), 1e-20)
    origin = image.grid.affine[:3, 3]
    return [
        View(frames[:, place], Grid.from_axes((1, *shape), origin + index * steps[0], steps), image.timing)
        for place, index in enumerate(chosen)
    ]
