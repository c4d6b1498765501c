"""Late-enhancement scans of the cine phantom, with lesions whose place and brightness are known."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from chordae.core.labels import Label
from tests.cine.phantom import CENTRE_MM, PIXEL_MM, PIXELS, Phantom, make_phantom

HEALTHY = make_phantom((0.3,))
BLOOD, NOISE = 100.0, 4.0
_DOWN, _ACROSS = (np.indices((PIXELS, PIXELS)) - (PIXELS - 1) / 2) * PIXEL_MM - CENTRE_MM[:, None, None]


def patch(degrees: float, half_width: float, depths=(0.0, 1.0), slices=slice(1, 9)) -> np.ndarray:
    """Part of the wall. Degrees count from the top toward the right ventricle, and depths from the endocardium."""
    labels, radius = HEALTHY.labels[0], np.hypot(_DOWN, _ACROSS)
    near = np.abs((np.degrees(np.arctan2(-_ACROSS, -_DOWN)) - degrees + 180) % 360 - 180) < half_width
    mask = np.zeros(labels.shape, bool)
    for index in range(len(labels))[slices]:
        wall = labels[index] == Label.MYOCARDIUM
        depth = (radius - radius[wall].min()) / np.ptp(radius[wall])
        mask[index] = wall & near & (depth >= depths[0]) & (depth <= depths[1])
    return mask


def enhanced(*lesions: tuple[np.ndarray, float], blur: float = 0.5, magnitude: bool = False) -> Phantom:
    """Each lesion is a mask and its signal, where muscle has 0. Those under half of blood's are no-reflow."""
    cine = HEALTHY.frames[0]
    signal = np.where(cine < 30, 0, (ndimage.median_filter(cine, (1, 3, 3)) - 50) / 150 * BLOOD)
    labels = HEALTHY.labels[0].copy()
    signal[labels == Label.MYOCARDIUM] = 0
    for mask, level in lesions:
        signal[mask], labels[mask] = level, Label.SCAR if level >= BLOOD / 2 else Label.NO_REFLOW
    real, imaginary = np.random.default_rng(1).normal(0, NOISE, (2, *labels.shape))
    real += ndimage.gaussian_filter(signal, (0, blur, blur))
    image = np.hypot(real, imaginary) if magnitude else real
    return replace(HEALTHY, frames=image[None].astype(np.float32), labels=labels[None])


def contours(phantom: Phantom):
    """The label map as a user would give it, without scar."""
    return replace(phantom, labels=np.where(phantom.labels >= Label.SCAR, 2, phantom.labels).astype(np.uint8)).label_map


def percent(mask: np.ndarray) -> float:
    return 100 * mask.sum() / np.sum(HEALTHY.labels == Label.MYOCARDIUM)
