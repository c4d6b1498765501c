"""Where the right ventricle lies against the wall, from grey levels, for methods that do not label it."""

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats, Mask
from chordae.core.labels import Label
from chordae.measure.enhancement import Enhancement
from chordae.measure.segments import slice_levels
from chordae.measure.ventricle import cavity_slices, centroid, wall_mask

BAND_MM = (2.0, 12.0)
SECTORS = 36
SEPTUM_SECTORS = range(9, 16)
BLOOD_TOLERANCE = 0.3
LEAST_BLOOD_SHARE = 0.5
LEAST_LEAD = 0.2
"""By which the septal side's share of blood must exceed that of the rest."""


def right_by_grey(enhancement: Enhancement) -> Mask | None:
    """A band along the arc of the wall that has blood outside it in the basal and middle slices; None if unclear."""
    labels, held = enhancement.labels, cavity_slices(enhancement.labels)
    sectors, outside_mm = np.zeros(labels.shape, int), np.zeros(labels.shape)
    rows, columns = np.indices(labels.shape[1:])
    for index in held[slice_levels(len(held)) < 2]:
        cavity = labels[index] == Label.LV
        outside_mm[index] = ndimage.distance_transform_edt(
            ~(cavity | wall_mask(labels[index])), enhancement.spacing[1:]
        )
        row, column = centroid(cavity)
        sectors[index] = np.arctan2(rows - row, columns - column) / (2 * np.pi) * SECTORS // 1 % SECTORS
    band = (outside_mm > BAND_MM[0]) & (outside_mm < BAND_MM[1])
    like_blood = np.abs(enhancement.excess[band] - enhancement.contrast) < BLOOD_TOLERANCE * enhancement.contrast
    shares = np.bincount(sectors[band], like_blood, SECTORS) / np.maximum(np.bincount(sectors[band], None, SECTORS), 1)
    arc = _fullest_arc(shares)
    if shares[arc].mean() < max(LEAST_BLOOD_SHARE, shares[~arc].mean() + LEAST_LEAD):
        return None
    return (outside_mm > 0) & (outside_mm < BAND_MM[1]) & arc[sectors]


def _fullest_arc(shares: Floats) -> Mask:
    arcs = [np.roll(np.arange(SECTORS) < length, start) for length in SEPTUM_SECTORS for start in range(SECTORS)]
    return max(arcs, key=lambda arc: (shares[arc] - shares.max() / 2).sum())
