"""The encoding of a machine's magnetic measurements.

Dead channels are filled in, and the noise is filtered out of Ip and the coils' currents. A linear
fit then gives most of g, and the network gives the rest.
"""

import numpy as np
import torch
from torch import Tensor

from psiforge._src.surrogates.encodings.completion import Completion
from psiforge._src.surrogates.encodings.whole_flux import Sources, WholeFluxEncoding
from psiforge._src.surrogates.inputs.noise import deviations, with_faults, with_noise
from psiforge._src.surrogates.inputs.sensors import SensorTensors
from psiforge._src.surrogates.inputs.spec import InputSpec, SensorSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.models.architecture import Architecture

_PLASMA_PATTERNS = 20  # beside one for each circuit; fainter ones are lost in the noise
_FAINTEST = 3  # a pattern that varies by less than so many times the noise stays small
_NETWORK_SHARE = 0.3  # the size of its corrections, beside that of the values
_LEAST_CURRENT = 1e-3  # [A]: a row with no plasma must still give numbers


class SensorEncoding(WholeFluxEncoding):
    linear: Tensor  # (features, nodes): the linear fit

    def __init__(self, spec: InputSpec, architecture: type[Architecture]) -> None:
        assert isinstance(spec, SensorSpec)
        channels, self._circuits = len(spec.inputs), len(spec.machine.circuits)
        super().__init__(spec, architecture, min(self._circuits + _PLASMA_PATTERNS, channels))
        self.completion = Completion(channels, self.feature_count)
        self.register_buffer("linear", torch.zeros(self.feature_count, len(self.basis.to_core)))

    def observed(self, rows: Tensor, random: np.random.Generator) -> Tensor:
        return torch.from_numpy(with_faults(self._machine, rows.cpu().numpy(), random)).to(rows)

    def sources(self, network: Architecture, tensors: CaseTensors) -> Sources:
        assert isinstance(tensors, SensorTensors)
        Ip, currents, ratios = self._filtered(tensors.rows)
        features = self.whitening(ratios)
        values = torch.addmm(
            _NETWORK_SHARE * self._values(network, features), features, self.linear
        )
        return Sources(Ip, currents, values)

    def fit(self, tensors: CaseTensors, psi: Tensor) -> None:
        assert isinstance(tensors, SensorTensors)
        exact, true_Ip = tensors.rows.cpu().numpy(), tensors.column["Ip"]
        noise = torch.from_numpy(deviations(self._machine, exact)).to(psi) / true_Ip
        self.completion.fit(tensors.rows / true_Ip, noise.square().mean(0).sqrt())
        noisy = with_noise(self._machine, exact, np.random.default_rng(0))
        Ip, currents, ratios = self._filtered(torch.from_numpy(noisy).to(psi))
        # Times this, a ratio is in units of the noise.
        unit = 1 / (self.completion.scales[0] * noise[:, 0].square().mean().sqrt())
        units = unit * torch.eye(self.feature_count).to(psi).double()
        self.whitening.fit(ratios.double(), units, _FAINTEST, self._feature_spread)
        self._fit_linear(self.whitening(ratios), self._fit_fields(psi, Ip, currents)[0])

    def _filtered(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest Ip and currents, and the patterns' amplitudes over that Ip."""
        amplitudes = self.completion(rows)
        currents = amplitudes @ self.completion.to_channels(slice(1 + self._circuits))
        Ip = currents[:, :1] + _LEAST_CURRENT
        return Ip, currents[:, 1:], amplitudes / Ip

    def _fit_linear(self, features: Tensor, plasma: Tensor) -> None:
        """Least squares in the loss's norm. Both the features and the values have no mean."""
        root, fields = self.weights.flatten().sqrt(), self.basis.dense(*self.sampled).flatten(1)
        wanted = (plasma[:, *self.sampled].flatten(1) - fields[-1]) * root
        values = wanted.double() @ torch.linalg.pinv((fields[:-1] * root).double(), rtol=1e-3)
        self.linear.copy_(torch.linalg.pinv(features.double(), rtol=1e-3) @ values)
