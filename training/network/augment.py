"""Random patches that look as if other scanners had made them of other hearts."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chordae.models.network_input import neighbour_step, slices_with_context, standardise
from training.network.data import Recipe, Stack

ANYWHERE_SHARE = 0.12  # patches from anywhere in the field teach what is not a heart
CENTRE_JITTER_MM = 11.0
LARGEST_ZOOM = 1.3
WARP_MM = 2.5
BREATH_HOLD_SHIFT_MM = 2.0
LOST_NEIGHBOUR_SHARE = 0.1  # so that the end of a stack is not taken for the end of the heart
FAR_NEIGHBOUR_SHARE = 0.1
ELSEWHERE_SHARE = 0.025  # the slice shows no heart though its neighbours do, so that they alone prove nothing
ELSEWHERE_MM = 110.0
CHANGED_WALL_SHARE = 0.3
WALL_SHIFT_PIXELS = 2.0

Batch = tuple[Tensor, Tensor, Tensor]
"""Images, soft one-hot labels, and which classes each sample has drawn."""


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


class Sampler:
    def __init__(self, stacks: list[Stack], recipe: Recipe, seed: int) -> None:
        self.recipe = recipe
        self.random = np.random.default_rng(seed)
        self.slices = [(stack, index) for stack in stacks for index in range(len(stack.image))]
        weights = np.concatenate([stack.slice_weights() for stack in stacks])
        self.shares = weights / weights.sum()
        self.classes = torch.tensor(recipe.labels, dtype=torch.uint8)[:, None, None]
        along = (torch.arange(recipe.patch_pixels) - (recipe.patch_pixels - 1) / 2).float()
        self.patch_mm = torch.stack(torch.meshgrid(along, along, indexing="xy"), -1)
        self.patch_mm *= recipe.pixel_mm

    def batch(self) -> Batch:
        chosen = self.random.choice(len(self.slices), self.recipe.batch_size, p=self.shares)
        picks = [self.slices[i] for i in chosen]
        return self._stacked([self._patch(*pick) for pick in picks], [stack.drawn for stack, _ in picks])

    def _stacked(self, patches: list[tuple[Tensor, Tensor]], drawn: list[tuple[int, ...]]) -> Batch:
        images, targets = (torch.stack(parts) for parts in zip(*patches, strict=True))
        is_drawn = [[label in own for label in self.recipe.labels] for own in drawn]
        return torch.from_numpy(standardise(images.numpy())), targets, torch.tensor(is_drawn)

    def _patch(self, stack: Stack, index: int) -> tuple[Tensor, Tensor]:
        shown = self._shown_slices(stack, index)
        to_grid = self._grid_per_mm(stack)
        grid = self._reshape(stack, index, self._positions_mm() * to_grid + self._centre(stack), to_grid)
        has_wall = self.recipe.wall_label in stack.drawn
        if has_wall and self._chance(CHANGED_WALL_SHARE):
            grid = self._change_thickness(grid, self._wall(stack, [index], grid[None]))
        shifts = torch.randn(len(shown), 1, 1, 2) * BREATH_HOLD_SHIFT_MM * to_grid
        shifts[torch.tensor(shown) == index] = 0
        if len(shown) > 1 and self._chance(ELSEWHERE_SHARE):
            away = torch.from_numpy(self._rotation()[0]).float() * ELSEWHERE_MM * to_grid
            grid = grid + away
            shifts[torch.tensor(shown) != index] -= away
        image = torch.from_numpy(stack.image[shown])[:, None]
        image = functional.grid_sample(image, grid + shifts, align_corners=False)[:, 0]
        if has_wall and self._chance(CHANGED_WALL_SHARE):
            image = self._fade_wall(image, self._wall(stack, shown, grid + shifts)[:, 0])
        # Interpolated one-hot labels keep the contour's place to a fraction of a pixel.
        one_hot = (torch.from_numpy(stack.labels[index]) == self.classes[1:]).float()
        inside = functional.grid_sample(one_hot[None], grid[None], align_corners=False)[0]
        target = torch.cat([(1 - inside.sum(0, keepdim=True)).clamp(min=0), inside])
        return self._change_appearance(image), target

    def _reshape(self, stack: Stack, index: int, grid: Tensor, to_grid: Tensor) -> Tensor:
        """Where a task's own sampler changes the heart's shape."""
        return grid

    def _wall(self, stack: Stack, indices: list[int], grids: Tensor) -> Tensor:
        wall = torch.from_numpy(stack.labels[indices] == self.recipe.wall_label).float()
        return functional.grid_sample(wall[:, None], grids, align_corners=False)

    def _change_thickness(self, grid: Tensor, wall: Tensor) -> Tensor:
        """Looking away from the wall's middle thins it, and looking toward it thickens it."""
        for _ in range(2):
            wall = functional.avg_pool2d(wall, 5, 1, 2)
        down, across = torch.gradient(wall[0, 0])
        outward = down[..., None] * torch.gradient(grid, dim=0)[0] + across[..., None] * torch.gradient(grid, dim=1)[0]
        thinning = (0.3 + 0.7 * self._smooth_field(1, 5)[0]).clamp(-0.6, 1)
        steepest = 0.2  # of a step blurred as above, per pixel
        return grid - outward * thinning[..., None] * WALL_SHIFT_PIXELS / steepest

    def _fade_wall(self, image: Tensor, wall: Tensor) -> Tensor:
        """Brighten the wall, most in one part, as gadolinium given before the cine does."""
        blood = image[:, 32:-32:2, 32:-32:2].flatten(1).quantile(0.85, dim=1)[:, None, None]
        share = (self.random.uniform(0, 0.4) + 0.4 * self._smooth_field(1, 6)).clamp(0, 0.75)
        return image + functional.avg_pool2d(wall, 3, 1, 1) * share * (blood - image).clamp(min=0)

    def _shown_slices(self, stack: Stack, index: int) -> list[int]:
        if not self.recipe.context_mm:
            return [index]
        step = neighbour_step(stack.spacing[0], self.recipe.context_mm)
        step *= 2 if self._chance(FAR_NEIGHBOUR_SHARE) else 1
        step *= -1 if self._chance(0.5) else 1
        shown = slices_with_context(index, len(stack.image), step)
        return [index if self._chance(LOST_NEIGHBOUR_SHARE) else i for i in shown]

    def _centre(self, stack: Stack) -> Tensor:
        size = np.array(stack.image.shape[1:])
        if self._chance(ANYWHERE_SHARE):
            centre = self.random.uniform(0.15, 0.85, 2) * size
        else:
            centre = stack.centre + self.random.normal(0, CENTRE_JITTER_MM, 2) / stack.spacing[1:]
        return self._in_grid(stack, centre)

    def _in_grid(self, stack: Stack, pixel: np.ndarray) -> Tensor:
        """A (row, column) as grid_sample wants it: column then row, from -1 to 1."""
        return torch.tensor(((2 * pixel + 1) / stack.image.shape[1:] - 1)[::-1].copy()).float()

    def _grid_per_mm(self, stack: Stack) -> Tensor:
        rows, columns = stack.image.shape[1:]
        return 2 / torch.tensor([columns * stack.spacing[2], rows * stack.spacing[1]])

    def _positions_mm(self) -> Tensor:
        """Where each pixel of the patch looks, after rotation, mirror, zoom, stretch and warp."""
        zoom = LARGEST_ZOOM ** self.random.triangular(-1, 0, 1)
        stretch = np.exp(self.random.normal(0, 0.05))
        mirror = -1 if self._chance(0.5) else 1
        linear = self._rotation() @ np.diag([mirror * zoom * stretch, zoom / stretch])
        positions = self.patch_mm @ torch.from_numpy(linear @ self._rotation()).float()
        if self._chance(0.5):
            positions = positions + WARP_MM * self._smooth_field(2, 6).permute(1, 2, 0)
        return positions

    def _rotation(self) -> np.ndarray:
        return rotation(self.random.uniform(0, 2 * np.pi))

    def _change_appearance(self, image: Tensor) -> Tensor:
        image = (image - image.min()) / (image.max() - image.min() + 1e-6)
        if self._chance(0.6):  # coil shading
            image = image * torch.exp(self.random.uniform(0, 0.35) * self._smooth_field(1, 4))
        if self._chance(0.7):
            image = (image + 1e-4) ** float(np.exp(self.random.uniform(-0.65, 0.45)))
        if self._chance(0.25):  # other sequences rank and space the tissues' greys differently
            waves = self.random.uniform(1, 3) * 2 * np.pi
            image = image + self.random.uniform(0.4, 1.1) / waves * torch.sin(waves * image + self.random.uniform(0, 7))
        if self._chance(0.2):  # exports that saturate blood and fat
            image = image.clamp(max=float(image.mean() + self.random.uniform(1, 3) * image.std()))
        if self._chance(0.4):  # mostly a little, and now and then as much as fast, fine scans have
            image = (image + torch.randn_like(image) * 0.55 * self.random.random() ** 2 * image.std()).abs()
        if self._chance(0.25):
            image = self._blur_or_sharpen(image)
        return image

    def _blur_or_sharpen(self, image: Tensor) -> Tensor:
        coarse = int(self.recipe.patch_pixels / self.random.uniform(1.1, 2.2))
        blurred = functional.interpolate(image[None], coarse, mode="bilinear")
        blurred = functional.interpolate(blurred, self.recipe.patch_pixels, mode="bilinear")[0]
        return blurred if self._chance(0.7) else 2 * image - blurred

    def _smooth_field(self, channels: int, knots: int) -> Tensor:
        noise = torch.randn(1, channels, knots, knots)
        size = self.recipe.patch_pixels
        return functional.interpolate(noise, size, mode="bilinear", align_corners=True)[0]

    def _chance(self, share: float) -> bool:
        return bool(self.random.random() < share)
