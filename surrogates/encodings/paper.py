"""The paper's encoding: the parameters, R and Z go in, and ψ comes out, on the whole grid."""

import torch
from torch import Tensor

from psiforge._base.errors import InputError
from psiforge._src.surrogates.encodings.encoding import Encoding
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors, envelope
from psiforge._src.surrogates.models.architecture import Architecture


class PaperEncoding(Encoding):
    """The paper names no normalisation, and Ip in amperes needs one: each input's range is mapped
    to about [-1, 1]. ψ is not scaled. It is set to zero outside the plasma, as the labels are."""

    centre: Tensor
    half_range: Tensor

    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        super().__init__(spec, architecture)
        self._inputs, self.feature_count = spec.inputs, len(spec.inputs)
        self.nodes, self.sampled = (spec.grid[0], spec.grid[1]), (slice(None), slice(None))
        low, high = torch.tensor([spec.trained_range[name] for name in spec.inputs]).T
        self.constants(
            centre=(low + high) / 2, half_range=torch.where(high > low, (high - low) / 2, 1)
        )
        ends = spec.trained_range
        self._R_centre = sum(ends["R0"]) / 2
        self._R_reach = ends["R0"][1] + ends["a"][1] - self._R_centre
        self._Z_reach = ends["kappa"][1] * ends["a"][1]

    def forward(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        column = tensors.column
        parameters = torch.cat([column[name] for name in self._inputs], dim=1)
        R = (column["R0"] + column["a"] * self.x - self._R_centre) / self._R_reach
        Z = column["kappa"] * column["a"] * self.y / self._Z_reach
        coordinates = torch.stack(torch.broadcast_tensors(R[:, :, None], Z[:, None]), dim=3)
        psi: Tensor = network((parameters - self.centre) / self.half_range, coordinates)
        return torch.where(envelope(self.x, *tensors.chords(self.y)) > 0, psi, 0.0)

    def sampled_flux(self, network: Architecture, tensors: CaseTensors) -> Tensor:
        return self.forward(network, tensors)

    def flux_at(self, network: Architecture, tensors: CaseTensors, x: Tensor, y: Tensor) -> Tensor:
        raise InputError(
            "The paper encoding gives ψ only on a grid that moves with the boundary. "
            "For points fixed in space, use a model with the tuned encoding, or pf.load()."
        )

    def loss(self, predicted: Tensor, label: Tensor) -> Tensor:
        return (predicted - label).square().mean((1, 2))
