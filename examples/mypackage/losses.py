"""A loss that adds the residual of the Grad-Shafranov equation to the error in ψ.

psiforge train spectral --data iid --loss mypackage.losses:with_residual
"""

import torch
from torch import Tensor

import psiforge as pf

WEIGHT = 0.01  # second derivatives magnify errors, so the residual is the larger by far


def with_residual(predicted: Tensor, label: Tensor, context: pf.LossContext) -> Tensor:
    """Each case's relative L2 error, plus a share of its relative residual."""
    return _norm(predicted - label) / _norm(label) + WEIGHT * residual(predicted, label, context)


def residual(psi: Tensor, label: Tensor, context: pf.LossContext) -> Tensor:
    """How far Δ*ψ is from a multiple of R J, by differences on the nodes inside the plasma."""
    R, Z = context.R, context.Z
    dR, dZ = R[:, 1:2] - R[:, :1], Z[:, :, 1:2] - Z[:, :, :1]
    centre, inner, outer, below, above = _stencil(psi)
    operator = (outer - 2 * centre + inner) / dR**2 - (outer - inner) / (2 * dR * R[:, 1:-1])
    operator = operator + (above - 2 * centre + below) / dZ**2

    psi_norm = 1 - label.abs() / label.abs().amax((1, 2), keepdim=True)
    source = _stencil(R * context.current_density(psi_norm))[0]
    inside = torch.stack(_stencil(label != 0)).all(0)
    operator, source = operator * inside, source * inside
    # The profiles give the current only up to a factor, which Ip sets. Least squares finds it.
    factor = (operator * source).sum((1, 2)) / source.square().sum((1, 2))
    return _norm(operator - factor[:, None, None] * source) / _norm(operator)


def _stencil(field: Tensor) -> list[Tensor]:
    """The field at the inner nodes, and at their neighbours in R and then in Z."""
    middle, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    parts = [(middle, middle), (before, middle), (after, middle), (middle, before), (middle, after)]
    return [field[:, columns, rows] for columns, rows in parts]


def _norm(fields: Tensor) -> Tensor:
    return fields.flatten(1).norm(dim=1)
