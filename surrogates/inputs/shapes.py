"""Cases of any shape and profiles, in torch."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from psiforge._src.factory.equilibrium.chords import CHORDS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.shapes import VECTORS
from psiforge._src.factory.problems.shapes import SHAPE_SCALARS
from psiforge._src.surrogates.inputs.features import FeatureMap, Features
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors


@dataclass(frozen=True)
class ShapeTensors(CaseTensors):
    """Rows of a ShapeTable."""

    left: Tensor
    right: Tensor
    pprime: Tensor
    ffprime: Tensor

    @classmethod
    def of(cls, spec: InputSpec, parameters: Tensor) -> Self:
        count = len(SHAPE_SCALARS)
        parts = parameters.split([1] * count + [CHORDS] * len(VECTORS), dim=1)
        return cls(dict(zip(SHAPE_SCALARS, parts, strict=False)), *parts[count:])

    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        weights = _cubic_weights(torch.asin(y) / math.pi + 0.5) / 2
        return (self.right + self.left) @ weights, (self.right - self.left) @ weights

    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        return tabulated_parts(self.pprime, self.ffprime, self.column["R0"], psi_norm)


def tabulated_parts(
    pprime: Tensor, ffprime: Tensor, R0: Tensor, psi_norm: Tensor
) -> tuple[Tensor, Tensor]:
    """R0 p′ and FF′ / (μ0 R0) at those ψ̂, from the profiles' values at a ProfileTable's nodes."""
    weights = _cubic_weights(torch.asin(psi_norm.sqrt()) * 2 / math.pi)
    return pprime @ weights * R0, ffprime @ (weights / MU0) / R0


def _cubic_weights(points: Tensor) -> Tensor:
    """(CHORDS, points): interpolation between even nodes from 0 to 1, through the nearest four."""
    position, nodes = points * (CHORDS - 1), torch.arange(CHORDS).to(points)[:, None]
    first = (position.floor() - 1).clamp(0, CHORDS - 4)
    a, b, c, d = (position - first - k for k in range(4))
    parts = -b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6
    return torch.stack([(nodes == first + k) * part for k, part in enumerate(parts)]).sum(0)


def shape_features(spec: InputSpec) -> FeatureMap:
    """Enough chords and moments to tell X-points and pedestals apart."""
    return Features(rows=24, moments=16)
