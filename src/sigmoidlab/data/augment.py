"""Affine and elastic distortion of whole batches.

Each output pixel reads from a position that is a weighted sum of a few fixed fields: x, y, 1, and a grid of
smooth bumps. Random weights make a distortion. Each field is a function of y times a function
of x, so two thin matrix products make the distortions of a whole batch.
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
        self.down, self.across = (_profiles(side).to(device, dtype) for side in shape[1:])
        # Each field's two profiles, as a place in a table of all pairs: x, y, 1, and then the bumps.
        count, bumps = 2 + BUMPS, range(2, 2 + BUMPS)
        places = [1, count, 0, *(row * count + column for column in bumps for row in bumps)]
        self.places = torch.tensor(places).to(device)

        elastic = [ELASTIC] * BUMPS**2
        reach = [[STRETCH, SLANT, SHIFT, *elastic], [SLANT, STRETCH, SHIFT, *elastic]]
        self.reach = torch.tensor(reach, dtype=dtype).to(device)
        self.identity = torch.eye(2, FIELDS).to(device, dtype)

    def __call__(self, pictures: Tensor, draws: Tensor) -> Tensor:
        """`pictures` is [..., pixels]. `draws` is [..., 2, FIELDS], from -1 to 1 at strength 1."""
        weights = (draws * self.reach + self.identity).view(-1, FIELDS)
        table = weights.new_zeros(len(weights), len(self.down) ** 2).index_copy_(1, self.places, weights)
        positions = torch.bmm(
            self.down.T.expand(len(table), -1, -1), table.unflatten(1, (len(self.down), -1)) @ self.across
        )
        grid = positions.view(-1, 2, *self.shape[1:]).permute(0, 2, 3, 1)
        images = pictures.to(grid.dtype).view(-1, *self.shape)
        return grid_sample(images, grid, padding_mode=self.padding, align_corners=False).view_as(pictures)


def _profiles(pixels: int) -> Tensor:
    """Along one side: 1, the coordinate, and each bump."""
    coordinate = (2 * torch.arange(pixels, dtype=torch.float64) + 1) / pixels - 1
    centres = torch.linspace(-0.9, 0.9, BUMPS, dtype=torch.float64)[:, None]
    bumps = torch.exp(-((coordinate - centres) ** 2) / (2 * BUMP_WIDTH**2))
    bumps /= (bumps.square().sum(0) / 3**0.5).sqrt()  # a draw from -1 to 1 has variance 1/3
    return torch.cat([torch.stack([torch.ones_like(coordinate), coordinate]), bumps])
