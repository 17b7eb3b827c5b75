"""The encoding of a machine's free-boundary cases.

    ψ = Σ I_c G_c + Ip g(I / Ip, profiles).

The coils' flux is linear in their currents, and Ip scales out exactly. So a network gives only g,
the flux of one ampere of plasma, which is smooth even where a coil lies within the grid.
"""

import math

import torch
from torch import Tensor

from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.solver.free.locating import locate
from psiforge._src.surrogates.encodings.basis import Basis
from psiforge._src.surrogates.encodings.encoding import Encoding
from psiforge._src.surrogates.encodings.interpolation import interpolate
from psiforge._src.surrogates.inputs.machine import MachineFeatures, MachineTensors
from psiforge._src.surrogates.inputs.spec import InputSpec, MachineSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.inputs.whitening import Whitening
from psiforge._src.surrogates.models.architecture import Architecture

_SAMPLED_NODES = (16, 25)  # at least so many each way
_VACUUM_WEIGHT = 0.15  # of a point that no plasma covers, beside 1 for one that all do
_FAINTEST = 0.1  # a combination that varies less than this share of the coils' flux stays small
_PROFILE_WEIGHT = 0.3  # of the profiles' variation, beside 1 for that of the coils' flux
_LEAST_VARIANCE = 1e-4  # of the currents or of the profiles, over their mean square
_FEATURE_SPREAD = 0.2  # before the architecture's own gain


class MachineEncoding(Encoding):
    coils: Tensor  # (circuits, *grid) [Wb/rad per ampere a turn]
    weights: Tensor  # of the sampled nodes in the loss
    coordinates: Tensor

    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        super().__init__(spec, architecture)
        assert isinstance(spec, MachineSpec)
        self._machine, self.features = spec.machine, MachineFeatures(spec)
        self.feature_count = self.features.count
        self.whitening = Whitening(self.feature_count)
        self.nodes = architecture.mapped_nodes[::-1]  # for a whole plasma, which is tall
        steps = (max(n // least, 1) for n, least in zip(spec.grid, _SAMPLED_NODES, strict=True))
        across, up = steps
        self.sampled = slice(across // 2, None, across), slice(up // 2, None, up)
        self.basis = Basis(spec.grid, self.nodes, MU0 * spec.machine.box.R / (2 * math.pi))
        self.register_buffer("coils", torch.zeros(len(spec.machine.circuits), *spec.grid))
        self.register_buffer("weights", torch.ones(*spec.grid)[self.sampled].contiguous())
        self._gain, coordinate_gain = architecture.gains
        lines = (torch.linspace(-0.5, 0.5, count) for count in self.nodes)
        self.constants(
            coordinates=coordinate_gain * torch.cartesian_prod(*lines).view(*self.nodes, 2)
        )

    @property
    def fitted(self) -> tuple[slice, slice]:
        return slice(None), slice(None)

    def fit(self, tensors: CaseTensors, psi: Tensor) -> None:
        assert isinstance(tensors, MachineTensors)
        Ip = tensors.column["Ip"]
        self.coils.copy_(torch.tensor(self._machine.flux_table((len(self.x), len(self.y)))))
        found = locate(self._machine, psi.cpu().numpy(), Ip[:, 0].double().cpu().numpy())
        covered = torch.tensor(found.inside.mean(0)).to(psi)  # the share of the plasmas
        weights = _VACUUM_WEIGHT + covered.sqrt()
        self.weights.copy_(weights[self.sampled] / weights[self.sampled].sum())
        plasma = (psi - torch.tensordot(tensors.currents, self.coils, 1)) / Ip[:, :, None]
        places = (
            _spread_over(covered.amax(1), self.nodes[0]),
            _spread_over(covered.amax(0), self.nodes[1]),
        )
        self.basis.fit(plasma, weights, places)
        self._fit_whitening(self.features(tensors).double(), covered.double())

    def _fit_whitening(self, features: Tensor, covered: Tensor) -> None:
        """A current counts by the field that it makes where plasmas lie, whatever its turns."""
        share, coils = covered.flatten() / covered.sum(), self.coils.flatten(1).double()
        varying = (coils - (coils @ share)[:, None]) * share.sqrt()  # a constant flux does nothing
        to_flux = torch.linalg.qr(varying.T).R.T
        ratios, moments = features.tensor_split([len(coils)], dim=1)
        to_flux = to_flux / _size(ratios @ to_flux)
        same = torch.eye(moments.shape[1]).to(moments) * _PROFILE_WEIGHT
        gain = self._gain * _FEATURE_SPREAD
        self.whitening.fit(
            features, torch.block_diag(to_flux, same / _size(moments)), _FAINTEST, gain
        )

    def forward(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        assert isinstance(tensors, MachineTensors)
        plasma = self.basis(self._values(network, tensors), tensors.column["Ip"])
        return torch.tensordot(tensors.currents, self.coils, 1) + plasma

    def sampled_flux(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        """For a batch on so few nodes, one dense product is quicker than the separable ones."""
        assert isinstance(tensors, MachineTensors)
        Ip, values = tensors.column["Ip"], self._values(network, tensors).flatten(1)
        fields = torch.cat([self.basis.dense(*self.sampled), self.coils[:, *self.sampled]])
        return torch.tensordot(torch.cat([Ip * values, Ip, tensors.currents], dim=1), fields, 1)

    def flux_at(self, network: Architecture, tensors: CaseTensors, x: Tensor, y: Tensor) -> Tensor:
        """It is NaN beyond the machine's grid."""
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

    def _values(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        features = self.whitening(self.features(tensors))
        return network(features, self.coordinates.expand(features.shape[0], -1, -1, -1))


def _size(values: Tensor) -> Tensor:
    """The root of the rows' total variance. Rows that are all alike must not magnify rounding."""
    return (
        values.var(0, correction=0).sum() + _LEAST_VARIANCE * values.square().mean(0).sum()
    ).sqrt()


def _spread_over(share: Tensor, count: int) -> Tensor:
    """The indices of so many grid lines, which divide the shares' sum evenly."""
    levels = (torch.arange(count).to(share) + 0.5) / count
    return torch.searchsorted(share.cumsum(0) / share.sum(), levels)
