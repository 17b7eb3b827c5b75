"""The few numbers that a machine's many sensors determine, whichever of them are dead.

In units of its noise, a row y of signals has the training cases' covariance plus the identity.
Its inverse is P = 1 - U Uᵀ, with a column of U for each pattern that stands out of the noise. The
likeliest values of dead channels minimise yᵀ P y, and y U then holds all that the row says.
"""

import torch
from torch import Tensor

from psiforge._src.surrogates.models.layers import Module

_STEPS = 12  # of conjugate gradients, which are exact for up to so many dead channels
_DAMPING = 1e-4  # keeps P positive in float32, even if no live channel sees a pattern
_TINY = 1e-12  # in squares of the noise at 1 MA
_USUAL_CURRENT = 1e6  # [A]


class Completion(Module):
    """A map from rows with dead channels to amplitudes. It is proportional to the whole row."""

    scales: Tensor  # 1 over each channel's noise
    patterns: Tensor  # U, of (channels, count)

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.register_buffer("scales", torch.full([channels], 1 / _USUAL_CURRENT))
        self.register_buffer("patterns", 0.5 * torch.eye(channels, count))

    def forward(self, rows: Tensor) -> Tensor:
        """(n, count): y U, in a time that does not depend on which channels are dead."""
        is_dead = rows.isnan()
        dead, U = is_dead.to(rows.dtype), self.patterns
        amplitudes = (torch.where(is_dead, 0, rows) * self.scales) @ U
        direction = residual = dead * (amplitudes @ U.T)
        square = _dot(residual, residual)
        for _ in range(_STEPS):
            change = direction @ U
            image = direction - dead * (change @ U.T)
            step = square / _dot(direction, image)
            amplitudes, residual = amplitudes + step * change, residual - step * image
            square, before = _dot(residual, residual), square
            direction = residual + square / before * direction
        return amplitudes

    def to_channels(self, channels: slice) -> Tensor:
        """The matrix from amplitudes to those channels' likeliest values, without their noise."""
        return self.patterns[channels].T / self.scales[channels]

    def fit(self, ratios: Tensor, noise: Tensor) -> None:
        """Learn from rows without noise and from each channel's usual noise, both over Ip."""
        rows = ratios.double() / noise
        variances, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
        count = self.patterns.shape[1]
        variances, directions = variances[-count:].abs(), directions[:, -count:]
        self.scales.copy_(1 / (_USUAL_CURRENT * noise))
        self.patterns.copy_(directions * ((1 - _DAMPING) * variances / (1 + variances)).sqrt())


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(1, keepdim=True).clamp(min=_TINY)
