"""What surrounds an aortic valve, as the grey level that each place would have without blur or speckle."""

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats, Points
from chordae.simulate.aortic_valve import Valve

TABLE_STEP_MM = 0.25
TABLE_REACH_MM = 45.0
TABLE_ANGLES = 360
EDGE_MM = 0.6


def gaussian_knot_noise(random: np.random.Generator, shape: tuple[int, ...], voxels: float) -> Floats:
    """A field of unit spread without creases: Gaussian bumps of random height, on knots that many voxels apart."""
    field = random.standard_normal([int(size / voxels) + 3 for size in shape], np.float32)
    for size in shape:
        weights = np.exp(-2 * (np.arange(size)[:, None] / voxels + 0.5 - np.arange(len(field))) ** 2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        field = np.tensordot(field, weights.astype(np.float32), (0, 1))
    return field


def _inside(depth: Floats) -> Floats:
    return np.clip(0.5 + depth / EDGE_MM, 0, 1)


def root_and_tissue(valve: Valve, local: Points, voxel_mm: float, random: np.random.Generator) -> Floats:
    """Tissue from 0 (blood) to about 1 (bright wall) at points in the valve's own frame.

    The root is walled all round. Beyond it lie the left atrium, behind the left and non-coronary cusps; the right
    atrium, beside the non-coronary cusp; and the right ventricle's outflow, in front of the right cusp.
    """
    x, y, z = np.moveaxis(local, -1, 0)
    lean_below, lean_above = random.uniform(-0.25, 0.25, (2, 2)).tolist()
    below, above = np.minimum(z + 2, 0), np.maximum(z - float(valve.heights.mean()), 0)
    x, y = x - lean_below[0] * below - lean_above[0] * above, y - lean_below[1] * below - lean_above[1] * above
    column = ((np.arctan2(y, x) / (2 * np.pi) + 1) * TABLE_ANGLES).astype(np.intp) % TABLE_ANGLES
    row = ((np.clip(z, -TABLE_REACH_MM, TABLE_REACH_MM) + TABLE_REACH_MM) / TABLE_STEP_MM).astype(np.intp)
    lumen, wall, chamber, far_wall = (table.astype(np.float32)[row, column] for table in _tables(valve, random))

    def noise(mm: float) -> Floats:
        return gaussian_knot_noise(random, z.shape, mm / voxel_mm)

    beyond, ragged = np.hypot(x, y) - lumen + 0.3 * noise(7.0), noise(6.0)
    in_wall = _inside(wall * (1 + 0.25 * ragged) - beyond)
    in_chamber = _inside(chamber + 0.9 * ragged) * _inside(far_wall - beyond)
    around = np.clip(random.uniform(0.4, 0.7) + 0.2 * noise(8.0) + 0.1 * noise(2.5), 0.1, 1) * (1 - in_chamber)
    return _inside(beyond) * (in_wall * np.clip(0.75 + 0.2 * noise(7.0), 0.25, 1.1) + (1 - in_wall) * around)


def _tables(valve: Valve, random: np.random.Generator) -> tuple[Floats, Floats, Floats, Floats]:
    """By height and angle: the lumen's radius, the wall's thickness, where a chamber lies outside, and its width."""
    height = np.arange(-TABLE_REACH_MM, TABLE_REACH_MM + TABLE_STEP_MM, TABLE_STEP_MM)[:, None]
    angle = (np.arange(TABLE_ANGLES) + 0.5) * 2 * np.pi / TABLE_ANGLES

    def toward(degrees: float, width: float) -> Floats:
        """Positive within about `width` of a direction. The left cusp lies at 0°, the non-coronary at 120°."""
        return np.cos(angle - np.radians(degrees + random.uniform(-15, 15))) - np.cos(np.radians(width))

    depth, rise = np.maximum(-height - 1, 0), np.maximum(height - 1.3 * valve.heights.mean(), 0)
    # The outflow tract is oval, and opens into the ventricle; the aorta widens a little above the root.
    oval = 0.25 * np.cos(2 * (angle - np.radians(random.uniform(130, 170))))
    lumen = valve.wall_radius(angle, height) + depth * (oval + random.uniform(-0.05, 0.2)) + 0.012 * depth**2
    lumen = ndimage.gaussian_filter(lumen + random.uniform(0, 0.2) * rise, 2, mode=("nearest", "wrap"))

    septum = np.maximum(toward(250, 80), 0) * np.clip((3 - height) / 8, 0, 1)
    front = np.maximum(toward(240, 110), 0)
    wall = random.uniform(1.8, 2.8) + random.uniform(0.5, 2.5) * front + random.uniform(3, 8) * septum
    chambers = [
        np.minimum(12 * toward(70, random.uniform(35, 55)), random.uniform(8, 30) - height),
        np.minimum(20 * toward(175, random.uniform(22, 36)), random.uniform(5, 25) - height),
        np.minimum(12 * toward(265, random.uniform(25, 50)), height + random.uniform(0, 20)),
    ]
    far_wall = np.broadcast_to(random.uniform(14, 22) + 12 * np.maximum(toward(70, 90), 0), lumen.shape)
    return lumen, wall, np.max(chambers, axis=0), far_wall
