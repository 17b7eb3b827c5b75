"""The Kolmogorov-Arnold network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import Module

_INTERVALS = 3
_SPLINES = _INTERVALS + 3
_HIDDEN_LAYERS = 3


class SplineEdges(Module):
    """y_j = Σ_i φ_ji(x_i), where each edge's φ is a learnt cubic B-spline plus a multiple of SiLU.

    The knots are evenly spaced in sigmoid(x), so that no input falls off their end.
    """

    centres: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.constants(centres=torch.arange(_SPLINES)[:, None, None] - 1)
        self.base = nn.Linear(inputs, outputs, bias=False)
        shape = (_SPLINES, inputs, outputs)
        self.coefficients = nn.Parameter(torch.randn(shape) * 0.3 / math.sqrt(inputs))

    def splines(self, x: Tensor) -> Tensor:
        """(splines, points, inputs) from (points, inputs)."""
        outer = torch.relu(2 - (_INTERVALS * torch.sigmoid(x) - self.centres).abs())
        return (outer**3 - 4 * torch.relu(outer - 1) ** 3) / 6

    def forward(self, x: Tensor) -> Tensor:
        return self.base(functional.silu(x)) + (self.splines(x) @ self.coefficients).sum(0)


class KAN(Architecture):
    """Layers of spline edges from the features and one node's coordinates to its value."""

    budget = 10_000
    gains = (3, 3)  # with more, unseen cases would lie in the sigmoid's flat tails

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        # The first layer is a sum over its inputs, so the features' part is needed once a case.
        self.from_features = SplineEdges(features, width)
        self.from_coordinates = SplineEdges(2, width)
        self.layers = nn.Sequential(
            *(SplineEdges(width, width) for _ in range(_HIDDEN_LAYERS - 1)), SplineEdges(width, 1)
        )

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        shape = coordinates.shape[:3]
        of_nodes = self.from_coordinates(coordinates.flatten(0, 2)).unflatten(0, shape)
        first = of_nodes + self.from_features(features)[:, None, None]
        return self.layers(first.flatten(0, 2)).view(shape)
