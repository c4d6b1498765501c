"""How bright blood is in this scan, and the maps of it that the later steps read."""

from dataclasses import dataclass

import numpy as np
from skimage.filters import threshold_otsu

from chordae.algorithms.alignment import Transform
from chordae.algorithms.gamma_mixture import fit_gamma_mixture
from chordae.algorithms.morphology import blurred, dark_sheets
from chordae.algorithms.sampling import nearest
from chordae.analyses.ct.locate import probe_points
from chordae.core.arrays import Array, Floats, Mask, Points
from chordae.core.grid import Grid
from chordae.core.kernels import kernel

AIR_HU = -1024
FAT_FLOOR_HU = -200
"""Anything darker is lung or air, and stays out of the mixture."""
QUIET_NOISE = 0.07
"""Noise, as a share of the contrast, up to which thin walls show without smoothing."""
MOST_BLURS = 3
THIN_WALL_DIP = 0.12
"""How far below blood a thin wall reads in a scan without noise, as a share of the contrast."""
EVERY_HU = np.arange(2**16, dtype=np.uint16).view(np.int16).astype(float)
"""Every int16 value in the order of its bits, which index the tables made from it."""
RAMP_BLOOD = 200
"""Blood's value in `Levels.ramp`, which leaves room in a byte for noise above it."""


@kernel()
def _look_up(table: Array, hu: Array) -> Array:
    """A table made from `EVERY_HU`, read at each voxel. numpy would first widen every index to eight bytes."""
    bits, values = hu.ravel().view(np.uint16), np.empty(hu.size, np.uint8)
    for n in range(len(bits)):
        values[n] = table[bits[n]]
    return values.reshape(hu.shape)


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

    def share(self, hu: Floats) -> Floats:
        """0 in muscle and 1 in blood."""
        return (hu - self.muscle) / self.contrast

    def ramp(self, hu: Array) -> Array:
        """The same for a volume, in bytes."""
        return _look_up(np.clip(RAMP_BLOOD * self.share(EVERY_HU), 0, 255).astype(np.uint8), hu)


def read_levels(hu: Array, grid: Grid, pose: Transform) -> Levels | None:
    """Read blood and muscle where a placed heart has them; None if the scan does not show them there."""
    *chambers, wall = (nearest(hu, grid, points[grid.contains(points)]) for points in probe_points(pose))
    if not all(map(len, chambers)):
        return None
    _, blood, brightest = sorted(float(np.median(values)) for values in chambers)
    # Where the ventricle is wider or narrower than the mean one, some of the probes fall in blood or fat.
    wall = wall[(wall > 0) & (wall < 0.65 * blood)]
    if not len(wall):
        return None
    return Levels(float(np.percentile(wall, 40)), blood, brightest + max(130, 0.3 * brightest))


def _noise(hu: Array, grid: Grid, points: Points) -> float:
    """The standard deviation in HU, from voxels 3 mm apart round points in the blood."""
    around = nearest(hu, grid, points[:, None] + 3 * np.vstack([np.eye(3), -np.eye(3)])).astype(float)
    # For Gaussian noise, the median difference of two voxels is 1 / 1.05 standard deviations.
    return float(1.05 * np.median(np.abs(around - nearest(hu, grid, points)[:, None])))


def denoised(
    hu: Array, grid: Grid, pose: Transform, levels: Levels, usual: int | None = None
) -> tuple[Array, float, int]:
    """A frame smoothed no more than its noise demands, the noise left as a share of the contrast, and the passes made.

    Frames of one scan get its `usual` passes, so that they measure alike, unless a lowered tube current needs more.
    """
    points = np.concatenate(probe_points(pose)[:3])
    points = points[grid.contains(points)]
    fewest, limit = (0, QUIET_NOISE) if usual is None else (usual, 1.3 * QUIET_NOISE)
    passes = 0
    while True:
        noise = _noise(hu, grid, points) / levels.contrast
        if passes == MOST_BLURS or (passes >= fewest and noise <= limit):
            return hu, noise, passes
        hu, passes = blurred(hu), passes + 1


@dataclass(frozen=True, eq=False)
class BloodModel:
    levels: Levels
    blurs: int
    gamma: Array
    """For each of `EVERY_HU`, the share of blood that the mixture's posterior expects, out of 255."""
    threshold: int
    """Otsu's threshold of the gamma map, in HU."""


def fit_blood_model(hu: Array, levels: Levels, blurs: int, most_components: int) -> BloodModel:
    voxels = hu[::2, ::2, ::2].ravel()
    voxels = voxels[(voxels > FAT_FLOOR_HU) & (voxels < levels.calcium)]
    mixture = fit_gamma_mixture(voxels.astype(float), FAT_FLOOR_HU, most_components)
    between = np.arange(np.floor(levels.muscle), levels.blood + 1)
    share = mixture.posterior(between) @ np.clip(levels.share(mixture.means), 0, 1)
    share = np.maximum.accumulate(share) - share[0]
    gamma = np.interp(EVERY_HU, between, 255 * share / max(share[-1], 1e-9)).astype(np.uint8)
    gamma[levels.calcium <= EVERY_HU] = 0
    otsu = levels.muscle + np.sum(gamma[between.astype(int)] <= threshold_otsu(gamma[voxels.view(np.uint16)]))
    # A half-enhanced right heart can draw Otsu's threshold far from the edge of the left one.
    threshold = np.clip(otsu, levels.muscle + 0.46 * levels.contrast, levels.muscle + 0.54 * levels.contrast)
    return BloodModel(levels, blurs, gamma, int(threshold))


@dataclass(frozen=True, eq=False)
class Phase:
    """One frame on the working grid."""

    grid: Grid
    hu: Array
    noise: float
    model: BloodModel

    def lumen(self, thin_walls: Mask) -> Array:
        """The gamma map, with thin walls made dark."""
        return _look_up(self.model.gamma, self.hu) * ~thin_walls

    def pool(self) -> Mask:
        return (self.hu > self.model.threshold) & (self.hu < int(self.model.levels.calcium))

    def thin_walls(self) -> Mask:
        """Leaflets and vessel walls: too thin to fall below the threshold, yet they part one pool from the next."""
        return dark_sheets(self.model.levels.ramp(self.hu), 2) > int(RAMP_BLOOD * (THIN_WALL_DIP + 3.5 * self.noise))
