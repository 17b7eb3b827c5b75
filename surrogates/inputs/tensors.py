"""Batches of cases as tensors. x and y run from -1 to 1 over each case's bounding box."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn import functional

from psiforge._src.surrogates.inputs.spec import InputSpec

_MARGIN = 2e-7  # keeps rounding from putting a point that lies on the boundary inside it


@dataclass(frozen=True)
class CaseTensors(ABC):
    """A batch of cases, with any profiles and any boundaries that each row crosses twice."""

    column: dict[str, Tensor]  # (n, 1) each: at least R0, a and kappa of the box, and Ip
    takes_any_heights: ClassVar[bool] = False  # whether `chords` takes a row of y for each case

    @classmethod
    @abstractmethod
    def of(cls, spec: InputSpec, parameters: Tensor) -> Self:
        """The cases that rows of a model's inputs describe."""

    @property
    def epsilon(self) -> Tensor:
        return self.column["a"] / self.column["R0"]

    @property
    def kappa(self) -> Tensor:
        return self.column["kappa"]

    @property
    def current_times_radius(self) -> Tensor:
        return self.column["Ip"] * self.column["R0"]

    def bounded(self, spec: InputSpec) -> Tensor:
        """A column for each quantity that the spec's range limits."""
        return torch.cat(spec.bounded(self.column), dim=1)

    @abstractmethod
    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """(n, len(y)) each: the middle and the half-length in x of the plasma along each row."""

    @abstractmethod
    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        """(n, len(psi_norm)) each: R0 p′ and FF′ / (μ0 R0), up to one common factor."""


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
