"""The quickest encoding, for a model whose training covers every case that it will be asked.

The network's grid is a plain one over the box, so decoding is two thin matrix products. It has
none of the tuned encoding's aids to extrapolation, and needs more nodes and more training. It is
the one that takes any shape.
"""

import math

import torch
from torch import Tensor

from psiforge._src.surrogates.encodings.scaled import ScaledEncoding, flux_unit
from psiforge._src.surrogates.inputs.families import own_features
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors, envelope
from psiforge._src.surrogates.models.architecture import Architecture

_NODES = (24, 16)
_SAMPLED_NODES = (50, 32)  # with fewer than the network's, it could do anything between them
_REACH = 1.2  # of the grid: cosines are flat at its ends, and g is not flat at those of the box


def _cosine_weights(nodes: int, points: Tensor) -> Tensor:
    """(*points, nodes): interpolation from the centres of equal cells that divide 0 to 1."""
    modes = torch.arange(nodes).to(points)
    to_modes = torch.cos(math.pi / nodes * modes[:, None] * (modes + 0.5))
    return (torch.cos(math.pi * points[..., None] * modes) * (1 + modes.sign()) / nodes) @ to_modes


class LeanEncoding(ScaledEncoding):
    across: Tensor  # (output columns, nodes)
    up: Tensor  # (nodes, output rows)

    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        # Where plasmas are symmetric, the nodes cover the upper half only, and cosines mirror it.
        symmetric = spec.problem.table.symmetric
        self._bottom = 0 if symmetric else -_REACH
        nodes = _NODES if symmetric else (_NODES[0], 2 * _NODES[1])
        u, v = ((torch.arange(count) + 0.5) / count for count in nodes)
        x, y = _REACH * (2 * u - 1), self._bottom + (_REACH - self._bottom) * v
        grid = torch.cartesian_prod(x, y).view(*nodes, 2)
        super().__init__(spec, architecture, own_features(spec), grid, _SAMPLED_NODES)
        across, up = self._weights(self.x.double(), self.y.double())
        self.constants(across=across, up=up.T.contiguous())

    def _weights(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        u, v = (x / _REACH + 1) / 2, (y - self._bottom) / (_REACH - self._bottom)
        return _cosine_weights(self.nodes[0], u), _cosine_weights(self.nodes[1], v)

    def _flux(self, values: Tensor, tensors: CaseTensors, columns: slice, rows: slice) -> Tensor:
        smooth = self.across[columns] @ ((1 + values) * flux_unit(tensors)) @ self.up[:, rows]
        return smooth * envelope(self.x[columns], *tensors.chords(self.y[rows]))

    def _interpolate(self, values: Tensor, x: Tensor, y: Tensor, middle: Tensor) -> Tensor:
        across, up = self._weights(x, y)
        return ((across @ values) * up).sum(2)
