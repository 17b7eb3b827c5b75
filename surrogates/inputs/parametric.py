"""Cases of the paper's family, in torch."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from psiforge._src.surrogates.inputs.features import FeatureMap
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors

# The flux changes fastest at small exponents n, which a negative offset spreads out.
_OFFSETS = {
    "kappa": 0,
    "delta": 3,
    "n_p": -0.4,
    "m_p": 0,
    "n_f": -0.4,
    "m_f": 0,
    "beta0": 1,
    "hollow": 1,
}


@dataclass(frozen=True)
class ParametricTensors(CaseTensors):
    """Cases of the paper's family."""

    fixed: dict[str, float]  # the optional parameters that have no column
    takes_any_heights = True

    @classmethod
    def of(cls, spec: InputSpec, parameters: Tensor) -> Self:
        return cls(dict(zip(spec.inputs, parameters.split(1, dim=1), strict=True)), spec.fixed)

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


class ParametricFeatures(FeatureMap):
    """Features log(parameter + offset), which take a fifth of the general ones' operations."""

    spread = 6
    offsets: Tensor

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self._names = [name for name in _OFFSETS if name in spec.inputs]
        self.count = 1 + len(self._names)
        self.constants(offsets=[1, *(_OFFSETS[name] for name in self._names)])

    def forward(self, tensors: CaseTensors) -> Tensor:
        values = torch.cat(
            [tensors.epsilon, *(tensors.column[name] for name in self._names)], dim=1
        )
        return torch.log(values + self.offsets)
