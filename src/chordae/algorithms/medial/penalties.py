"""Terms that keep a medial model valid and its edges smooth. Each returns its cost and adds its derivatives."""

import numpy as np

from chordae.algorithms.medial.skeleton import Skeleton, Slopes, Unit, dot
from chordae.core.arrays import Floats, Integers

MOST_STEEPNESS = 0.5
"""Of |∇R|². At 1, a ball lies inside its neighbour and has no spokes."""
LEAST_JACOBIAN = 0.15
"""A boundary triangle's area over its medial triangle's. At 0, spokes cross."""
LEAST_QUALITY = 0.12
"""A medial triangle's area over that of an equilateral one with as much edge. At 0, the sheet folds."""


def _excess(values: Floats, weight: float, knee: float) -> tuple[float, Floats]:
    """A cost on values above zero, and its derivatives. It grows as their square up to `knee`, and then evenly."""
    over = np.maximum(values, 0)
    root = np.sqrt(over**2 + knee**2)
    return weight * float((root - knee).sum()), weight * over / root


class _Triangles:
    def __init__(self, points: Floats, faces: Integers) -> None:
        self.faces, self._corners = faces, points.take(faces.T, axis=0)
        self.areas = np.cross(self._corners[1] - self._corners[0], self._corners[2] - self._corners[0]) / 2

    def sides(self, chosen: Integers | slice) -> Floats:
        """(3, faces, 3): the side across from each corner."""
        corners = self._corners[:, chosen]
        return corners[[1, 2, 0]] - corners[[2, 0, 1]]

    def back(self, chosen: Integers, by_area: Floats) -> Floats:
        """Derivatives by the area vectors of the `chosen` faces, as derivatives by their corners."""
        return np.cross(self.sides(chosen), by_area) / 2


def radius_limits(skeleton: Skeleton, slopes: Slopes, weight: float, least_radius: float) -> float:
    """R must stay above `least_radius`, and change more slowly than the sheet moves."""
    thin, by_thinness = _excess(1 - skeleton.radii / least_radius, 4 * weight, 0.3)
    steep, by_steepness = _excess(skeleton.steepness - MOST_STEEPNESS, weight, 0.5)
    slopes.radii -= by_thinness / least_radius
    slopes.steepness += by_steepness
    return thin + steep


def _side_ratios(skeleton: Skeleton, sheet: _Triangles, side: int) -> tuple[_Triangles, Floats]:
    count = skeleton.topology.node_count
    tips = _Triangles(skeleton.centres + skeleton.spokes[side * count : (side + 1) * count], sheet.faces)
    return tips, dot(tips.areas, sheet.areas) / dot(sheet.areas, sheet.areas)


def jacobians(skeleton: Skeleton) -> Floats:
    """(2, faces): how each medial triangle's area is scaled on the two sides. Negative where spokes cross."""
    sheet = _Triangles(skeleton.centres, skeleton.topology.faces)
    return np.stack([_side_ratios(skeleton, sheet, side)[1] for side in (0, 1)])


def is_valid(skeleton: Skeleton) -> bool:
    """Whether every ball has a size and two spokes, and no neighbouring spokes cross."""
    return bool(skeleton.radii.min() > 0 and skeleton.steepness.max() < 1 and jacobians(skeleton).min() > 0)


def unfolded(skeleton: Skeleton, slopes: Slopes, weight: float) -> float:
    """Neither the sheet's triangles nor the boundary's may collapse or turn over."""
    sheet = _Triangles(skeleton.centres, skeleton.topology.faces)
    total = _triangle_quality(skeleton, slopes, sheet, 4 * weight)
    for side in (0, 1):
        tips, ratios = _side_ratios(skeleton, sheet, side)
        bad = np.flatnonzero(ratios < LEAST_JACOBIAN)
        # The logarithm keeps a tiny triangle in a crease from outweighing all the others.
        shortfall = LEAST_JACOBIAN - ratios[bad]
        cost, by_log = _excess(np.log1p(shortfall), weight, 0.3)
        areas, corners = sheet.areas[bad], sheet.faces[bad].T
        by_product = (-by_log / (1 + shortfall) / dot(areas, areas))[:, None]
        by_tip = tips.back(bad, by_product * areas)
        by_centre = sheet.back(bad, by_product * (tips.areas[bad] - 2 * ratios[bad, None] * areas))
        np.add.at(slopes.spokes, corners + side * skeleton.topology.node_count, by_tip)
        np.add.at(slopes.centres, corners, by_tip + by_centre)
        total += cost
    return total


def _triangle_quality(skeleton: Skeleton, slopes: Slopes, sheet: _Triangles, weight: float) -> float:
    sides = sheet.sides(slice(None))
    squares = np.einsum("cij,cij->i", sides, sides)
    normals = skeleton.normals.take(sheet.faces.T, axis=0).sum(axis=0)
    scale = 4 / np.sqrt(3) / squares
    quality = scale * dot(sheet.areas, normals)
    bad = np.flatnonzero(quality < LEAST_QUALITY)
    cost, by_shortfall = _excess(LEAST_QUALITY - quality[bad], weight, 0.1)
    by_product, by_squares = (by_shortfall * factor[bad] for factor in (-scale, quality / squares))
    by_corner = sheet.back(bad, by_product[:, None] * normals[bad])
    by_corner += 2 * by_squares[:, None] * (sides[[2, 0, 1]][:, bad] - sides[[1, 2, 0]][:, bad])
    np.add.at(slopes.centres, sheet.faces[bad].T, by_corner)
    np.add.at(slopes.normals, sheet.faces[bad].T, np.tile(by_product[:, None] * sheet.areas[bad], (3, 1, 1)))
    return cost


def _turning(directions: Floats, weight: float) -> tuple[float, Floats]:
    """Σ (1 − cos) of the angles between neighbours in a closed row of unit vectors, and its derivatives."""
    before, after = np.roll(directions, 1, axis=0), np.roll(directions, -1, axis=0)
    return weight * float((1 - dot(directions, after)).sum()), -weight * (before + after)


def aligned_rim(skeleton: Skeleton, slopes: Slopes, weight: float, loop: Integers) -> float:
    """Neighbouring nodes of a closed border should point out of the sheet the same way."""
    spokes = skeleton.topology.outward_spokes[loop]
    cost, by_direction = _turning(skeleton.directions[spokes], weight)
    slopes.directions[spokes] += by_direction
    return cost


def straight_border(skeleton: Skeleton, slopes: Slopes, weight: float, loop: Integers) -> float:
    """Neighbouring segments of a closed border should run the same way."""
    segments = Unit(skeleton.centres[np.roll(loop, -1)] - skeleton.centres[loop])
    cost, by_direction = _turning(segments.vectors, weight)
    by_segment = segments.back(by_direction)
    slopes.centres[loop] += np.roll(by_segment, 1, axis=0) - by_segment
    return cost
