"""A machine's magnetic measurements, in torch."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from psiforge._base.errors import InputError
from psiforge._src.surrogates.inputs.machine import WholeBoxTensors
from psiforge._src.surrogates.inputs.spec import InputSpec, SensorSpec


@dataclass(frozen=True)
class SensorTensors(WholeBoxTensors):
    """Rows of Ip, the currents, the flux loops and the probes. NaN marks a dead channel."""

    @classmethod
    def of(cls, spec: InputSpec, parameters: Tensor) -> Self:
        assert isinstance(spec, SensorSpec)
        return cls(cls.columns(spec, parameters[:, :1]), parameters)

    @property
    def dead(self) -> Tensor:
        return self.rows.isnan()

    def bounded(self, spec: InputSpec) -> Tensor:
        assert isinstance(spec, SensorSpec)
        return torch.where(self.dead[:, :1], spec.usual_current, self.column["Ip"].abs())

    def profiles(self, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        raise InputError("A reconstruction knows no profiles. Use a loss of the fields alone.")
