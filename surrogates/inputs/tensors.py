"""Batches of cases as tensors. x and y run from -1 to 1 over each case's bounding box."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from psiforge._src.factory.equilibrium.chords import CHORDS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.shapes import VECTORS
from psiforge._src.surrogates.inputs.spec import SHAPE_SCALARS, InputSpec

_MARGIN = 2e-7  # keeps rounding from putting a point that lies on the boundary inside it


@dataclass(frozen=True)
class CaseTensors(ABC):
    """A batch of cases, with any profiles and any boundaries that each row crosses twice."""

    column: dict[str, Tensor]  # (n, 1) each: at least R0, a and kappa of the box, and Ip

    @property
    def epsilon(self) -> Tensor:
        return self.column["a"] / self.column["R0"]

    @property
    def kappa(self) -> Tensor:
        return self.column["kappa"]

    @property
    def current_times_radius(self) -> Tensor:
        return self.column["Ip"] * self.column["R0"]

    @abstractmethod
    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """(n, len(y)) each: the middle and the half-length in x of the plasma along each row."""

    @abstractmethod
    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        """(n, len(psi_norm)) each: R0 p′ and FF′ / (μ0 R0), up to one common factor."""


@dataclass(frozen=True)
class ShapeTensors(CaseTensors):
    """Rows of a ShapeTable."""

    left: Tensor
    right: Tensor
    pprime: Tensor
    ffprime: Tensor

    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        weights = _cubic_weights(torch.asin(y) / math.pi + 0.5) / 2
        return (self.right + self.left) @ weights, (self.right - self.left) @ weights

    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        weights, R0 = _cubic_weights(torch.asin(psi_norm.sqrt()) * 2 / math.pi), self.column["R0"]
        return self.pprime @ weights * R0, self.ffprime @ (weights / MU0) / R0


def _cubic_weights(points: Tensor) -> Tensor:
    """(CHORDS, points): interpolation between even nodes from 0 to 1, through the nearest four."""
    position, nodes = points * (CHORDS - 1), torch.arange(CHORDS).to(points)[:, None]
    first = (position.floor() - 1).clamp(0, CHORDS - 4)
    a, b, c, d = (position - first - k for k in range(4))
    parts = -b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6
    return torch.stack([(nodes == first + k) * part for k, part in enumerate(parts)]).sum(0)


@dataclass(frozen=True)
class ParametricTensors(CaseTensors):
    """Cases of the paper's family."""

    fixed: dict[str, float]  # the optional parameters that have no column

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


def tensors_of(spec: InputSpec, parameters: Tensor) -> CaseTensors:
    """The cases that rows of the domain's inputs describe."""
    if spec.any_shape:
        count = len(SHAPE_SCALARS)
        parts = parameters.split([1] * count + [CHORDS] * len(VECTORS), dim=1)
        return ShapeTensors(dict(zip(SHAPE_SCALARS, parts, strict=False)), *parts[count:])
    columns = zip(spec.inputs, parameters.split(1, dim=1), strict=True)
    return ParametricTensors(dict(columns), spec.fixed)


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
