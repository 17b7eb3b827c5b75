"""Batches of cases as tensors. x and y run from -1 to 1 over each case's bounding box."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor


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


def envelope(x: Tensor, middle: Tensor, half_length: Tensor) -> Tensor:
    """(n, len(x), rows): (x - x_left) (x_right - x) inside the plasma, and 0 outside."""
    # As a product of two thin matrices, this is one pass over the grid. The small offset keeps
    # rounding from putting a point that lies on the boundary inside it.
    powers = torch.stack([torch.ones_like(x), x, x * x], dim=1)
    factors = [half_length**2 - middle**2 - 2e-7, 2 * middle, -torch.ones_like(middle)]
    return torch.relu(powers @ torch.stack(factors, dim=1))
