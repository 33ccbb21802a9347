"""Affine and elastic distortion of whole batches.

Each output pixel reads from a position that is a weighted sum of a few fixed fields: x, y, 1, and a grid of
smooth bumps. Random weights make a distortion, and one matrix product makes those of a whole batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

# At strength 1, where a picture spans -1 to 1: the most that each weight moves.
STRETCH, SLANT, SHIFT = 0.15, 0.22, 0.05
ELASTIC = 0.085  # the root mean square of the bumps' displacement: 1.2 of 28 pixels
BUMPS, BUMP_WIDTH = 6, 0.32  # along each side
FIELDS = 3 + BUMPS**2


class Distortion:
    def __init__(
        self, shape: Sequence[int], device: torch.device, dtype: torch.dtype, on_black: bool = True
    ) -> None:
        self.shape, self.padding = tuple(shape), "zeros" if on_black else "border"
        y, x = (grid.flatten() for grid in torch.meshgrid(*map(_pixel_centres, shape[1:]), indexing="ij"))
        centres = torch.cartesian_prod(*[torch.linspace(-0.9, 0.9, BUMPS, dtype=torch.float64)] * 2)
        bumps = torch.exp(-((x - centres[:, :1]) ** 2 + (y - centres[:, 1:]) ** 2) / (2 * BUMP_WIDTH**2))
        bumps /= (bumps.square().sum(0) / 3).sqrt()  # a draw from -1 to 1 has variance 1/3
        self.fields = torch.cat([torch.stack([x, y, torch.ones_like(x)]), bumps]).to(device, dtype)

        elastic = [ELASTIC] * len(bumps)
        reach = [[STRETCH, SLANT, SHIFT, *elastic], [SLANT, STRETCH, SHIFT, *elastic]]
        self.reach = torch.tensor(reach, dtype=dtype).to(device)
        self.identity = torch.eye(2, FIELDS).to(device, dtype)

    def __call__(self, pictures: Tensor, draws: Tensor) -> Tensor:
        """`pictures` is [..., pixels]. `draws` is [..., 2, FIELDS], from -1 to 1 at strength 1."""
        positions = (draws * self.reach + self.identity) @ self.fields
        grid = positions.view(-1, 2, *self.shape[1:]).permute(0, 2, 3, 1)
        images = pictures.to(grid.dtype).view(-1, *self.shape)
        return grid_sample(images, grid, padding_mode=self.padding, align_corners=False).view_as(pictures)


def _pixel_centres(count: int) -> Tensor:
    return (2 * torch.arange(count, dtype=torch.float64) + 1) / count - 1
