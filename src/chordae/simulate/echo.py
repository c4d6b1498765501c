"""A transoesophageal 3D echo of a simulated aortic valve, with its labels, landmarks and measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from chordae.algorithms.alignment import Transform, axes_about, unit
from chordae.core.arrays import Array, Floats, Integers, Points, Vector
from chordae.core.atlas import Atlas
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.core.threads import each_frame
from chordae.simulate.aortic_valve import Valve, random_valve
from chordae.simulate.echo_tissue import gaussian_knot_noise, root_and_tissue

FIELD_MM = 54.0
"""The default volume is a cube this wide about the valve."""
COMPRESSION = 0.55
"""Grey levels are this power of the echo's amplitude."""
BEAM_MM = (0.35, 1.2)
"""The beam's standard deviation across its direction, at the probe and at `FAR_MM`."""
FAR_MM = 100.0
PULSE_MM = 0.3
ATLAS_OPENINGS = (0, 0, 0, 0, 0.05, 0.12, 0.2, 0.3, 0.4, 0.5, 0.58, 0.65, 0.72, 0.78, 0.84, 0.9, 0.95, 1, 1, 1)
"""Those of the default atlases. Most frames of a beat are closed or wide open."""


@dataclass(frozen=True, eq=False)
class SimulatedEcho:
    grid: Grid
    volume: Array
    """uint8, with the probe before the first slice."""
    labels: Integers
    valve: Valve

    @property
    def image(self) -> Image:
        return Image.from_array(self.volume[None], self.grid)

    def landmarks(self, names: Sequence[str], error_mm: float = 0.0, seed: int = 0) -> dict[str, Vector]:
        """The named points, each moved exactly `error_mm` in a random direction."""
        moves = error_mm * unit(np.random.default_rng([seed, 4]).normal(size=(len(names), 3)))
        return {name: self.valve.points[name] + move for name, move in zip(names, moves, strict=True)}

    def atlas(self, name: str) -> Atlas:
        return Atlas(name, self.grid, self.volume, self.labels, self.valve.points, simulated=True)


def simulate_echo(
    seed: int,
    opening: float | None = None,
    *,
    spacing: float = 0.6,
    shape: tuple[int, int, int] | None = None,
    cusps: int = 3,
    mirrored: bool = False,
    shift: Vector | None = None,
) -> SimulatedEcho:
    """One volume. A seed is one patient and probe position, whatever the `opening` (0 to 1) and the root's `shift`."""
    random = np.random.default_rng([seed, 2])
    valve = random_valve(seed, opening, cusps)
    # The probe lies behind the left atrium, at the origin, and looks along z.
    turn, tilt = np.radians([random.uniform(45, 95), random.uniform(-35, 35)])
    beam = -np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
    rotation = axes_about(beam, random.normal(size=3)) * np.array([[-1 if mirrored else 1], [1], [1]])
    centre = np.array([*random.uniform(-3, 3, 2), random.uniform(42, 65)])
    place = centre - rotation[:, 2] * valve.heights.mean() * 0.45 + (0 if shift is None else shift)
    valve = replace(valve, pose=Transform(rotation, place))
    size = np.array(shape or [round(FIELD_MM / spacing)] * 3)
    origin = centre - spacing * (size[::-1] - 1) / 2
    origin[2] = max(origin[2], 0)
    grid = Grid.axial(tuple(size), origin, spacing)

    world = grid.to_world(np.moveaxis(np.indices(grid.shape, np.float32), 0, -1))
    tissue = root_and_tissue(valve, valve.pose.inverse(world).astype(np.float32), spacing, random)
    _add_cusps(tissue, valve, grid, random)
    return SimulatedEcho(grid, _scan(tissue, world.astype(np.float32), spacing, random), valve.labels(grid), valve)


def simulate_atlases() -> list[Atlas]:
    """The default set."""

    def atlas(seed: int) -> Atlas:
        return simulate_echo(seed, ATLAS_OPENINGS[seed]).atlas(f"valve-{seed:02}")

    return each_frame("Simulating atlases, once", atlas, len(ATLAS_OPENINGS))


def _add_cusps(tissue: Floats, valve: Valve, grid: Grid, random: np.random.Generator) -> None:
    """A cusp is brightest where it faces the probe, and fades where the beam runs along it and in patches."""
    sheets = valve.sheets
    normals = unit(np.cross(np.gradient(sheets, axis=1), np.gradient(sheets, axis=2)))
    facing = np.abs((normals * unit(sheets)).sum(axis=-1))
    brightness, edge_on = random.uniform(0.32, 0.72), random.uniform(0.28, 0.58)
    dropout = np.clip(1 + 0.45 * gaussian_knot_noise(random, grid.shape, 4.0 / grid.spacing[0]), 0.15, 1.4)
    voxels, index, depth = valve.nearest_cusp(grid)
    grey = brightness * (edge_on + (1 - edge_on) * facing.ravel()[index]) * dropout[*voxels.T]
    tissue[*voxels.T] = np.maximum(tissue[*voxels.T], grey * np.clip(0.5 + depth / grid.spacing[0], 0, 1))


def _scan(tissue: Floats, world: Points, spacing: float, random: np.random.Generator) -> Array:
    """Scatterers summed under a beam that widens with depth, then compressed, smoothed and cut to the sector."""
    blood, gain, half_angle = random.uniform(0.1, 0.22), random.uniform(200, 260), np.radians(random.uniform(32, 42))
    x, y, z = np.moveaxis(world, -1, 0)
    far = np.minimum(np.sqrt(x**2 + y**2 + z**2) / FAR_MM, 1)

    def beamed(values: Floats, width: float = 1.0) -> Floats:
        values = ndimage.gaussian_filter1d(values, width * PULSE_MM / spacing, axis=0, truncate=3)
        near, deep = (ndimage.gaussian_filter(values, width * mm / spacing, axes=(1, 2), truncate=3) for mm in BEAM_MM)
        return near + far * (deep - near)

    # Side lobes and reverberation leave a haze in the blood.
    haze = blood * np.exp(0.12 * gaussian_knot_noise(random, tissue.shape, 9 / spacing))
    haze *= np.exp(0.07 * gaussian_knot_noise(random, tissue.shape, 2 / spacing))
    amplitude = beamed((haze + (1 - haze) * tissue) ** (1 / COMPRESSION))
    speckle = np.hypot(*(beamed(random.standard_normal(tissue.shape, np.float32), 0.9) for _ in range(2)))
    speckle /= speckle.mean(axis=(1, 2), keepdims=True)
    # Scanners compound several looks, which leaves only part of the speckle's contrast.
    grey = (amplitude * (1 + random.uniform(0.6, 1.0) * (speckle - 1))) ** COMPRESSION
    grey = ndimage.gaussian_filter(grey, random.uniform(0.25, 0.55) / spacing, truncate=3)
    in_sector = np.maximum(np.abs(x), np.abs(y)) < z * np.tan(half_angle)
    return (np.clip(gain * grey, 1, 255) * in_sector).astype(np.uint8)
