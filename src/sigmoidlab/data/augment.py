"""Affine and elastic distortion of whole batches.

Each output pixel reads from a position that is a weighted sum of a few fixed fields: x, y, 1, and a grid of
smooth bumps. Random weights make a distortion, and one matrix product makes those of a whole batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from sigmoidlab.nets.kernels import product

# At strength 1, where a picture spans -1 to 1: the most that each weight moves.
STRETCH, SLANT, SHIFT = 0.15, 0.22, 0.05
ELASTIC = 0.085  # the root mean square of the bumps' displacement: 1.2 of 28 pixels
BUMPS, BUMP_WIDTH = 6, 0.32  # along each side


class Distortion:
    def __init__(
        self, shape: Sequence[int], strengths: Sequence[float], like: Tensor, on_black: bool = True
    ) -> None:
        """`like` gives the device and the number type."""
        self.shape, self.padding = tuple(shape), "zeros" if on_black else "border"
        y, x = (grid.flatten() for grid in torch.meshgrid(*map(_pixel_centres, shape[1:]), indexing="ij"))
        centres = torch.cartesian_prod(*[torch.linspace(-0.9, 0.9, BUMPS, dtype=torch.float64)] * 2)
        bumps = torch.exp(-((x - centres[:, :1]) ** 2 + (y - centres[:, 1:]) ** 2) / (2 * BUMP_WIDTH**2))
        bumps /= (bumps.square().sum(0) / 3).sqrt()  # a draw from -1 to 1 has variance 1/3
        self.fields = torch.cat([torch.stack([x, y, torch.ones_like(x)]), bumps])[None].to(like)

        elastic = [ELASTIC] * len(bumps)
        reach = like.new_tensor([[STRETCH, SLANT, SHIFT, *elastic], [SLANT, STRETCH, SHIFT, *elastic]])
        self.reach = like.new_tensor(strengths).view(-1, 1, 1, 1) * reach  # [streams, 1, 2, fields]
        self.identity = torch.eye(*reach.shape).to(like)
        self.draws = reach.numel()  # random numbers for each sample
        self.spared = [stream for stream, strength in enumerate(strengths) if not strength]

    def __call__(self, pictures: Tensor, draws: Tensor) -> Tensor:
        """`pictures` is [streams, samples, pixels]; `draws` is [streams, samples, any], from -1 to 1."""
        streams, samples, _ = pictures.shape
        weights = (draws.unflatten(2, (2, -1)) * self.reach).add_(self.identity)
        positions = product(weights.view(streams, 2 * samples, -1), self.fields)
        grid = positions.view(-1, 2, *self.shape[1:]).permute(0, 2, 3, 1)
        distorted = grid_sample(
            pictures.view(-1, *self.shape), grid, padding_mode=self.padding, align_corners=False
        ).view_as(pictures)
        for stream in self.spared:  # exactly as they would be without stack-mates
            distorted[stream] = pictures[stream]
        return distorted


def _pixel_centres(count: int) -> Tensor:
    return (2 * torch.arange(count, dtype=torch.float64) + 1) / count - 1
