"""The error check for any shape and profiles, whose rows may also describe no plasma."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from psiforge._src.factory.equilibrium.chords import CHORDS
from psiforge._src.factory.equilibrium.shapes import BOX_SLACK, SIDE_SLACK
from psiforge._src.surrogates.checks.residual import ResidualCheck
from psiforge._src.surrogates.inputs.shapes import ShapeTensors
from psiforge._src.surrogates.inputs.tensors import CaseTensors

_LOWEST_PRESSURE = -0.02  # of the largest; a fit may dip a little below 0
_NO_PRESSURE = 1e-6  # in units of the mean current density
_OPPOSED = -0.04  # a share of the current
_MIRRORED = 0.09  # a scale this near to -1 only turns a plasma to the other direction of Ip
_RIPPLES = (8, 16)  # half-waves along a side, over which the modes lose sight of them
_TABLE_INTERVALS = 192


class ShapeCheck(ResidualCheck):
    """For rows of a ShapeTable. It looks their profiles up in a finer table."""

    table_nodes: Tensor
    to_outer_integrals: Tensor
    to_ripples: Tensor

    def __init__(self, kind: str, grid: Sequence[int]) -> None:
        super().__init__(kind, grid)
        # The nodes are even in √ψ̂ - √(1 - ψ̂), so they crowd at both ends and are quick to find.
        places = np.linspace(-1, 1, _TABLE_INTERVALS + 1)
        nodes = np.sin(np.arcsin(places / math.sqrt(2)) + math.pi / 4).clip(0, 1) ** 2
        outward = nodes[:, None] >= nodes[:-1:8]
        # A side's waves, scaled by the relative L2 size of the ridges that they make in an ellipse.
        angles, orders = np.linspace(0, math.pi, CHORDS), np.arange(CHORDS)
        weights = np.sin(angles)[:, None] ** 2 * math.sqrt(8 / (CHORDS - 1))
        waves = np.linalg.qr(weights * np.cos(np.outer(angles, orders)))[0]
        self.constants(
            table_nodes=nodes,
            to_outer_integrals=np.gradient(nodes)[:, None] * outward,
            to_ripples=weights * waves * np.interp(orders, _RIPPLES, [0, 1]),
        )

    def _profiles(self, tensors: CaseTensors, psi_norm: Tensor) -> tuple[Tensor, Tensor]:
        place = (psi_norm.sqrt() - (1 - psi_norm).sqrt() + 1) * (_TABLE_INTERVALS / 2)
        below = place.long().clamp(0, _TABLE_INTERVALS - 1)  # a NaN must make a valid index too
        above, share = below + 1, place - below

        def look_up(table: Tensor) -> Tensor:
            start = table.gather(1, below)
            return start + share * (table.gather(1, above) - start)

        pressure, field = tensors.profiles(self.table_nodes)
        return look_up(pressure), look_up(field)

    def _with_faults(self, error: Tensor, tensors: CaseTensors, total: Tensor) -> Tensor:
        """A ripple in the boundary runs along whole rows of the network's ψ, too fine for the
        modes. And a row is no plasma if its sides cross, part at an end or leave the box."""
        assert isinstance(tensors, ShapeTensors)
        left, right = tensors.left, tensors.right
        parts = torch.cat([error, left @ self.to_ripples, right @ self.to_ripples], dim=1)
        excesses = [
            (left - right) / SIDE_SLACK - 1,
            (right - left)[:, :: CHORDS - 1] / SIDE_SLACK - 1,
            torch.maximum(right, -left) - (1 + BOX_SLACK),
            *self._wrong_signs(tensors, total),
        ]
        fault = torch.relu(torch.cat(excesses, dim=1).amax(1, keepdim=True))
        return torch.linalg.vector_norm(parts, dim=1, keepdim=True) + fault

    def _wrong_signs(self, tensors: CaseTensors, total: Tensor) -> tuple[Tensor, Tensor]:
        """These are positive where the solver would refuse the sign of p′ or FF′.

        Either the pressure is negative, or the two oppose each other and Ip turns both round.
        """
        tables = tensors.profiles(self.table_nodes)
        pressure, field = (table @ self.to_outer_integrals / total for table in tables)
        lowness = _LOWEST_PRESSURE - pressure / (
            pressure.abs().amax(1, keepdim=True) + _NO_PRESSURE
        )
        scale = tensors.column["Ip"] / (total * tensors.column["a"].square() * tensors.kappa)
        turned = (scale < 0) & ((scale + 1).abs() > _MIRRORED)
        field_share = field[:, :1] / (pressure[:, :1] + field[:, :1])
        return lowness, turned * (_OPPOSED - field_share)
