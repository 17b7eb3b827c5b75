"""A small network that predicts the coefficients of a smooth basis."""

import math

import torch
from torch import Tensor, nn

from psiforge._src.surrogates.models.architecture import Architecture

_DEPTH = 5
# Along an axis there is a mode for each node, or on a fine grid only a few.
_MOST_NODES, _FEW_MODES = 32, 12


def _cosines(nodes: int) -> Tensor:
    """(nodes, modes)."""
    modes = torch.arange(nodes if nodes <= _MOST_NODES else _FEW_MODES)
    return torch.cos(math.pi / nodes * torch.outer(torch.arange(nodes) + 0.5, modes))


class Spectral(Architecture):
    """Σ c_kl cos(k π u) cos(l π v), where u and v run from 0 to 1 along the grid's columns and
    rows. An MLP gives c, once a case, which makes this by far the quickest architecture."""

    mapped_nodes = (12, 8)
    gains = (12, 5)
    across: Tensor
    up: Tensor
    prior: Tensor

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        across, up = (_cosines(count) for count in nodes)
        k, m = (torch.arange(float(basis.shape[1])) for basis in (across, up))
        # Coefficients of a smooth function fall quickly; the prior brings them all to one size.
        self.constants(across=across, up=up.T, prior=(1 + torch.hypot(k[:, None], m)) ** -1.5)
        self.hidden = nn.Sequential()
        for inputs in [features] + [width] * (_DEPTH - 1):
            self.hidden.extend([nn.Linear(inputs, width), nn.SiLU()])
        self.coefficients = nn.Linear(width, self.prior.numel())
        nn.init.zeros_(self.coefficients.weight)
        nn.init.zeros_(self.coefficients.bias)

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        coefficients = self.coefficients(self.hidden(features)).unflatten(1, self.prior.shape)
        return self.across @ ((coefficients * self.prior) @ self.up)
