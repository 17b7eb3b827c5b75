"""The one encoding of a case for the networks.

Size and current scale out of the equation exactly, so a network sees only a dimensionless shape
and profiles, and predicts the smooth factor g in

    ψ = μ0 Ip Rc · (x - x_left(y)) (x_right(y) - x) · g(x, y) / (2π (κ + 1/κ)).

x and y run from -1 to 1 over the bounding box. g is 1 for a uniform current in a thin ellipse.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from factory.equilibrium.limits import MU0

_SHAPE_ROWS, _PROFILE_NODES, _MOMENTS = 8, 40, 10
_FEATURE_COUNT = 2 + 2 * _SHAPE_ROWS + 2 * _MOMENTS


class Plasmas(Protocol):
    """A batch of cases, with any profiles and any boundaries that each row crosses twice."""

    @property
    def epsilon(self) -> Tensor:
        """(n, 1): the box's half-width over its central radius Rc."""

    @property
    def kappa(self) -> Tensor:
        """(n, 1): the box's height over its width."""

    @property
    def current_times_radius(self) -> Tensor:
        """(n, 1): Ip Rc [A m]."""

    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """(n, len(y)) each: the middle and the half-length in x of the plasma along each row."""

    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        """(n, len(psi_norm)) each: Rc p′ and FF′ / (μ0 Rc), up to one common factor."""


class FamilyPlasmas(NamedTuple):
    """Cases of the paper's family, as (n, 1) columns."""

    column: dict[str, Tensor]

    @property
    def epsilon(self) -> Tensor:
        return self.column["a"] / self.column["R0"]

    @property
    def kappa(self) -> Tensor:
        return self.column["kappa"]

    @property
    def current_times_radius(self) -> Tensor:
        return self.column["Ip"] * self.column["R0"]

    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        shear = self.column["delta"] * y
        return -y * torch.sin(shear), torch.cos(shear) * torch.sqrt(1 - y * y)

    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        c = self.column
        pressure, power = (1 - psi_norm ** c["n_p"]) ** c["m_p"], psi_norm ** c["n_f"]
        field = (1 - power) ** c["m_f"] * (1 + c["hollow"] * (power - 1))
        return c["beta0"] * pressure, (1 - c["beta0"]) * field


class Encoder(nn.Module):
    """Plasmas to a row of features each."""

    rows: Tensor
    psi_norm: Tensor
    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        nodes, weights = np.polynomial.legendre.leggauss(_PROFILE_NODES)
        psi_norm = (nodes + 1) / 2
        # Cosine moments take any profile, and put unseen exponents near the ones trained on.
        constants = {
            "rows": np.polynomial.chebyshev.chebpts1(_SHAPE_ROWS),
            "psi_norm": psi_norm,
            "moments": weights[:, None] * np.cos(np.pi * np.outer(psi_norm, np.arange(_MOMENTS))),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, plasmas: Plasmas) -> Tensor:
        middle, half_length = plasmas.chords(self.rows)
        pressure, field = (profile @ self.moments for profile in plasmas.profiles(self.psi_norm))
        total = pressure[:, :1] + field[:, :1]
        features = [
            plasmas.epsilon,
            _ellipticity(plasmas.kappa),
            middle * 0.5,
            (half_length - torch.sqrt(1 - self.rows**2)) * 0.5,
            pressure / total,
            field / total,
        ]
        return torch.cat(features, dim=1)


def _ellipticity(kappa: Tensor) -> Tensor:
    return (kappa**2 - 1) / (kappa**2 + 1)


def feature_bounds(kappa_range: list[float]) -> Tensor:
    """(2, features): the lowest and highest values that a network can be trusted with.

    Only elongation has been found to need them, so the others are far out of reach.
    """
    bounds = torch.tensor([[-1e6], [1e6]]).repeat(1, _FEATURE_COUNT)
    bounds[:, 1] = _ellipticity(torch.tensor(kappa_range))
    return bounds


def flux_unit(plasmas: Plasmas) -> Tensor:
    """(n, 1): ψ [Wb/rad] where the envelope and g are both 1."""
    return MU0 / (2 * math.pi) * plasmas.current_times_radius / (plasmas.kappa + 1 / plasmas.kappa)


def envelope(x: Tensor, middle: Tensor, half_length: Tensor) -> Tensor:
    """(n, len(x), rows): (x - x_left) (x_right - x) inside the plasma, and 0 outside."""
    # As a product of two thin matrices, this is one pass over the grid. The small offset keeps
    # rounding from putting a point that lies on the boundary inside it.
    powers = torch.stack([torch.ones_like(x), x, x * x], dim=1)
    factors = [half_length**2 - middle**2 - 2e-7, 2 * middle, -torch.ones_like(middle)]
    return torch.relu(powers @ torch.stack(factors, dim=1))
