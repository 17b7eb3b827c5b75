"""A whole model, from physical parameters to ψ. Every runtime is an export of this."""

import torch
from torch import Tensor, nn

from surrogates.domain import Domain
from surrogates.encoding import Encoder, FamilyPlasmas, Plasmas, envelope, feature_bounds, flux_unit
from surrogates.models import build_architecture

_SLACK = 1e-6  # float32's rounding must not put the ends of a range outside it


class Surrogate(nn.Module):
    x: Tensor
    y: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, architecture: str, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        self.encoder = Encoder()
        self.network = build_architecture(
            architecture, feature_bounds(domain.trained_range["kappa"])
        )
        x, y = (
            torch.linspace(-1, 1, points, dtype=torch.float64).float() for points in domain.grid
        )
        low, high = torch.tensor(list(domain.trained_range.values())).T
        constants = {
            "x": x,
            "y": y,
            "low": low - _SLACK * low.abs(),
            "high": high + _SLACK * high.abs(),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def plasmas(self, parameters: Tensor) -> FamilyPlasmas:
        fixed = {name: parameters.new_tensor(value) for name, value in self.domain.fixed.items()}
        return FamilyPlasmas(
            dict(zip(self.domain.inputs, parameters.split(1, dim=1), strict=True)) | fixed
        )

    def flux(self, plasmas: Plasmas, x: Tensor, y: Tensor) -> Tensor:
        """ψ [Wb/rad] at every pair of x and y in each plasma's box: (n, len(x), len(y))."""
        middle, half_length = plasmas.chords(y)
        g: Tensor = self.network(self.encoder(plasmas), x, y, middle)
        return g * envelope(x, middle, half_length) * flux_unit(plasmas)[:, None]

    def forward(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """For rows of the domain's inputs: ψ on its grid, and whether each is in range."""
        plasmas = self.plasmas(parameters)
        known = plasmas.column | {"epsilon": plasmas.epsilon}
        values = torch.cat([known[name] for name in self.domain.trained_range], dim=1)
        in_range = ((values >= self.low) & (values <= self.high)).all(dim=1)
        return self.flux(plasmas, self.x, self.y), in_range
