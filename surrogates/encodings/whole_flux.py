"""What the encodings of a machine's whole flux share.

    ψ = Σ I_c G_c + Ip g.

The coils' flux is linear in their currents, and Ip scales out exactly. So a network gives only g,
the flux of one ampere of plasma, which is smooth even where a coil lies within the grid.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.solver.free.locating import locate
from psiforge._src.surrogates.encodings.basis import Basis
from psiforge._src.surrogates.encodings.encoding import Encoding
from psiforge._src.surrogates.encodings.interpolation import interpolate
from psiforge._src.surrogates.inputs.spec import InputSpec, MachineSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.inputs.whitening import Whitening
from psiforge._src.surrogates.models.architecture import Architecture

_SAMPLED_NODES = (16, 25)  # at least so many each way
_VACUUM_WEIGHT = 0.15  # of a point that no plasma covers, beside 1 for one that all do
_FEATURE_SPREAD = 0.2  # before the architecture's own gain


class Sources(NamedTuple):
    """What the flux of a batch is made of."""

    Ip: Tensor  # (n, 1) [A]
    currents: Tensor  # (n, circuits) [A a turn]
    values: Tensor  # (n, nodes): g, as the basis takes it


class WholeFluxEncoding(Encoding):
    coils: Tensor  # (circuits, *grid) [Wb/rad per ampere a turn]
    weights: Tensor  # of the sampled nodes in the loss
    coordinates: Tensor

    def __init__(self, spec: InputSpec, architecture: type[Architecture], features: int) -> None:
        super().__init__(spec, architecture)
        assert isinstance(spec, MachineSpec)
        self._machine, self.feature_count = spec.machine, features
        self.whitening = Whitening(features)
        self.nodes = architecture.mapped_nodes[::-1]  # for a whole plasma, which is tall
        steps = (max(n // least, 1) for n, least in zip(spec.grid, _SAMPLED_NODES, strict=True))
        across, up = steps
        self.sampled = slice(across // 2, None, across), slice(up // 2, None, up)
        self.basis = Basis(spec.grid, self.nodes, MU0 * spec.machine.box.R / (2 * math.pi))
        self.register_buffer("coils", torch.zeros(len(spec.machine.circuits), *spec.grid))
        self.register_buffer("weights", torch.ones(*spec.grid)[self.sampled].contiguous())
        feature_gain, coordinate_gain = architecture.gains
        self._feature_spread = feature_gain * _FEATURE_SPREAD
        lines = (torch.linspace(-0.5, 0.5, count) for count in self.nodes)
        self.constants(
            coordinates=coordinate_gain * torch.cartesian_prod(*lines).view(*self.nodes, 2)
        )

    @abstractmethod
    def sources(self, network: Architecture, tensors: CaseTensors) -> Sources:
        """The currents of the plasma and of the coils, and the network's part."""

    @property
    def fitted(self) -> tuple[slice, slice]:
        return slice(None), slice(None)

    def forward(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        Ip, currents, values = self.sources(network, tensors)
        return torch.tensordot(currents, self.coils, 1) + self.basis(values, Ip)

    def sampled_flux(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        """For a batch on so few nodes, one dense product is quicker than the separable ones."""
        Ip, currents, values = self.sources(network, tensors)
        fields = torch.cat([self.basis.dense(*self.sampled), self.coils[:, *self.sampled]])
        return torch.tensordot(torch.cat([Ip * values, Ip, currents], dim=1), fields, 1)

    def flux_at(self, network: Architecture, tensors: CaseTensors, x: Tensor, y: Tensor) -> Tensor:
        """ψ at any points, which is NaN beyond the machine's grid."""
        values = interpolate(self.forward(network, tensors), x, y)
        return torch.where((x.abs() <= 1) & (y.abs() <= 1), values, math.nan)

    def loss(self, predicted: Tensor, label: Tensor) -> Tensor:
        """The root of the error over the label's variation, both weighted towards the plasmas.

        The root keeps a few cases, near to where an equilibrium ends, from costing all the others.
        """
        weights, error = self.weights.flatten(), (predicted - label).flatten(1)
        label = label.flatten(1)
        variance = (label - (label @ weights)[:, None]).square() @ weights
        return (error.square() @ weights / variance) ** 0.25

    def _values(self, network: Architecture, features: Tensor) -> Tensor:
        coordinates = self.coordinates.expand(features.shape[0], -1, -1, -1)
        return network(features, coordinates).flatten(1)

    def _fit_fields(self, psi: Tensor, Ip: Tensor, currents: Tensor) -> tuple[Tensor, Tensor]:
        """Fit the basis and the loss. Returns each g, and the share of plasmas at each point."""
        self.coils.copy_(torch.tensor(self._machine.flux_table((len(self.x), len(self.y)))))
        found = locate(self._machine, psi.cpu().numpy(), Ip[:, 0].double().cpu().numpy())
        covered = torch.tensor(found.inside.mean(0)).to(psi)
        weights = _VACUUM_WEIGHT + covered.sqrt()
        self.weights.copy_(weights[self.sampled] / weights[self.sampled].sum())
        plasma = (psi - torch.tensordot(currents, self.coils, 1)) / Ip[:, :, None]
        places = (
            _spread_over(covered.amax(1), self.nodes[0]),
            _spread_over(covered.amax(0), self.nodes[1]),
        )
        self.basis.fit(plasma, weights, places)
        return plasma, covered


def _spread_over(share: Tensor, count: int) -> Tensor:
    """The indices of so many grid lines, which divide the shares' sum evenly."""
    levels = (torch.arange(count).to(share) + 0.5) / count
    return torch.searchsorted(share.cumsum(0) / share.sum(), levels)
