"""Dimensionless descriptions of a case."""

import numpy as np
import torch
from torch import Tensor

from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.layers import Module

ELLIPTICITY = 1  # its place among the features


def ellipticity(kappa: Tensor) -> Tensor:
    """The function of the elongation in which the scaled equation is linear."""
    return (kappa**2 - 1) / (kappa**2 + 1)


class FeatureMap(Module):
    """A module from a batch of cases to their (n, count) features."""

    count: int
    spread = 1  # of the values, beside what the architectures' gains are set for


class Features(FeatureMap):
    """Features of any shape and profiles: chords at some rows, and the profiles' moments."""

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
