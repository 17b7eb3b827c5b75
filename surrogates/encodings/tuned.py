"""The default encoding: few nodes, on a grid that follows the plasma, and made to extrapolate."""

import math

import torch
from torch import Tensor

from psiforge._src.surrogates.encodings.decoder import Decoder, mapped_grid
from psiforge._src.surrogates.encodings.scaled import ScaledEncoding, flux_unit
from psiforge._src.surrogates.inputs.features import ELLIPTICITY, Features, ellipticity
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors, envelope
from psiforge._src.surrogates.models.architecture import Architecture

_FITTED_FIELDS, _PEAKED_FIELDS = 256, 64  # that the decoder learns from
_NODES_FOR_PEAKS = 80  # fewer can't place a peak, and trying to would magnify their errors
_SAMPLED_NODES = (33, 20)  # so few nodes of a smooth field give its error to a few per cent


class TunedEncoding(ScaledEncoding):
    trained_ellipticity: Tensor  # the lowest and the highest
    along_ellipticity: Tensor  # a unit vector among the features

    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        grid = mapped_grid(architecture.mapped_nodes)
        super().__init__(spec, architecture, Features(rows=8, moments=10), grid, _SAMPLED_NODES)
        self.decoder = Decoder(self.nodes)
        self.constants(
            trained_ellipticity=ellipticity(torch.tensor(spec.trained_range["kappa"])),
            along_ellipticity=torch.eye(self.feature_count)[ELLIPTICITY],
        )

    def fit(self, tensors: CaseTensors, psi: Tensor) -> None:
        super().fit(tensors, psi)
        x, y = self.x[self.sampled[0]], self.y[self.sampled[1]]
        middle, half_length = tensors.chords(y)
        factor = envelope(x, middle, half_length)
        fields = psi / flux_unit(tensors)
        # Sharp peaks are rare, and a decoder that had seen few would make most of its error there.
        above_half = (fields > fields.amax((1, 2), keepdim=True) / 2).sum((1, 2))
        breadth = above_half / (factor > 0).sum((1, 2))
        peaked = _PEAKED_FIELDS if math.prod(self.nodes) >= _NODES_FOR_PEAKS else 0
        breadth[: _FITTED_FIELDS - peaked] = 0
        chosen = breadth.argsort(stable=True)[:_FITTED_FIELDS]
        self.decoder.fit(x, y, middle[chosen], factor[chosen], (fields - factor)[chosen])

    def _values(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        """Past the trained elongations, where a network is erratic, its values are continued
        along a parabola through three points within them."""
        features = self.features(tensors)
        own = features[:, ELLIPTICITY, None]
        distance = own.clamp(*self.trained_ellipticity.unbind()) - own
        inward = distance * self.along_ellipticity
        points = torch.cat([features + share * inward for share in (1, 1.25, 1.5)])
        at_edge, near, far = self._evaluate(network, points).unflatten(0, (3, -1)).unbind()
        change = 24 * (at_edge - near) - 10 * (at_edge - far)
        return at_edge + change * (distance[:, None] != 0)  # in range, it would be only rounding

    def _flux(self, values: Tensor, tensors: CaseTensors, columns: slice, rows: slice) -> Tensor:
        x, y = self.x[columns], self.y[rows]
        middle, half_length = tensors.chords(y)
        g: Tensor = 1 + self.decoder(values, x, y, middle)
        return g * envelope(x, middle, half_length) * flux_unit(tensors)

    def _interpolate(self, values: Tensor, x: Tensor, y: Tensor, middle: Tensor) -> Tensor:
        return self.decoder.at_points(values, x - middle, y)
