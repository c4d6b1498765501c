"""Which part of the blood pool is the left heart, roughly divided, and the surface round it."""

import numpy as np

from chordae.algorithms.alignment import unit
from chordae.algorithms.basins import double_labels, share_out, split_at_necks
from chordae.algorithms.morphology import closed, dilated, largest_part, opened, squared_depth
from chordae.algorithms.sampling import nearest
from chordae.analyses.ct.settings import Settings
from chordae.analyses.ct.shape_fit import ShapeFit
from chordae.core.arrays import Array, Integers, Mask
from chordae.core.errors import Refusal
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.models.heart import load_heart_model

CHAMBERS = (Label.LV, Label.LA, Label.AORTA)
NECK = 0.7
LEAST_LOBE_MM = 3.5
SPECK_MM3 = 400
AORTA_REACH_MM = 45
FOREIGN = 255
"""Blood that belongs to the right heart or a neighbouring vessel, or bone."""


def _left_lobes(lobes: Integers, template: Integers) -> Mask:
    """For each lobe, whether the fitted model puts more of it in the left heart than in the right or outside."""
    overlap = np.bincount(lobes * 16 + template, minlength=16 * (lobes.max() + 1)).reshape(-1, 16)
    left = overlap[:, CHAMBERS].sum(axis=1)
    right = overlap[:, [Label.RV, Label.RA, Label.PULMONARY_ARTERY]].sum(axis=1)
    holds_chamber = (overlap[:, CHAMBERS] > 0.4 * overlap[:, CHAMBERS].sum(axis=0)).any(axis=1)
    return holds_chamber | ((left + overlap[:, Label.MYOCARDIUM] / 2 > 0.35 * overlap.sum(axis=1)) & (left > right))


def rough_chambers(pool: Mask, thin_walls: Mask, grid: Grid, fit: ShapeFit) -> Array:
    """Label the pool's left heart, parted at its narrowest places, and mark the rest `FOREIGN`.

    A threshold alone joins the descending aorta, spine and right heart to it wherever a wall is thinner than the blur.
    """
    depth = np.ascontiguousarray(squared_depth(pool & ~thin_walls)[::2, ::2, ::2])
    inside = depth > 0
    points = grid.to_world(2.0 * np.argwhere(inside))
    model, size = load_heart_model(), fit.pose.scale
    lobes = split_at_necks(depth, NECK, LEAST_LOBE_MM)[inside]
    template = nearest(model.labels, model.grid, fit.pose.inverse(points))
    foreign = ~_left_lobes(lobes, template) & (np.bincount(lobes) * 8 > SPECK_MM3)
    marks = foreign[lobes] * np.uint8(FOREIGN)
    mitral, aortic, apex, atrium, aorta = map(
        fit.centre, ("mitral_ring", "aortic_ring", "apex", "la_centre", "aorta_centre")
    )
    outflow = unit(aorta - aortic)
    seeds = [(FOREIGN, fit.centre(name)) for name in ("rv_centre", "ra_centre")]
    seeds += [(Label.LV, mitral + share * (apex - mitral)) for share in (0.35, 0.5, 0.7)]
    seeds += [
        (Label.LV, aortic - 13 * size * outflow),
        (Label.AORTA, aortic + 14 * size * outflow),
        (Label.AORTA, aorta),
    ]
    seeds += [(Label.LA, atrium), (Label.LA, mitral + 14 * size * unit(atrium - mitral))]
    for label, seed in seeds:
        marks[(((points - seed) ** 2).sum(axis=1) < (4 * size) ** 2) & (marks == 0)] = label
    marked = np.zeros_like(depth)
    marked[inside] = marks
    labels = share_out(depth, marked)
    owner = labels[inside]
    far = np.linalg.norm(points - aortic, axis=1) > AORTA_REACH_MM * size
    labels[inside] = np.where((owner == Label.AORTA) & far, FOREIGN, owner)
    for label in CHAMBERS:
        chamber = labels == label
        if chamber.sum() * 8 < 2000 * size**3:
            raise Refusal(
                f"The {'aorta' if label == Label.AORTA else 'left ventricle' if label == Label.LV else 'left atrium'} "
                "holds too little contrast to be found. The scan must show the ventricle, the atrium and the aortic root."
            )
        labels[chamber & ~largest_part(chamber)] = 0
    return double_labels(labels, depth, pool)


def surface_mask(chambers: Array, size: float, settings: Settings) -> Mask:
    """The solid whose surface is cut: trabeculae closed over, coronaries opened away, atrium and aorta kept apart."""
    ventricle, atrium, aorta = (chambers == label for label in CHAMBERS)
    solid = (
        closed(ventricle | atrium, 2) | closed(ventricle | aorta, 2) | closed(ventricle, settings.closing_radius * size)
    )
    return opened(solid & ~(dilated(atrium, 3) & dilated(aorta, 3)), settings.opening_radius * size)
