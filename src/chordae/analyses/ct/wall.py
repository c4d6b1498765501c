"""The wall round a valve, unrolled by angle and height, with the signs of a leaflet's hinge on it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from chordae.algorithms.loops import Cylinder, even_angles
from chordae.algorithms.sampling import interpolate, nearest
from chordae.analyses.ct.blood import Phase
from chordae.analyses.ct.left_heart import FOREIGN
from chordae.core.arrays import Array, Floats, Points
from chordae.core.kernels import kernel
from chordae.core.labels import Label

ANGLES = even_angles(48)
RADIAL_STEP_MM = 0.5
HEIGHT_STEP_MM = 0.75
FLANK_MM = 1.7
"""How far to each side of a leaflet blood is expected."""
CORNER_MM = 3.5
CLEAR_EDGE = 0.3
"""The trust above which a place counts as seen."""
CLEAR_LEAFLET = 0.15
"""The dip, as a share of the contrast, at which a leaflet gives half of its most evidence."""


@dataclass(frozen=True, eq=False)
class Wall:
    cylinder: Cylinder
    heights: Floats
    contrast: Floats
    """(angles, heights, radii) samples of the scan."""
    radius: Floats
    """(angles, heights) of the lumen's edge."""
    trust: Floats
    """(angles, heights): near 1 at a clear edge, and 0 where there is none or calcium hides it."""
    calcium: Floats
    """(angles, heights, radii): whether a sample is calcium."""

    @property
    def points(self) -> Points:
        return self.cylinder.to_world(ANGLES[:, None], self.heights, self.radius)

    def along(self, values: Floats, heights: Floats, angles: Floats = ANGLES) -> Floats:
        """An (angles, heights) map at given heights and angles."""
        row = np.clip((heights - self.heights[0]) / HEIGHT_STEP_MM, 0, len(self.heights) - 1)
        return ndimage.map_coordinates(values, np.broadcast_arrays(angles / ANGLES[1], row), order=1, mode="grid-wrap")

    def corners(self) -> Floats:
        """The angle in radians by which the wall turns outward at each place: high in a waist or a notch."""
        radius = ndimage.gaussian_filter(self.radius, 0.7, mode=("wrap", "nearest"))
        below, above = (self.along(radius, self.heights + shift, ANGLES[:, None]) for shift in (-CORNER_MM, CORNER_MM))
        return np.arctan((above - radius) / CORNER_MM) + np.arctan((below - radius) / CORNER_MM)

    def leaflets(self, degrees: Floats) -> Floats:
        """The darkest thin line that leaves each place inward, climbing at any of the given slopes."""
        image = ndimage.uniform_filter1d(np.clip(self.contrast, 0, 1.15), 3, axis=0, mode="wrap")
        return _darkest_lines(image, self.radius, np.radians(degrees))


@kernel(fastmath=True)
def _darkest_lines(image: Floats, radius: Floats, slopes: Floats) -> Floats:
    best = np.zeros(radius.shape)
    lengths = np.arange(1.5, 6.6, 1.0)
    for angle in range(radius.shape[0]):
        for row in range(radius.shape[1]):
            for slope in slopes:
                up, inward = np.sin(slope), np.cos(slope)
                across_y, across_x = FLANK_MM * inward / HEIGHT_STEP_MM, FLANK_MM * up / RADIAL_STEP_MM
                total = 0.0
                for length in lengths:
                    y, x = row + length * up / HEIGHT_STEP_MM, (radius[angle, row] - length * inward) / RADIAL_STEP_MM
                    here = interpolate(image, angle, y, x, 1.0)
                    one = interpolate(image, angle, y + across_y, x + across_x, 0.0) - here
                    other = interpolate(image, angle, y - across_y, x - across_x, 0.0) - here
                    # The lesser flank tells a sheet from an edge; the root keeps one dark knot from deciding.
                    total += np.sqrt(max(min(one, other), 0.0) + 0.01)
                best[angle, row] = max(best[angle, row], (total / len(lengths)) ** 2 - 0.01)
    return best


@kernel(fastmath=True)
def _sweep(cost: Floats, total: Floats, order: Array, counted: int, penalty: Floats) -> None:
    """Add to `total` the cheapest smooth way to each (step, radius) of `cost`, for the last `counted` steps."""
    count = cost.shape[1]
    carried, fresh = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for turn in range(len(order)):
        fresh[:] = carried
        for shift in range(1, len(penalty)):
            for n in range(count - shift):
                fresh[n] = min(fresh[n], carried[n + shift] + penalty[shift])
            for n in range(count - shift):
                fresh[n + shift] = min(fresh[n + shift], carried[n] + penalty[shift])
        least = fresh.min()
        for n in range(count):
            carried[n] = cost[order[turn], n] + min(fresh[n] - least, 2 * penalty[-1])
            if turn >= len(order) - counted:
                total[order[turn], n] += carried[n]


@kernel()
def _smoothest(cost: Floats, round_penalty: Floats, up_penalty: Floats) -> Floats:
    """Semi-global aggregation: paths run both ways round the axis and both ways along it."""
    angles, rows = cost.shape[:2]
    total = np.zeros_like(cost)
    circuit = np.arange(angles * 3 // 2) % angles
    for row in range(rows):
        _sweep(cost[:, row], total[:, row], circuit, angles, round_penalty)
        _sweep(cost[:, row], total[:, row], circuit[::-1].copy(), angles, round_penalty)
    for angle in range(angles):
        _sweep(cost[angle], total[angle], np.arange(rows), rows, up_penalty)
        _sweep(cost[angle], total[angle], np.arange(rows)[::-1].copy(), rows, up_penalty)
    return total


def trace_wall(
    phase: Phase, chambers: Array, valve: Label, cylinder: Cylinder, span: tuple[float, float], usual: Floats
) -> Wall:
    """Follow the lumen's edge between two heights, near a `usual` radius per angle, round the valve into a chamber."""
    heights = np.arange(*span, HEIGHT_STEP_MM)
    radii = np.arange(0, 1.35 * usual.max() + 8, RADIAL_STEP_MM)
    points = cylinder.to_world(ANGLES[:, None, None], heights[:, None], radii)
    contrast = np.nan_to_num(phase.contrast(points))
    levels = phase.model.levels
    calcium = contrast > (levels.calcium - levels.muscle) / levels.contrast
    # The bolus can leave the aorta a quarter brighter or darker than the atrium, so blood is read again here.
    middle = np.percentile(contrast[::2, :, 1 : int(0.6 * usual.min() / RADIAL_STEP_MM) + 2 : 2], 60, axis=(0, 2))
    contrast /= np.clip(ndimage.gaussian_filter1d(middle, 12, mode="mirror"), 0.7, 1.4)[:, None]
    lumen = np.clip(contrast, -0.1, 1.05)
    labels = nearest(chambers, phase.grid, points[:, :, ::2]).repeat(2, axis=2)[..., : len(radii)]
    # An open leaflet can look like a wall, but has the chamber that it opens into behind it.
    pocket = ((labels == valve.value) | (labels == Label.LV.value)) & (lumen > 0.6)
    behind = ndimage.maximum_filter1d(pocket, 9, axis=2, origin=-4, mode="constant")
    lumen = np.where(behind, np.maximum(lumen, ndimage.grey_closing(lumen, (1, 1, 9))), lumen)
    fall = np.zeros_like(lumen)
    fall[..., 2:-2] = lumen[..., :-4] - lumen[..., 4:]
    hidden = ndimage.maximum_filter(calcium, (1, 5, 9)) if calcium.any() else calcium

    sought = radii > 0.55 * usual[:, None, None]
    astray = (labels == FOREIGN) | (labels == (Label.LA if valve == Label.AORTA else Label.AORTA))
    crossed = np.cumsum((np.maximum(0.55 - lumen, 0) + 0.25 * astray) * sought, axis=2) * RADIAL_STEP_MM
    cost = np.where(hidden, -0.2, -np.maximum(fall, 0)) + 2.0 * ~sought
    cost[..., 3:] += 0.7 * np.minimum(crossed[..., :-3], 2)
    jumps = np.arange(9) * RADIAL_STEP_MM
    penalties = (0.06 * jumps**2 + 0.03 * jumps).astype(np.float32), (0.1 * jumps**2 + 0.03 * jumps).astype(np.float32)
    edge = _smoothest(cost.astype(np.float32), *penalties).argmin(axis=2)

    # The centre of the fall places the edge between samples, whatever lies beyond it: fat, muscle or a thin wall.
    window = np.clip(edge[..., None] + np.arange(-3, 4), 0, len(radii) - 1)
    slope = (
        np.maximum(-np.take_along_axis(np.gradient(np.minimum(contrast, 1.15), axis=2), window, axis=2), 0) ** 2 + 1e-6
    )
    radius = (slope * radii[window]).sum(axis=2) / slope.sum(axis=2)
    clear, strength = (np.take_along_axis(values, edge[..., None], axis=2)[..., 0] for values in (~hidden, fall))
    return Wall(
        cylinder,
        heights,
        contrast,
        np.where(clear, radius, radii[edge]),
        np.clip(strength / 0.5, 0, 1) * clear,
        calcium,
    )
