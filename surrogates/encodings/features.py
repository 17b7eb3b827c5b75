"""Dimensionless descriptions of a case."""

import numpy as np
import torch
from torch import Tensor

from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.layers import Module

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

ELLIPTICITY = 1  # its place among the features


def ellipticity(kappa: Tensor) -> Tensor:
    """The scaled equation is linear in this."""
    return (kappa**2 - 1) / (kappa**2 + 1)


class Features(Module):
    """For any shape and any profiles."""

    spread = 1  # of the values, beside what the architectures' gains are set for
    rows: Tensor
    psi_norm: Tensor
    moments: Tensor

    def __init__(self, rows: int, moments: int) -> None:
        super().__init__()
        self.count = 2 + 2 * rows + 2 * moments
        nodes, weights = np.polynomial.legendre.leggauss(4 * moments)
        psi_norm = (nodes + 1) / 2
        self.constants(
            rows=np.polynomial.chebyshev.chebpts1(rows),
            psi_norm=psi_norm,
            # Cosine moments take any profile, and put unseen exponents near the ones trained on.
            moments=weights[:, None] * np.cos(np.pi * np.outer(psi_norm, np.arange(moments))),
        )

    def forward(self, tensors: CaseTensors) -> Tensor:
        """(n, count)."""
        middle, half_length = tensors.chords(self.rows)
        pressure, field = (profile @ self.moments for profile in tensors.profiles(self.psi_norm))
        total = pressure[:, :1] + field[:, :1]
        features = [
            tensors.epsilon,
            ellipticity(tensors.kappa),
            middle * 0.5,
            (half_length - torch.sqrt(1 - self.rows**2)) * 0.5,
            pressure / total,
            field / total,
        ]
        return torch.cat(features, dim=1)


class FamilyFeatures(Module):
    """For the paper's family alone, in a fifth of the operations: log(parameter + offset)."""

    spread = 6
    offsets: Tensor

    def __init__(self, inputs: list[str]) -> None:
        super().__init__()
        self._names = [name for name in _OFFSETS if name in inputs]
        self.count = 1 + len(self._names)
        self.constants(offsets=[1, *(_OFFSETS[name] for name in self._names)])

    def forward(self, tensors: CaseTensors) -> Tensor:
        values = torch.cat(
            [tensors.epsilon, *(tensors.column[name] for name in self._names)], dim=1
        )
        return torch.log(values + self.offsets)
