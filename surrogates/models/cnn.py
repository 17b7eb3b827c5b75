"""The U-Net."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import at_every_node

_LARGE_GRID = 32  # nodes on the shorter side; from here on, five levels rather than three


def _convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.SiLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.SiLU(),
    )


class CNN(Architecture):
    """An image of the coordinates and the broadcast features goes down through convolutions and
    max pooling, and up again. On the way up, each level is joined by its map from the way down."""

    gains = (4, 5)

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        levels = 5 if min(nodes) >= _LARGE_GRID else 3
        channels = [max(round(width * 0.75**above), 1) for above in reversed(range(levels))]
        self.lift = nn.Linear(features + 2, channels[0])
        self.down = nn.ModuleList(
            _convolutions(*pair) for pair in pairwise([channels[0], *channels])
        )
        self.up = nn.ModuleList(
            _convolutions(coarse + fine, fine) for coarse, fine in pairwise(reversed(channels))
        )
        self.project = nn.Linear(channels[0], 1)

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        image = self.lift(at_every_node(features, coordinates)).movedim(3, 1)
        skips: list[Tensor] = []
        for block in self.down:
            image = block(functional.max_pool2d(image, 2, ceil_mode=True) if skips else image)
            skips.append(image)
        for block, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            doubled = functional.interpolate(image, scale_factor=2.0)
            image = block(torch.cat([doubled[:, :, : skip.shape[2], : skip.shape[3]], skip], dim=1))
        return self.project(image.movedim(1, 3)).squeeze(3)
