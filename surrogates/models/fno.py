"""The Fourier neural operator."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.layers import Module, Pointwise, at_every_node

_LAYERS = 4
_MOST_MODES = 6  # wave numbers 0 to 5 along each axis


class FourierConvolution(Module):
    """F⁻¹[R · F[v]], over the wave numbers 0 ≤ k < modes and |l| < modes.

    With so few, the transforms are quicker as real matrix products than as an FFT, and they export.
    """

    along_columns: Tensor  # (k and part, column), where a part is real or imaginary
    along_rows: Tensor  # (l and part, part and row)
    back_to_columns: Tensor

    def __init__(self, inputs: int, outputs: int, nodes: tuple[int, int], modes: int) -> None:
        super().__init__()
        columns, rows = nodes
        self.modes = modes
        across = 2 * math.pi / columns * torch.outer(torch.arange(modes), torch.arange(columns))
        up = 2 * math.pi / rows * torch.outer(torch.arange(1 - modes, modes), torch.arange(rows))
        waves = torch.stack([across.cos(), -across.sin()], dim=1)
        turns = [torch.cat([up.cos(), up.sin()], dim=1), torch.cat([-up.sin(), up.cos()], dim=1)]
        # Each k > 0 also stands for -k, whose coefficients are its conjugates.
        count = torch.where(torch.arange(modes) > 0, 2, 1)[:, None, None]
        self.constants(
            along_columns=waves.flatten(0, 1),
            along_rows=torch.stack(turns, dim=1).flatten(0, 1),
            back_to_columns=(waves * count / (columns * rows)).flatten(0, 1).T,
        )
        # For each (k, l), the real part of R beside its imaginary part.
        shape = (modes * (2 * modes - 1), inputs, 2 * outputs)
        self.weights = nn.Parameter(torch.randn(shape) / (2 * math.sqrt(inputs)))

    def forward(self, v: Tensor) -> Tensor:
        """(columns, rows, n, inputs) to (columns, rows, n, outputs)."""
        columns, rows, n, inputs = v.shape
        half_way = (self.along_columns @ v.flatten(1)).view(self.modes, 2 * rows, -1)
        spectrum = self._each_k(self.along_rows, half_way).view(len(self.weights), -1, inputs)
        of_real, of_imaginary = (spectrum @ self.weights).unflatten(1, (2, -1)).unbind(1)
        (rr, ri), (ir, ii) = of_real.chunk(2, dim=2), of_imaginary.chunk(2, dim=2)
        mixed = torch.stack([rr - ii, ri + ir], dim=1).view(self.modes, len(self.along_rows), -1)
        half_way = self._each_k(self.along_rows.T, mixed).view(2 * self.modes, -1)
        return (self.back_to_columns @ half_way).view(columns, rows, n, -1)

    def _each_k(self, matrix: Tensor, values: Tensor) -> Tensor:
        return torch.bmm(matrix.expand(self.modes, -1, -1), values)


class FNO(Architecture):
    """Four layers of v ← σ(F⁻¹[R · F[v]] + W v), between a pointwise lift and projection."""

    gains = (4, 5)

    def __init__(self, features: int, nodes: tuple[int, int], width: int) -> None:
        super().__init__(features, nodes, width)
        modes = min(max(min(nodes) // 3, 1), _MOST_MODES)
        # The layers widen one at a time, or the count would grow in steps too large for a budget.
        channels = [(width + layer) // _LAYERS + 1 for layer in range(_LAYERS + 1)]
        self.lift = Pointwise(features + 2, channels[0])
        self.spectral = nn.ModuleList(
            FourierConvolution(*pair, nodes, modes) for pair in pairwise(channels)
        )
        self.local = nn.ModuleList(Pointwise(*pair) for pair in pairwise(channels))
        hidden = 2 * channels[-1]
        self.project = nn.Sequential(
            Pointwise(channels[-1], hidden), nn.SiLU(), nn.Linear(hidden, 1)
        )

    def forward(self, features: Tensor, coordinates: Tensor) -> Tensor:
        # With the cases on an inner axis, each transform is one large product.
        v = self.lift(at_every_node(features, coordinates).movedim(0, 2).contiguous())
        for spectral, local in zip(self.spectral, self.local, strict=True):
            v = functional.silu(spectral(v) + local(v))
        return self.project(v).squeeze(3).movedim(2, 0)
