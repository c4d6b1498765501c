"""Finds the left ventricle without a model: it is the round, bright thing that moves."""

from itertools import product

import numpy as np
from scipy import fft, ndimage

from chordae.core.arrays import Floats
from chordae.measure.stack import Stack

PIXEL_MM = 2.5
RADII_MM = np.arange(10.0, 40.0, 2.5)
DRIFT_MM = 4.0
MOTION_BLUR_MM = 15.0
OFF_CENTRE_MM = 130.0
MOST_FRAMES = 4
MOST_AXES = 4
RIVAL_SHARE = 0.6
RIVAL_DISTANCE_MM = 20.0
SEED_REACH_MM = 20.0
TILTS = np.linspace(-0.75, 0.75, 11)
"""Millimetres that the axis may move in the plane per millimetre through the stack."""
TILT_COST = 0.25


def likely_axes(stack: Stack, off_centre_mm: float = OFF_CENTRE_MM) -> Floats:
    """(axes, slices, 2): the cavity's (row, column) in each slice, along the best straight axis and its close rivals.

    With a seed, the one axis is the best that passes within reach of it. Without, `off_centre_mm` is the
    spread of the preference for the image's middle.
    """
    shape, count = np.array(stack.grid.shape[1:]), stack.grid.shape[0]
    window = stack.window((shape - 1) / 2, int((shape * stack.pixel_mm).max() / PIXEL_MM), PIXEL_MM)
    middle = slice(count // 5, count - count // 4)
    images = window.cut(stack.frames[:: -(-len(stack.frames) // MOST_FRAMES), middle])
    images -= images.min()
    images /= max(images.mean(), 1e-12)
    # A true circle peaks on one pixel, which the blur alone would flatten below a broad, poor fit.
    roundness = ndimage.maximum_filter(_roundness(images), 3, axes=(2, 3)).mean(axis=0)
    roundness = ndimage.gaussian_filter(roundness, DRIFT_MM / PIXEL_MM, axes=(1, 2))

    pivot = (middle.start + middle.stop - 1) / 2 if stack.seed is None else stack.seed[0]
    depths = (np.arange(count) - pivot) * stack.slice_mm / PIXEL_MM
    tilts = np.array(list(product(TILTS, TILTS)))
    along_tilts = np.array([_sum_along(roundness, depths[middle, None] * tilt) for tilt in tilts])
    along_tilts *= 1 - TILT_COST * np.square(tilts).sum(axis=1)[:, None, None]
    evidence = along_tilts.max(axis=0)

    places_mm = np.moveaxis(np.indices(evidence.shape), 0, -1) * PIXEL_MM
    if stack.seed is None:
        evidence *= np.exp(-0.5 * np.square((places_mm - places_mm.mean(axis=(0, 1))) / off_centre_mm).sum(axis=-1))
        evidence *= np.sqrt(_motion(images) + 1e-6)
    else:
        from_seed = np.linalg.norm(places_mm - window.from_slice(stack.seed[1:]) * PIXEL_MM, axis=-1)
        evidence = (evidence + 1e-6) * (from_seed < SEED_REACH_MM)
    peaks = evidence == ndimage.maximum_filter(evidence, round(RIVAL_DISTANCE_MM / PIXEL_MM) * 2 + 1)
    peaks &= evidence >= RIVAL_SHARE * evidence.max()
    best = np.argwhere(peaks)[np.argsort(-evidence[peaks], kind="stable")[:MOST_AXES]]
    return window.to_slice(best[:, None] + depths[:, None] * tilts[along_tilts[:, *best.T].argmax(axis=0), None])


def _sum_along(maps: Floats, offsets: Floats) -> Floats:
    shifts = -np.round(offsets).astype(int)
    return np.sum([np.roll(each, shift, axis=(0, 1)) for each, shift in zip(maps, shifts, strict=True)], axis=0)


def _motion(images: Floats) -> Floats:
    change = (images.std(axis=0) / (images.mean(axis=0) + 1)).mean(axis=0)
    return ndimage.gaussian_filter(change, MOTION_BLUR_MM / PIXEL_MM)


def _roundness(images: Floats) -> Floats:
    """At each pixel, how much of the best circle around it has brightness rising inward."""
    down, across = np.gradient(images, axis=(-2, -1))
    # Directions count, and strength hardly: fat has stronger edges than blood.
    slope = (across + 1j * down) / (np.hypot(down, across) + 0.25 * (images + 0.5))
    size = fft.next_fast_len(images.shape[-1] + int(RADII_MM[-1] / PIXEL_MM) + 1)
    spectrum = fft.fft2(slope.astype(np.complex64), (size, size))
    offsets = fft.fftfreq(size, 1 / size) * PIXEL_MM
    outward = offsets + 1j * offsets[:, None]
    best = np.zeros(images.shape, np.float32)
    for radius in RADII_MM:
        ring = np.maximum(1 - np.abs(np.abs(outward) - radius) / (1.5 * PIXEL_MM), 0)
        kernel = np.exp(-1j * np.angle(outward)) * ring / ring.sum()
        inward = fft.ifft2(spectrum * fft.fft2(kernel).astype(np.complex64)).real
        # Vessels are rounder than any ventricle, but small.
        np.maximum(best, inward[..., : images.shape[-2], : images.shape[-1]] * min(radius / 20, 1) ** 0.5, out=best)
    return best**2
