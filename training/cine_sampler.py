"""Cine patches with more of what the public sets have little of: small, crowded systolic cavities."""

import numpy as np
import torch
from torch import Tensor

from chordae.core.labels import Label
from training.network.augment import Sampler
from training.network.data import Stack

SQUEEZED_SHARE = 0.25
LARGEST_SQUEEZE = 0.7  # the cavity's middle shrinks by up to 1 + this
MIN_CAVITY_PIXELS = 20


class CineSampler(Sampler):
    def _reshape(self, stack: Stack, index: int, grid: Tensor, to_grid: Tensor) -> Tensor:
        """Shrink the cavity and thicken the wall around it, as hypertrophy and a strong beat do."""
        cavity = np.argwhere(stack.labels[index] == Label.LV)
        if len(cavity) < MIN_CAVITY_PIXELS or not self._chance(SQUEEZED_SHARE):
            return grid
        radius_mm = np.sqrt(len(cavity) * stack.spacing[1] * stack.spacing[2] / np.pi)
        outward = grid - self._in_grid(stack, cavity.mean(axis=0))
        nearness = torch.exp(-(outward / to_grid).square().sum(-1, keepdim=True) / radius_mm**2)
        return grid + outward * nearness * self.random.uniform(0.2, LARGEST_SQUEEZE)
