"""A beating pair of ventricles in a chest, cut along the short axis, with exact labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.core.labels import Label

PIXEL_MM, SLICE_MM, PIXELS, SLICES = 1.5, 10.0, 160, 11
BEAT_MS = 800.0
CENTRE_MM = np.array([8.0, 14.0])
"""Of the cavity from the image's centre, down and across."""
DIASTOLIC_RADIUS_MM, SYSTOLIC_RADIUS_MM, DIASTOLIC_WALL_MM = 26.0, 17.0, 8.0
BASE_SLICE, LENGTH_MM = 1, 86.0

# As seen from the apex, with the anterior wall at the top and the right ventricle on the left.
TO_APEX = np.array([0.65, -0.55, -0.52]) / np.linalg.norm([0.65, -0.55, -0.52])
ACROSS = np.cross([0, 0, 1], TO_APEX) / np.linalg.norm(np.cross([0, 0, 1], TO_APEX))
DOWN = np.cross(ACROSS, TO_APEX)


@dataclass(frozen=True, eq=False)
class Phantom:
    frames: np.ndarray
    labels: np.ndarray
    grid: Grid
    timing: Timing

    @property
    def scan(self) -> Image:
        return Image.from_array(self.frames, self.grid, self.timing)

    @property
    def label_map(self) -> Image:
        return Image.from_array(self.labels, self.grid)

    def volumes_ml(self, label: Label) -> np.ndarray:
        return (self.labels == label).sum(axis=(1, 2, 3)) * self.grid.voxel_volume / 1000

    def cavity_centre(self, index: int) -> np.ndarray:
        return self.grid.to_world(np.r_[index, CENTRE_MM / PIXEL_MM + (PIXELS - 1) / 2])

    def slices(self, kept: slice) -> "Phantom":
        frames = self.frames[:, kept]
        origin = self.grid.to_world(np.array([kept.start or 0, 0, 0]))
        grid = Grid.from_axes(frames.shape[1:], origin, self.grid.affine[:3, :3].T)
        return replace(self, frames=frames, labels=self.labels[:, kept], grid=grid)

    def stored_as(self, axes: tuple[int, int, int], flipped: tuple[int, ...]) -> "Phantom":
        """The same patient in a file whose axes are flipped, and then reordered."""
        against = np.isin(range(3), flipped)
        origin = self.grid.to_world(against * (np.array(self.grid.shape) - 1))
        steps = (self.grid.affine[:3, :3] * np.where(against, -1, 1)).T[list(axes)]
        frames, labels = (
            np.flip(each, [axis + 1 for axis in flipped]).transpose(0, *(axis + 1 for axis in axes))
            for each in (self.frames, self.labels)
        )
        return replace(self, frames=frames, labels=labels, grid=Grid.from_axes(frames.shape[1:], origin, steps))


def make_phantom(squeezes=(0.0, 1.0), thick_at_degrees: float | None = None) -> Phantom:
    """A frame for each of `squeezes`, from 0 at end-diastole to 1 at end-systole.

    The wall is 6 mm thicker around `thick_at_degrees`, counted from the top toward the right ventricle.
    """
    down, across = (np.indices((PIXELS, PIXELS)) - (PIXELS - 1) / 2) * PIXEL_MM
    body = np.hypot(down / 100, across / 115)
    down, across = down - CENTRE_MM[0], across - CENTRE_MM[1]
    radius, degrees = np.hypot(down, across), np.degrees(np.arctan2(-across, -down))
    bulge = 0 if thick_at_degrees is None else 6 * (np.abs((degrees - thick_at_degrees + 180) % 360 - 180) < 30)
    chest = np.select([body > 1, body > 0.92, body > 0.84, down > 48 + across / 5], [0, 230, 50, 70], 12)
    labels = np.zeros((len(squeezes), SLICES, PIXELS, PIXELS), np.uint8)
    frames = np.zeros(labels.shape, np.float32)
    for frame, index in np.ndindex(labels.shape[:2]):
        depth = (index - BASE_SLICE) * SLICE_MM / LENGTH_MM
        taper = np.sqrt(1 - depth**2) if 0 <= depth < 0.9 else 0
        full = DIASTOLIC_RADIUS_MM * taper
        inner = full + squeezes[frame] * (SYSTOLIC_RADIUS_MM * taper - full)
        outer = np.sqrt(inner**2 + (full + DIASTOLIC_WALL_MM) ** 2 - full**2) + bulge  # muscle keeps its area
        right = np.hypot(down / 36, (across + 24) / (34 - 9 * squeezes[frame])) / max(taper, 1e-6)
        grey = chest
        if taper:
            labels[frame, index] = np.select([radius < inner, radius < outer, right < 1], [1, 2, 3])
            papillary = np.hypot(np.abs(down) - 0.4 * inner, across - 0.55 * inner) < 3.5 * (0.2 < depth < 0.7)
            parts = [papillary, radius < inner, radius < outer, right < 1, right < 1.1, radius < outer + 3]
            grey = np.select(parts, [55, 200, 50, 185, 50, 150], chest)
        frames[frame, index] = ndimage.gaussian_filter(grey.astype(float), 0.6)
    frames = np.abs(frames + np.random.default_rng(0).normal(0, 4, frames.shape)).astype(np.float32)
    steps = np.array([TO_APEX * SLICE_MM, DOWN * PIXEL_MM, ACROSS * PIXEL_MM])
    count = len(squeezes)
    timing = Timing.assumed(count)
    if count > 2:
        timing = replace(timing, times_ms=np.arange(count) * BEAT_MS / count, beat_ms=BEAT_MS)
    return Phantom(frames, labels, Grid.from_axes(frames.shape[1:], np.array([-60.0, -90.0, 130.0]), steps), timing)


def whole_beat(count: int, fullest: int = 0) -> Phantom:
    return make_phantom((1 - np.cos(2 * np.pi * (np.arange(count) - fullest) / count)) / 2)
