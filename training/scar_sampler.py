"""Patches of real late-enhancement scans, of magnitude versions of them, and of scans simulated from cine."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from chordae.core.labels import Label
from chordae.simulate.enhancement import enhance, reconstruct, signal_from_cine
from chordae.simulate.lesions import PATTERNS, draw_lesion
from training.network.augment import Sampler
from training.network.data import Recipe, Stack

WALL = (int(Label.MYOCARDIUM), int(Label.SCAR), int(Label.NO_REFLOW))
SHARES = {"real": 0.47, "restyled": 0.19, "simulated": 0.34}
SIMULATED_PATTERN_SHARES = (0.17, 0.59, 0.1, 0.08, 0.06)
RESTYLED_PATTERN_SHARES = (0.3, 0.2, 0.2, 0.18, 0.12)  # in scans that have no scar of their own
SIMULATED_MAGNITUDE_SHARE = 0.8
POOL = 24
RENEW_EVERY_BATCHES = 7


class VentricleStack(Stack):
    @cached_property
    def centre(self) -> NDArray[np.float64]:
        """The analysis centres its window on the left ventricle alone."""
        return np.argwhere(self.labels == Label.LV).mean(axis=0)[1:]


def simulated(cine: Stack, random: np.random.Generator) -> Stack:
    spacing = np.array(cine.spacing)
    lesion = draw_lesion(cine.labels, spacing, random.choice(PATTERNS, p=SIMULATED_PATTERN_SHARES), random)
    signal = enhance(signal_from_cine(cine.image, cine.labels, spacing, random), lesion, spacing, random)
    image = reconstruct(signal, spacing, random.random() < SIMULATED_MAGNITUDE_SHARE, random.uniform(0.03, 0.2), random)
    return VentricleStack(image, lesion.drawn_into(cine.labels), cine.spacing, (*cine.drawn, *WALL[1:]), cine.weight)


def restyled(real: Stack, random: np.random.Generator, pattern: str | None = None, magnitude: bool = True) -> Stack:
    """A phase-sensitive scan as a magnitude image, with a lesion of `pattern` added."""
    spacing = np.array(real.spacing)
    signal = np.zeros_like(real.image)
    for index, (image, labels) in enumerate(zip(real.image, real.labels, strict=True)):
        # Each slice has its own grey scale, unless it shows too little to tell.
        if min(np.sum(labels == Label.LV), np.sum(labels == Label.MYOCARDIUM)) < 10:
            image, labels = real.image, real.labels
        muscle, blood = (
            np.quantile(image[labels == Label.MYOCARDIUM], 0.35),
            np.quantile(image[labels == Label.LV], 0.65),
        )
        contrast = max(blood - muscle, 1.5 * image[labels == Label.MYOCARDIUM].std())
        signal[index] = np.where(real.image[index] > 0, (real.image[index] - muscle) / contrast, 0)
    lesion = draw_lesion(real.labels, spacing, pattern or "none", random)
    signal = enhance(signal, lesion, spacing, random)
    if magnitude:
        # What lies far below the null is fluid, or the noise that phase-sensitive images amplify in air.
        signal = np.maximum(signal, -random.uniform(0.2, 0.9))
    image = reconstruct(signal, spacing, magnitude, random.uniform(0.01, 0.16 if magnitude else 0.05), random)
    return replace(real, image=image, labels=lesion.drawn_into(real.labels))


class EnhancementSampler(Sampler):
    """Takes stacks with scar drawn as real, and the others as cine to simulate from. Made-up stacks keep changing."""

    def __init__(self, stacks: list[Stack], recipe: Recipe, seed: int) -> None:
        super().__init__(stacks, recipe, seed)
        self.cine = [stack for stack in stacks if Label.SCAR not in stack.drawn]
        self.pools = {"real": [stack for stack in stacks if Label.SCAR in stack.drawn]}
        self.makers = {"restyled": self._restyled} | ({"simulated": self._simulated} if self.cine else {})
        self.pools |= {kind: [make() for _ in range(POOL)] for kind, make in self.makers.items()}
        self.batches = 0
        self._share_out()

    def batch(self) -> tuple[Tensor, Tensor, Tensor]:
        self.batches += 1
        if self.batches % RENEW_EVERY_BATCHES == 0:
            kind = "simulated" if self.cine and self._chance(0.6) else "restyled"
            self.pools[kind] = [*self.pools[kind][1:], self.makers[kind]()]
            self._share_out()
        return super().batch()

    def _simulated(self) -> Stack:
        return simulated(self.cine[self.random.integers(len(self.cine))], self.random)

    def _restyled(self) -> Stack:
        real = self.pools["real"][self.random.integers(len(self.pools["real"]))]
        healthy = not np.any(real.labels == Label.SCAR)
        pattern = self.random.choice(PATTERNS, p=RESTYLED_PATTERN_SHARES) if healthy else "none"
        return restyled(real, self.random, pattern, magnitude=pattern == "none" or self._chance(0.5))

    def _share_out(self) -> None:
        self.slices, shares = [], []
        for kind, pool in self.pools.items():
            self.slices += [(stack, index) for stack in pool for index in range(len(stack.image))]
            weights = np.concatenate([_slice_weights(stack) for stack in pool])
            shares.append(SHARES[kind] * weights / weights.sum())
        self.shares = np.concatenate(shares) / np.concatenate(shares).sum()

    def _wall(self, stack: Stack, indices: list[int], grids: Tensor) -> Tensor:
        wall = torch.from_numpy(np.isin(stack.labels[indices], WALL)).float()
        return functional.grid_sample(wall[:, None], grids, align_corners=False)

    def _fade_wall(self, image: Tensor, wall: Tensor) -> Tensor:
        """Here a bright wall means scar."""
        return image


def _slice_weights(stack: Stack) -> NDArray[np.float64]:
    return np.asarray(stack.weight * (1 + 0.5 * (stack.labels >= Label.SCAR).any(axis=(1, 2))))
