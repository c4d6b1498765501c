"""Long-axis patches: a slab is reshaped, given a sequence's contrast, and set among real MRI."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chordae.core.long_axis import HINGE_LABELS
from chordae.simulate.bright_blood import Sequence, texture
from chordae.simulate.tissues import BLOOD, Tissue
from training.mitral_data import CHAMBERS, SLAB_PIXEL_MM, SLAB_PIXELS, Sample
from training.network.augment import Batch, Sampler, rotation
from training.network.data import Recipe, Stack

SHARES = {"simulated": 0.81, "ct": 0.11, "short-axis": 0.08}
"""Real short-axis slices say nothing about hinges, but keep the network used to real muscle and blood."""
UPRIGHT_SHARE = 0.68  # the analysis searches at any angle, and then measures with the apex down
HINGE_BLOB_MM = 3.0
SURROUNDINGS = [Tissue.AIR, Tissue.FAT, Tissue.ORGAN]


class LongAxisSampler(Sampler):
    def __init__(self, stacks: list[Stack], recipe: Recipe, seed: int, pools: dict[str, list[Sample]]) -> None:
        super().__init__(stacks, recipe, seed)
        self.pools = pools

    def batch(self) -> Batch:
        patches, drawn = [], []
        for kind in self.random.choice(list(SHARES), self.recipe.batch_size, p=list(SHARES.values())):
            if kind in self.pools:
                source = self.pools[kind][self.random.integers(len(self.pools[kind]))]
                patches.append(self._long_axis_patch(source))
            else:
                source, index = self._real_slice()
                patches.append(self._patch(source, index))
            drawn.append(source.drawn)
        return self._stacked(patches, drawn)

    def _long_axis_patch(self, sample: Sample) -> tuple[Tensor, Tensor]:
        pixels = self._looks_at_mm().numpy()[..., ::-1] / SLAB_PIXEL_MM + (SLAB_PIXELS - 1) / 2
        shares, leaflets = sample.slab.shares(pixels)
        target = np.zeros((len(self.recipe.labels), *leaflets.shape), np.float32)
        target[1 : len(CHAMBERS) + 1] = shares[list(CHAMBERS)]
        target[Tissue.LV] += shares[Tissue.TRABECULA]
        target[0] = np.maximum(1 - target.sum(axis=0), 0)
        for label, hinge in sample.hinges.items():
            squared = np.square(pixels[..., 0] - float(hinge[0])) + np.square(pixels[..., 1] - float(hinge[1]))
            blob = np.exp(np.maximum(squared * (-0.5 * (SLAB_PIXEL_MM / HINGE_BLOB_MM) ** 2), -20))
            target *= 1 - blob
            target[len(CHAMBERS) + 1 + HINGE_LABELS.index(label)] += blob
        image = Sequence(leaflets.shape, self.random).image(shares, leaflets, self.random)
        image = self._among_real(torch.from_numpy(self._disturb_flow(image, shares))[None], shares)
        return self._change_appearance(image) if self._chance(0.4) else image, torch.from_numpy(target)

    def _looks_at_mm(self) -> Tensor:
        """Where each pixel looks in the slab, as (across, toward the apex) from its centre."""
        random, upright = self.random, self._chance(UPRIGHT_SHARE)
        turn = rotation(random.normal(0, 0.2)) if upright else self._rotation()
        zoom = 1.3 ** random.triangular(-1, 0, 1) * np.exp(random.normal(0, 0.06, 2)) * [random.choice((-1, 1)), 1]
        shear = np.array([[1, random.normal(0, 0.14)], [0, 1]])
        offset = random.normal(0, 7, 2) + np.array([0, 6]) if upright else random.normal(0, 26, 2)
        places = self.patch_mm @ torch.from_numpy(turn @ np.diag(zoom) @ shear).float() + torch.tensor(offset).float()
        # The atrium leans, and both it and the ventricle swell or shrink.
        places[..., 0] += random.normal(0, 0.2) * (-14 - places[..., 1]).clamp(min=0)
        for depth in (-38, 15):
            outward = places - torch.tensor(random.normal([0, depth], 7)).float()
            nearness = torch.exp(outward.square().sum(-1, keepdim=True).clamp(max=1e4) / -(26**2))
            places = places + outward * nearness * torch.tensor(random.uniform([-0.3, -0.2], [0.5, 0.3])).float()
        shape = places.shape[:2]
        for grain, size_mm in ((10, random.uniform(0, 2.6)), (3, random.uniform(0, 0.8))):
            places += size_mm * torch.from_numpy(np.stack([texture(shape, grain, random) for _ in range(2)], axis=-1))
        return places

    def _disturb_flow(self, image: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Jets that void the signal, and chambers that differ in brightness."""
        if self._chance(0.25):
            streaks = texture(image.shape, (2.5, 12) if self._chance(0.3) else (12, 2.5), self.random)
            voided = np.clip(streaks - 1.2, 0, 0.8) * np.clip(texture(image.shape, 10, self.random) + 0.5, 0, 1)
            image = image * (1 - voided * shares[list(BLOOD)].sum(axis=0))
        if self._chance(0.3):
            image = image * (1 + np.float32(self.random.uniform(-0.15, 0.25)) * shares[Tissue.LA])
        return image

    def _among_real(self, image: Tensor, shares: np.ndarray) -> Tensor:
        """Put the chest of a real scan round the heart, and its fine texture over it."""
        if self._chance(0.35):
            return image
        stack, index = self._real_slice()
        turn = torch.from_numpy(self._rotation()).float()
        away = torch.from_numpy(self._rotation()[0]).float() * self.random.uniform(80, 130)
        grid = (self.patch_mm @ turn + away) * self._grid_per_mm(stack) + self._in_grid(stack, stack.centre)
        real = torch.from_numpy(stack.image[index])[None, None]
        real = functional.grid_sample(real, grid[None], padding_mode="reflection", align_corners=False)[0]
        real = real / (real[:, ::4, ::4].quantile(0.99) + 1e-6)
        outside = functional.avg_pool2d(torch.from_numpy(shares[SURROUNDINGS].sum(axis=0))[None], 3, 1, 1) ** 2
        detail = real - functional.avg_pool2d(real, 5, 1, 2)
        image = image * (1 + self.random.uniform(0, 0.8) * detail)
        return torch.lerp(image, real * self.random.uniform(0.6, 1.7), outside * min(self.random.uniform(0.5, 2), 1))

    def _real_slice(self) -> tuple[Stack, int]:
        return self.slices[self.random.integers(len(self.slices))]
