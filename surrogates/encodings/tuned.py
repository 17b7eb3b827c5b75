"""The default encoding, which leaves a network only what can't be written down.

Size and current scale out of the equation exactly, so a network sees only a dimensionless shape
and profiles. On a small mapped grid, it predicts g - 1 for the smooth factor g in

    ψ = μ0 Ip Rc · (x - x_left(y)) (x_right(y) - x) · g(x, y) / (2π (κ + 1/κ)).

g is 1 for a uniform current in a thin ellipse.
"""

import math

import torch
from torch import Tensor

from factory.equilibrium.limits import MU0
from surrogates.domain import Domain
from surrogates.encodings.decoder import Decoder
from surrogates.encodings.encoding import Encoding
from surrogates.encodings.features import ELLIPTICITY, FEATURE_COUNT, Features, ellipticity
from surrogates.metrics import relative_l2
from surrogates.models.architecture import Architecture
from surrogates.plasmas import Plasmas, envelope

_FITTED_FIELDS, _PEAKED_FIELDS = 256, 64  # that the decoder learns from
_NODES_FOR_PEAKS = 80  # fewer can't place a peak, and trying to would magnify their errors
_COLUMNS, _ROWS = 33, 20  # so few nodes of a smooth field give its error to a few per cent


class TunedEncoding(Encoding):
    centre: Tensor  # the features' mean in training
    coordinates: Tensor
    trained_ellipticity: Tensor  # the lowest and the highest
    along_ellipticity: Tensor  # a unit vector among the features

    def __init__(self, domain: Domain, architecture: type[Architecture]) -> None:
        super().__init__(domain, architecture)
        self.feature_count, self.nodes = FEATURE_COUNT, architecture.mapped_nodes
        self.sampled = _upper_half_sparsely(*domain.grid)
        self.features, self.decoder = Features(), Decoder(self.nodes)
        self.register_buffer("centre", torch.zeros(FEATURE_COUNT))
        # The inputs vary by tenths, and a first layer learns much faster from more.
        self._gain, coordinate_gain = architecture.gains
        grid = self.decoder.coordinates
        self.constants(
            coordinates=coordinate_gain * (grid - grid.mean((0, 1))),
            trained_ellipticity=ellipticity(torch.tensor(domain.trained_range["kappa"])),
            along_ellipticity=torch.eye(FEATURE_COUNT)[ELLIPTICITY],
        )

    def fit(self, plasmas: Plasmas, psi: Tensor) -> None:
        self.centre.copy_(self.features(plasmas).mean(0))
        x, y = self.x[self.sampled[0]], self.y[self.sampled[1]]
        middle, half_length = plasmas.chords(y)
        factor = envelope(x, middle, half_length)
        fields = psi / _flux_unit(plasmas)
        # Sharp peaks are rare, and a decoder that had seen few would make most of its error there.
        above_half = (fields > fields.amax((1, 2), keepdim=True) / 2).sum((1, 2))
        breadth = above_half / (factor > 0).sum((1, 2))
        peaked = _PEAKED_FIELDS if math.prod(self.nodes) >= _NODES_FOR_PEAKS else 0
        breadth[: _FITTED_FIELDS - peaked] = 0
        chosen = breadth.argsort(stable=True)[:_FITTED_FIELDS]
        self.decoder.fit(x, y, middle[chosen], factor[chosen], (fields - factor)[chosen])

    def forward(self, network: Architecture, plasmas: Plasmas) -> Tensor:
        return self._flux(self._continued(network, self.features(plasmas)), plasmas, self.x, self.y)

    def sampled_flux(self, network: Architecture, plasmas: Plasmas) -> Tensor:
        values = self._values(network, self.features(plasmas))
        return self._flux(values, plasmas, self.x[self.sampled[0]], self.y[self.sampled[1]])

    def loss(self, predicted: Tensor, label: Tensor) -> Tensor:
        return relative_l2(predicted, label)

    def _values(self, network: Architecture, features: Tensor) -> Tensor:
        coordinates = self.coordinates.expand(features.shape[0], -1, -1, -1)
        return network(self._gain * (features - self.centre), coordinates)

    def _continued(self, network: Architecture, features: Tensor) -> Tensor:
        """Past the trained elongations, where a network is erratic, its values are continued
        along a parabola through three points within them."""
        own = features[:, ELLIPTICITY, None]
        distance = own.clamp(*self.trained_ellipticity.unbind()) - own
        inward = distance * self.along_ellipticity
        points = torch.cat([features + share * inward for share in (1, 1.25, 1.5)])
        at_edge, near, far = self._values(network, points).unflatten(0, (3, -1)).unbind()
        change = 24 * (at_edge - near) - 10 * (at_edge - far)
        return at_edge + change * (distance[:, None] != 0)  # in range, it would be only rounding

    def _flux(self, values: Tensor, plasmas: Plasmas, x: Tensor, y: Tensor) -> Tensor:
        middle, half_length = plasmas.chords(y)
        g: Tensor = 1 + self.decoder(values, x, y, middle)
        return g * envelope(x, middle, half_length) * _flux_unit(plasmas)


def _flux_unit(plasmas: Plasmas) -> Tensor:
    """(n, 1, 1): ψ [Wb/rad] where the envelope and g are both 1."""
    unit = MU0 / (2 * math.pi) * plasmas.current_times_radius / (plasmas.kappa + 1 / plasmas.kappa)
    return unit[:, None]


def _upper_half_sparsely(nR: int, nZ: int) -> tuple[slice, slice]:
    across, up = max(nR // _COLUMNS, 1), max(nZ // (2 * _ROWS), 1)
    return slice((across + 1) // 2, nR - 1, across), slice(nZ // 2 + up // 2, nZ - 1, up)
