"""Turns shares of tissue into a bright-blood cine image, as one of many scanners and sequences would show them."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from chordae.core.arrays import Floats
from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.simulate.tissues import BLOOD, Tissue

BANK_PIXELS = 640
BLOOD_GREY = 400


def stored(signal: Floats, grid: Grid, timing: Timing | None = None) -> Image:
    """A (frames, slices, rows, columns) signal as a scanner stores it."""
    return replace(Image.from_array(np.rint(BLOOD_GREY * signal).astype(np.int16), grid, timing), modality="MR")


def texture(shape: tuple[int, ...], grain: float | tuple[float, float], random: np.random.Generator) -> Floats:
    """Smooth noise of unit variance, whose grain is a standard deviation in pixels."""
    row, column = random.integers(0, BANK_PIXELS - np.array(shape))
    return _bank(grain)[row : row + shape[0], column : column + shape[1]] * np.float32(random.choice((-1, 1)))


@cache
def _bank(grain: float | tuple[float, float]) -> Floats:
    white = np.random.default_rng(0).standard_normal((BANK_PIXELS, BANK_PIXELS))
    smooth = np.fft.ifft2(ndimage.fourier_gaussian(np.fft.fft2(white), grain)).real
    return (smooth / smooth.std()).astype(np.float32)


class Sequence:
    """One acquisition's contrast and flaws. Blood is about 1."""

    def __init__(self, shape: tuple[int, ...], random: np.random.Generator) -> None:
        between = random.uniform
        muscle = between(0.35, 0.62) if random.random() < 0.2 else between(0.12, 0.38)  # the higher after gadolinium
        self._water = np.zeros(len(Tissue), np.float32)
        self._water[list(BLOOD)] = 1
        self._water[[Tissue.RV, Tissue.RA]] = between(0.8, 1.2)
        self._water[[Tissue.MYOCARDIUM, Tissue.TRABECULA]] = muscle, muscle + between(0, 0.35) * (1 - muscle)
        self._water[[Tissue.AIR, Tissue.ORGAN, Tissue.FLUID]] = between([0.01, 0.12, 0.6], [0.1, 0.5, 1.5])
        self._water[Tissue.WALL] = muscle * between(0.6, 1.2) + between(0, 0.35) * (random.random() < 0.4)
        self._fat = np.zeros(len(Tissue), np.float32)
        self._fat[[Tissue.HEART_FAT, Tissue.FAT]] = between(0.15, 1.6) * between([0.6, 0.5], [1.1, 1.2])
        # Fat is mostly out of phase with water, which draws a dark line where they meet.
        self._opposed = np.float32(np.cos(np.pi * random.beta(3, 1)))
        self._fat_gain = np.exp(np.float32(between(0, 0.5)) * texture(shape, 10, random))
        self._shading = np.exp(np.float32(between(0, 0.3)) * texture(shape, 36, random))
        if random.random() < 0.15:  # off-resonance bands
            self._shading *= 1 - np.float32(between(0.3, 0.9)) * np.exp(-((texture(shape, 36, random) - 1) ** 2) * 60)
        self._blood_gain = 1 + np.float32(between(0, 0.12)) * texture(shape, 10, random)
        self._leaflets, self._flow = 2.2 * random.random() ** 1.7, between(0.02, 0.13)
        self._blur, self._noise = between(0.35, 1.0, 2), 0.01 + 0.07 * random.random() ** 2

    def image(self, shares: Floats, leaflets: Floats, random: np.random.Generator) -> Floats:
        """One frame. Flow and noise are drawn anew for each."""
        shape, blood = leaflets.shape, shares[list(BLOOD)].sum(axis=0)
        eddies = texture(shape, 1.3, random) * np.maximum(texture(shape, 10, random) + 0.3, 0.2)
        eddies += texture(shape, ((5, 1.5), (1.5, 5), 3)[random.integers(3)], random) * np.float32(0.7)
        bright = self._blood_gain * (1 + np.float32(self._flow) * eddies)
        bright *= 1 - np.minimum(leaflets * np.float32(self._leaflets * random.uniform(0.5, 1.3)), 0.75)
        water = np.tensordot(self._water, shares, 1) + blood * (bright - 1)
        fat = np.tensordot(self._fat, shares, 1) * self._fat_gain
        water, fat = (ndimage.gaussian_filter(part, self._blur * 0.7, truncate=3) for part in (water, fat))
        signal = np.sqrt(np.maximum(water * water + fat * fat + 2 * self._opposed * water * fat, 0)) * self._shading
        real, imaginary = (texture(shape, 0.5, random) * np.float32(self._noise) for _ in range(2))
        return np.hypot(ndimage.gaussian_filter(signal, self._blur * 0.7, truncate=3) + real, imaginary)
