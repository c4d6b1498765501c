"""The chambers as the refined rings bound them."""

import numpy as np

from chordae.algorithms.alignment import unit
from chordae.algorithms.loops import Cylinder
from chordae.algorithms.morphology import bounds, closed, dilated, largest_part, opened
from chordae.algorithms.surfaces import surface_of
from chordae.analyses.ct.left_heart import CHAMBERS, FOREIGN
from chordae.core.anatomy import Mesh
from chordae.core.arrays import Array, Floats, Mask, Points, Vector
from chordae.core.grid import Grid
from chordae.core.labels import Label

PAPILLARY_CLOSING_MM = 14
VEIN_OPENING_MM = 10
"""No pulmonary vein or appendage holds a ball of this radius, and every atrium does."""
APEX_CAP_MM = 2.0


def _against_ring(points: Points, ring: Points, apex: Vector) -> tuple[Floats, Floats]:
    """Height above the membrane that a ring spans, away from the apex, and distance outside the ring."""
    frame = Cylinder.through(ring, 2 * ring.mean(axis=0) - apex, ring[0])
    angles, heights, radii = frame.from_world(ring)
    angle, height, radius = frame.from_world(points)
    rim_height, rim = (np.interp(angle, angles, values, period=2 * np.pi) for values in (heights, radii))
    return height - rim_height * np.minimum(radius / rim, 1), radius - rim


def _near(mask: Mask, grid: Grid, ring: Points, reach: float) -> tuple[tuple[Array, ...], Points]:
    """The voxels of a mask in a box round a ring, and their positions."""
    corners = grid.to_index(ring)
    low = np.maximum(corners.min(axis=0) - reach, 0).astype(int)
    box = tuple(map(slice, low, np.maximum(corners.max(axis=0) + reach, 0).astype(int) + 1))
    index = np.argwhere(mask[box]) + low
    return tuple(index.T), grid.to_world(index)


def final_labels(rough: Array, grid: Grid, mitral: Points, aortic: Points, apex: Vector, size: float) -> Array:
    """Part the chambers at the rings. The ventricle takes in its papillary muscles; the atrium sheds its veins."""
    ventricle, atrium, aorta = (rough == label for label in CHAMBERS)
    # Leaflets are part of the chamber that they lie in.
    outflow, inflow = closed(ventricle | aorta, 2), closed(ventricle | atrium, 2)
    where, points = _near(outflow, grid, aortic, 18 * size)
    height, outside = _against_ring(points, aortic, apex)
    aorta[where] = np.where(outside < 10 * size, height > 0, aorta[where])
    where, points = _near(inflow & ~aorta, grid, mitral, 25 * size)
    height, outside = _against_ring(points, mitral, apex)
    outflow_tract = _against_ring(points, aortic, apex)[1] < 8 * size
    atrium[where] = np.where(
        outside < 0,
        height > 0,
        np.where(outflow_tract, atrium[where], np.where(outside < 3, height > 0, atrium[where] | (height > 3))),
    )
    ventricle = largest_part(opened((outflow | inflow) & ~aorta & ~atrium, 1))

    cavity = closed(ventricle, PAPILLARY_CLOSING_MM * size) & (rough != FOREIGN)
    if atrium.any():
        box = bounds(atrium, 1)
        # Opened together with the ventricle, so that the rim at the annulus is not rounded off.
        body = opened(closed(atrium[box], 2) | cavity[box], VEIN_OPENING_MM * size)
        body = largest_part(dilated(body, 2) & atrium[box])
    labels = np.zeros_like(rough)
    labels[cavity & ~atrium & ~aorta] = Label.LV
    labels[box][body] = Label.LA
    labels[largest_part(opened(aorta, 3 * size))] = Label.AORTA
    where = tuple(np.argwhere(aorta & dilated(labels == Label.AORTA, 2)).T)
    labels[where] = Label.AORTA
    return labels


def find_apex(cavity: Mask, grid: Grid, base: Vector) -> tuple[Vector, int]:
    """The cavity's point farthest from the base, averaged over its tip to fall between voxels, and its voxel count."""
    box = bounds(cavity)
    points = grid.to_world(np.argwhere(cavity[box]) + [side.start for side in box])
    distance = np.linalg.norm(points - base, axis=1)
    weight = np.maximum(distance - (distance.max() - APEX_CAP_MM), 0)
    direction = unit(weight @ (points - base))
    return base + direction * (weight @ distance / weight.sum() + APEX_CAP_MM / 2), len(points)


def chamber_mesh(labels: Array, grid: Grid) -> Mesh:
    """A closed shell round each chamber."""
    shells = [surface_of(labels == label, grid) for label in CHAMBERS]
    starts = np.cumsum([0] + [len(shell.vertices) for shell in shells])
    return Mesh(
        np.concatenate([shell.vertices for shell in shells]).astype(np.float32),
        np.concatenate([shell.faces + start for shell, start in zip(shells, starts, strict=False)]).astype(np.int32),
        np.repeat(np.array(CHAMBERS, np.uint8), [len(shell.faces) for shell in shells]),
    )
