"""How bright blood is in this scan, and the maps of it that the later steps read."""

from dataclasses import dataclass

import numpy as np
from skimage.filters import threshold_otsu

from chordae.algorithms.alignment import Transform
from chordae.algorithms.gamma_mixture import fit_gamma_mixture
from chordae.algorithms.morphology import blurred, dark_sheets
from chordae.algorithms.sampling import nearest, sample
from chordae.analyses.ct.locate import probe_points
from chordae.core.arrays import Array, Floats, Mask, Points
from chordae.core.grid import Grid

AIR_HU = -1024
FAT_FLOOR_HU = -200
"""Anything darker is lung or air, and stays out of the mixture."""
QUIET_NOISE = 0.075
"""Noise, as a share of the contrast, up to which thin walls show without smoothing."""
MOST_BLURS = 3


@dataclass(frozen=True)
class Levels:
    """In HU."""

    muscle: float
    blood: float
    calcium: float
    """Brighter than this is calcium, metal or undiluted contrast, and never the left heart's lumen."""

    @property
    def contrast(self) -> float:
        return self.blood - self.muscle


def _median(hu: Array, grid: Grid, points: Points) -> float:
    seen = points[grid.contains(points)]
    return float(np.median(nearest(hu, grid, seen))) if len(seen) else np.nan


def read_levels(hu: Array, grid: Grid, pose: Transform) -> Levels:
    *chambers, muscle = (_median(hu, grid, points) for points in probe_points(pose))
    brightest = float(np.nanmax(chambers))
    return Levels(muscle, float(np.nanmedian(chambers)), brightest + max(130, 0.3 * brightest))


def _noise(hu: Array, grid: Grid, points: Points) -> float:
    """The standard deviation in HU, from voxels 3 mm apart round points in the blood."""
    around = nearest(hu, grid, points[:, None] + 3 * np.vstack([np.eye(3), -np.eye(3)])).astype(float)
    return float(1.05 * np.median(np.abs(around - nearest(hu, grid, points)[:, None])))


def denoised(hu: Array, grid: Grid, pose: Transform, levels: Levels) -> tuple[Array, float]:
    """A frame smoothed no more than its noise demands (it varies with the tube current), and the noise left."""
    points = np.concatenate(probe_points(pose)[:3])
    points = points[grid.contains(points)]
    noise = _noise(hu, grid, points) / levels.contrast
    for _ in range(MOST_BLURS):
        if noise <= QUIET_NOISE:
            break
        hu = blurred(hu)
        noise = _noise(hu, grid, points) / levels.contrast
    return hu, noise


@dataclass(frozen=True, eq=False)
class BloodModel:
    """Tables of bytes over every int16 value, indexed by its bits."""

    levels: Levels
    gamma: Array
    """The share of blood in a voxel that the mixture's posterior expects."""
    ramp: Array
    """Zero at muscle and 200 at blood."""
    threshold: int
    """Otsu's threshold of the gamma map, in HU."""


def fit_blood_model(hu: Array, levels: Levels, most_components: int) -> BloodModel:
    voxels = hu[::2, ::2, ::2].ravel()
    voxels = voxels[(voxels > FAT_FLOOR_HU) & (voxels < levels.calcium)]
    mixture = fit_gamma_mixture(voxels.astype(float), FAT_FLOOR_HU, most_components)
    between = np.arange(np.floor(levels.muscle), levels.blood + 1)
    share = mixture.posterior(between) @ np.clip((mixture.means - levels.muscle) / levels.contrast, 0, 1)
    share = np.maximum.accumulate(share) - share[0]
    values = np.arange(2**16, dtype=np.uint16).view(np.int16).astype(float)
    gamma = (np.interp(values, between, 255 * share / max(share[-1], 1e-9)) * (values < levels.calcium)).astype(
        np.uint8
    )
    ramp = np.clip(200 * (values - levels.muscle) / levels.contrast, 0, 255).astype(np.uint8)
    otsu = levels.muscle + np.sum(gamma[between.astype(int)] <= threshold_otsu(gamma[voxels.view(np.uint16)]))
    # A half-enhanced right heart can draw Otsu's threshold far from the edge of the left one.
    threshold = np.clip(otsu, *(levels.muscle + share * levels.contrast for share in (0.46, 0.54)))
    return BloodModel(levels, gamma, ramp, int(threshold))


@dataclass(frozen=True, eq=False)
class Phase:
    """One frame on the working grid."""

    grid: Grid
    hu: Array
    noise: float
    model: BloodModel

    def contrast(self, points: Points) -> Floats:
        """0 in muscle and 1 in blood; NaN outside the scan."""
        hu = sample(self.hu, self.grid, points, np.nan)
        return (hu - np.float32(self.model.levels.muscle)) / np.float32(self.model.levels.contrast)

    def gamma_map(self) -> Array:
        return self.model.gamma.take(self.hu.view(np.uint16))

    def pool(self) -> Mask:
        return (self.hu > self.model.threshold) & (self.hu < int(self.model.levels.calcium))

    def thin_walls(self) -> Mask:
        """Leaflets and vessel walls: too thin to fall below the threshold, yet they part one pool from the next."""
        return dark_sheets(self.model.ramp.take(self.hu.view(np.uint16)), 2) > 200 * (0.12 + 3.5 * self.noise)
