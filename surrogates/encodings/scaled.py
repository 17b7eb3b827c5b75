"""Encodings that leave a network only what can't be written down.

Size and current scale out of the equation exactly, so a network sees only a dimensionless shape
and profiles. On a small grid, it predicts g - 1 for the smooth factor g in

    ψ = μ0 Ip Rc · (x - x_left(y)) (x_right(y) - x) · g(x, y) / (2π (κ + 1/κ)).

g is 1 for a uniform current in a thin ellipse.
"""

import math
from abc import abstractmethod

import torch
from torch import Tensor

from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.surrogates.encodings.encoding import Encoding
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.inputs.features import FeatureMap
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors, envelope_at
from psiforge._src.surrogates.models.architecture import Architecture


class ScaledEncoding(Encoding):
    centre: Tensor  # the features' mean in training
    coordinates: Tensor

    def __init__(
        self,
        spec: InputSpec,
        architecture: type[Architecture],
        features: FeatureMap,
        grid: Tensor,
        sampled_nodes: tuple[int, int],
    ) -> None:
        """`grid` holds the network's nodes, and training sees about `sampled_nodes` of a half."""
        super().__init__(spec, architecture)
        self.feature_count, self.nodes = features.count, (grid.shape[0], grid.shape[1])
        (nR, nZ), (columns, rows) = spec.grid, sampled_nodes
        across, up = max(nR // columns, 1), max(nZ // (2 * rows), 1)
        lowest = nZ // 2 + up // 2 if spec.problem.table.symmetric else (up + 1) // 2
        self.sampled = slice((across + 1) // 2, nR - 1, across), slice(lowest, nZ - 1, up)
        self.features = features
        self.register_buffer("centre", torch.zeros(features.count))
        # The inputs vary by tenths, and a first layer learns much faster from more.
        feature_gain, coordinate_gain = architecture.gains
        self._gain = feature_gain / features.spread
        self.constants(coordinates=coordinate_gain * (grid - grid.mean((0, 1))))

    def fit(self, tensors: CaseTensors, psi: Tensor) -> None:
        self.centre.copy_(self.features(tensors).mean(0))

    def forward(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        return self._flux(self._values(network, tensors), tensors, slice(None), slice(None))

    def sampled_flux(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        values = self._evaluate(network, self.features(tensors))
        return self._flux(values, tensors, *self.sampled)

    def flux_at(self, network: Architecture, tensors: CaseTensors, x: Tensor, y: Tensor) -> Tensor:
        within = (x.abs() < 1) & (y.abs() < 1)
        x, y = x * within, y * within  # beyond the box, the chords have no derivative
        middle, half_length = tensors.chords(y)
        g = 1 + self._interpolate(self._values(network, tensors), x, y, middle)
        return within * g * envelope_at(x, middle, half_length) * flux_unit(tensors)[:, 0]

    def loss(self, predicted: Tensor, label: Tensor) -> Tensor:
        return relative_l2(predicted, label)

    @abstractmethod
    def _flux(self, values: Tensor, tensors: CaseTensors, columns: slice, rows: slice) -> Tensor:
        """ψ on a part of the output grid."""

    @abstractmethod
    def _interpolate(self, values: Tensor, x: Tensor, y: Tensor, middle: Tensor) -> Tensor:
        """(n, points), as are the points and the middles of their rows."""

    def _values(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        """On the network's nodes, for cases in or out of the trained range."""
        return self._evaluate(network, self.features(tensors))

    def _evaluate(self, network: Architecture, features: Tensor) -> Tensor:
        coordinates = self.coordinates.expand(features.shape[0], -1, -1, -1)
        return network(self._gain * (features - self.centre), coordinates)


def flux_unit(tensors: CaseTensors) -> Tensor:
    """(n, 1, 1): ψ [Wb/rad] where the envelope and g are both 1."""
    unit = MU0 / (2 * math.pi) * tensors.current_times_radius / (tensors.kappa + 1 / tensors.kappa)
    return unit[:, None]
