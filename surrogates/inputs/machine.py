"""A machine's free-boundary cases, in torch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.profile_table import PROFILE_NODES
from psiforge._src.surrogates.inputs.features import FeatureMap
from psiforge._src.surrogates.inputs.shapes import tabulated_parts
from psiforge._src.surrogates.inputs.spec import InputSpec, MachineSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors

_MOMENTS = 10  # of each profile


@dataclass(frozen=True)
class WholeBoxTensors(CaseTensors):
    """Rows of one machine. The box is the machine's, and is the same for every case."""

    rows: Tensor

    @staticmethod
    def columns(spec: MachineSpec, Ip: Tensor) -> dict[str, Tensor]:
        R0, _, a, height = spec.machine.box
        box = {"R0": R0, "a": a, "kappa": height / a}
        return {name: torch.full_like(Ip, value) for name, value in box.items()} | {"Ip": Ip}

    def chords(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """The flux fills the box, so every row's chord is the whole row."""
        whole = torch.ones_like(self.column["Ip"] * y)
        return torch.zeros_like(whole), whole


@dataclass(frozen=True)
class MachineTensors(WholeBoxTensors):
    """Rows of a MachineTable."""

    currents: Tensor  # (n, circuits) [A a turn]
    pprime: Tensor
    ffprime: Tensor

    @classmethod
    def of(cls, spec: InputSpec, parameters: Tensor) -> Self:
        assert isinstance(spec, MachineSpec)
        circuits, nodes = len(spec.machine.circuits), len(PROFILE_NODES)
        Ip, *vectors = parameters.split([1, circuits, nodes, nodes], dim=1)
        return cls(cls.columns(spec, Ip), parameters, *vectors)

    def bounded(self, spec: InputSpec) -> Tensor:
        return self.currents / self.column["Ip"]

    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        return tabulated_parts(self.pprime, self.ffprime, self.column["R0"], psi_norm)


class MachineFeatures(FeatureMap):
    """The currents over Ip, and the profiles' moments over their total: all that shapes ψ / Ip.

    Each is a ratio of two sums over a row, so the map is two matrix products and a division.
    """

    numerators: Tensor  # (inputs, count)
    divisors: Tensor

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        assert isinstance(spec, MachineSpec)
        circuits, R0 = len(spec.machine.circuits), spec.machine.box.R
        moments = np.kron(np.diag([R0, 1 / (MU0 * R0)]), _moments())
        self.count = circuits + 2 * _MOMENTS
        numerators, divisors = np.zeros((2, len(spec.inputs), self.count))
        numerators[1 : 1 + circuits, :circuits] = np.eye(circuits)
        numerators[1 + circuits :, circuits:] = moments
        divisors[0, :circuits] = 1
        divisors[1 + circuits :, circuits:] = moments[:, ::_MOMENTS].sum(1, keepdims=True)
        self.constants(numerators=numerators, divisors=divisors)

    def forward(self, tensors: CaseTensors) -> Tensor:
        assert isinstance(tensors, MachineTensors)
        return (tensors.rows @ self.numerators) / (tensors.rows @ self.divisors)


def _moments() -> Doubles:
    """(nodes, moments): integrals over ψ̂ against Chebyshev's polynomials, which see a pedestal."""
    points, weights = np.polynomial.legendre.leggauss(len(PROFILE_NODES))
    degree = len(PROFILE_NODES) - 1
    to_coefficients = np.linalg.inv(chebyshev.chebvander(2 * PROFILE_NODES - 1, degree))
    to_points = chebyshev.chebvander(points, degree) @ to_coefficients
    return to_points.T @ (weights[:, None] / 2 * chebyshev.chebvander(points, _MOMENTS - 1))
