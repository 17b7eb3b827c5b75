"""A small network that predicts the coefficients of a smooth basis."""

import math

import torch
from torch import Tensor, nn

from surrogates.models.architecture import Architecture

_WIDTH, _DEPTH = 96, 4
_X_MODES = _Y_MODES = 14
_PERIOD = 2.6  # longer than the box, which is 2 wide, so that g need not be periodic on it
_GAIN = 8.0  # the features vary by tenths, and the first layer learns faster from more


class Spectral(Architecture):
    """g = 1 + Σ [a_kl cos(k ω x′) + b_kl sin(k ω x′)] cos(l ω y), with x′ = x - middle(y).

    The basis follows the plasma's midline, so it suits shapes beyond the trained ones. It is even
    in y, for up-down symmetric plasmas. An MLP gives a and b.
    """

    x_frequencies: Tensor
    y_frequencies: Tensor
    prior: Tensor

    def __init__(self, bounds: Tensor) -> None:
        super().__init__(bounds)
        layers: list[nn.Module] = []
        for inputs in [bounds.shape[1]] + [_WIDTH] * (_DEPTH - 1):
            layers += [nn.Linear(inputs, _WIDTH), nn.GELU()]
        self.hidden = nn.Sequential(*layers)
        self.coefficients = nn.Linear(_WIDTH, 2 * _X_MODES * _Y_MODES)
        nn.init.zeros_(self.coefficients.weight)
        nn.init.zeros_(self.coefficients.bias)
        k, m = torch.arange(float(_X_MODES)), torch.arange(float(_Y_MODES))
        constants = {
            "x_frequencies": 2 * math.pi / _PERIOD * k,
            "y_frequencies": 2 * math.pi / _PERIOD * m,
            # Coefficients of a smooth function fall quickly; this brings them all to one size.
            "prior": (1 + torch.hypot(k.repeat(2)[:, None], m)) ** -1.5,
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def _embed(self, features: Tensor) -> Tensor:
        """The last hidden layer. Past the trained bounds, where an MLP is erratic, it is
        continued along a parabola through three points within them."""
        if self.training:
            return self.hidden(_GAIN * features)
        edge = torch.minimum(torch.maximum(features, self.bounds[0]), self.bounds[1])
        step = (edge - features) / 4
        points = torch.stack([edge, edge + step, edge + 2 * step])
        at_edge, near, far = self.hidden(_GAIN * points).unbind()
        return at_edge + 24 * (at_edge - near) - 10 * (at_edge - far)

    def forward(self, features: Tensor, x: Tensor, y: Tensor, middle: Tensor) -> Tensor:
        coefficients = (
            self.coefficients(self._embed(features)).unflatten(1, self.prior.shape) * self.prior
        )
        a, b = (coefficients @ torch.cos(self.y_frequencies[:, None] * y)).chunk(2, dim=1)
        # Shifting each row turns its coefficients, after which one matrix serves every row.
        shift = self.x_frequencies[:, None] * middle[:, None]
        cos, sin = torch.cos(shift), torch.sin(shift)
        phase = x[:, None] * self.x_frequencies
        waves = torch.cat([torch.cos(phase), torch.sin(phase)], dim=1)
        g: Tensor = waves @ torch.cat([a * cos - b * sin, a * sin + b * cos], dim=1)
        return 1 + g
