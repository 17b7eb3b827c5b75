"""A dimensionless description of any shape and any profiles."""

import numpy as np
import torch
from torch import Tensor

from surrogates.layers import Module
from surrogates.plasmas import Plasmas

_SHAPE_ROWS, _PROFILE_NODES, _MOMENTS = 8, 40, 10

FEATURE_COUNT = 2 + 2 * _SHAPE_ROWS + 2 * _MOMENTS
ELLIPTICITY = 1  # its place among the features


def ellipticity(kappa: Tensor) -> Tensor:
    """The scaled equation is linear in this."""
    return (kappa**2 - 1) / (kappa**2 + 1)


class Features(Module):
    rows: Tensor
    psi_norm: Tensor
    moments: Tensor

    def __init__(self) -> None:
        super().__init__()
        nodes, weights = np.polynomial.legendre.leggauss(_PROFILE_NODES)
        psi_norm = (nodes + 1) / 2
        self.constants(
            rows=np.polynomial.chebyshev.chebpts1(_SHAPE_ROWS),
            psi_norm=psi_norm,
            # Cosine moments take any profile, and put unseen exponents near the ones trained on.
            moments=weights[:, None] * np.cos(np.pi * np.outer(psi_norm, np.arange(_MOMENTS))),
        )

    def forward(self, plasmas: Plasmas) -> Tensor:
        """(n, FEATURE_COUNT)."""
        middle, half_length = plasmas.chords(self.rows)
        pressure, field = (profile @ self.moments for profile in plasmas.profiles(self.psi_norm))
        total = pressure[:, :1] + field[:, :1]
        features = [
            plasmas.epsilon,
            ellipticity(plasmas.kappa),
            middle * 0.5,
            (half_length - torch.sqrt(1 - self.rows**2)) * 0.5,
            pressure / total,
            field / total,
        ]
        return torch.cat(features, dim=1)
