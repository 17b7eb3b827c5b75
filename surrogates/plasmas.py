"""Batches of cases as tensors. x and y run from -1 to 1 over each case's bounding box."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

_MARGIN = 2e-7  # keeps rounding from putting a point that lies on the boundary inside it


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
    fixed: dict[str, float]  # the optional parameters that have no column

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
        c: dict[str, Any] = self.column | self.fixed
        pressure, power = (1 - psi_norm ** c["n_p"]) ** c["m_p"], psi_norm ** c["n_f"]
        field = (1 - power) ** c["m_f"]
        if self.fixed.get("hollow", True):
            field = field * (1 + c["hollow"] * (power - 1))
        return c["beta0"] * pressure, (1 - c["beta0"]) * field


def envelope_at(x: Tensor, middle: Tensor, half_length: Tensor) -> Tensor:
    """(x - x_left) (x_right - x) inside the plasma, and 0 outside."""
    return torch.relu(half_length**2 - _MARGIN - (x - middle) ** 2)


def envelope(x: Tensor, middle: Tensor, half_length: Tensor) -> Tensor:
    """The same on a grid: (n, len(x), rows)."""
    if x.is_cuda:  # a compiler merges this with the product that follows
        return envelope_at(x[:, None], middle[:, None], half_length[:, None])
    # As a product of two thin matrices, it is one pass over the grid.
    powers = torch.stack([x**0, 2 * x, -x * x - _MARGIN], dim=1)
    varying = torch.cat([half_length * half_length - middle * middle, middle], dim=1)
    factors = functional.pad(varying, (0, middle.shape[1]), value=1).view(-1, 3, middle.shape[1])
    return torch.relu(powers @ factors)
