"""Interpolation from a network's few nodes to any grid.

The interpolant is a Fourier series in x′ = x - middle(y) and y, so it follows the plasma's midline.
Its coefficients are linear in the nodes' values, by kriging: they are the likeliest ones, given how
the training fields vary. That needs a third of the nodes that polynomials would.
"""

import hashlib
import math

import torch
from torch import Tensor

from psiforge._src.surrogates.models.layers import Module

_X_MODES = _Y_MODES = 20
_PERIOD = 2.5  # longer than the box, which is 2 wide, so that a field need not be periodic on it
_FIT_NOISE = 1e-5  # of the fields that are fitted
_UNSEEN = 1e-3  # the size allowed for smooth variation that the training fields don't show
_NODE_NOISE = 1e-4  # of a network's values; with less, interpolation would magnify their errors
_MOST_CACHED = 2048  # fields' coefficients, of 6 kB each

# The coefficients by each field's hash. A study's trials fit the same ones, which takes seconds.
_cached_series: dict[bytes, Tensor] = {}


def mapped_grid(nodes: tuple[int, int]) -> Tensor:
    """(*nodes, 2): x′ and y of a grid bent to fill the upper half of the plasma."""
    u = (2 * torch.arange(nodes[0])[:, None] + 1) / nodes[0] - 1
    v = (torch.arange(nodes[1]) + 0.5) / nodes[1]
    return torch.stack([u * torch.sqrt(1 - v * v / 2), v * torch.sqrt(1 - u * u / 2)], dim=2)


def _hash(*tensors: Tensor) -> bytes:
    """A hash of the tensors' values, and of what decides how sums of them round."""
    rounding = f"{tensors[0].device} {torch.get_num_threads()}".encode()
    values = b"".join(tensor.cpu().numpy().tobytes() for tensor in tensors)
    return hashlib.sha256(rounding + values).digest()


class Decoder(Module):
    """Σ [a_kl cos(k ω x′) + b_kl sin(k ω x′)] cos(l ω y): even in y, for symmetric plasmas."""

    coordinates: Tensor
    x_frequencies: Tensor
    y_frequencies: Tensor
    prior: Tensor  # the size of each coefficient in a typical smooth function
    # The map from values to coefficients: fitted once, and not trained. As a single matrix its
    # sums would cancel, and round ten times worse in float32.
    rotation: Tensor  # (nodes, nodes)
    weights: Tensor  # (nodes, coefficients)

    def __init__(self, nodes: tuple[int, int]) -> None:
        super().__init__()
        k, m = torch.arange(float(_X_MODES)), torch.arange(float(_Y_MODES))
        self.constants(
            coordinates=mapped_grid(nodes),
            x_frequencies=2 * math.pi / _PERIOD * k,
            y_frequencies=2 * math.pi / _PERIOD * m,
            prior=(1 + torch.hypot(k.repeat(2)[:, None], m).flatten()) ** -2.5,
        )
        self._krige(self.prior.double().square().diag())

    def forward(self, values: Tensor, x: Tensor, y: Tensor, middle: Tensor) -> Tensor:
        """(n, len(x), len(y)) from values on the nodes. `middle` is (n, len(y))."""
        a, b = (self._coefficients(values) @ self._y_waves(y).T).chunk(2, dim=1)
        # Shifting each row turns its coefficients, after which one matrix serves every row.
        shift = self.x_frequencies[:, None] * middle[:, None]
        cos, sin = torch.cos(shift), torch.sin(shift)
        return self._x_waves(x) @ torch.cat([a * cos - b * sin, a * sin + b * cos], dim=1)

    def at_points(self, values: Tensor, shifted_x: Tensor, y: Tensor) -> Tensor:
        """(n, points), as are x′ and y."""
        return ((self._x_waves(shifted_x) @ self._coefficients(values)) * self._y_waves(y)).sum(2)

    def _coefficients(self, values: Tensor) -> Tensor:
        flat = values.flatten(1) @ self.rotation @ self.weights
        return flat.unflatten(1, (2 * _X_MODES, _Y_MODES))

    def fit(self, x: Tensor, y: Tensor, middle: Tensor, factor: Tensor, product: Tensor) -> None:
        """Learn how fields vary, from some that are known as `product` = `factor` · field."""
        x, y = x.double(), y.double()
        cases = zip(middle.double(), factor.double(), product.double(), strict=True)
        # Small results kept among large temporaries would fragment a gigabyte of the heap.
        series = x.new_empty(len(middle), len(self.prior))
        work = x.new_empty(3, len(self.prior), len(self.prior))  # fresh pages would double the time
        if len(_cached_series) > _MOST_CACHED:
            _cached_series.clear()
        for row, case in zip(series, cases, strict=True):
            known = _cached_series.get(key := _hash(x, y, *case))
            row.copy_(self._series(x, y, *case, work) if known is None else known)
            _cached_series[key] = row
        unseen = (_UNSEEN * self.prior.double()).square().diag()
        self._krige(series.T @ series / len(series) + unseen)

    def _series(
        self, x: Tensor, y: Tensor, middle: Tensor, factor: Tensor, product: Tensor, work: Tensor
    ) -> Tensor:
        """One field's coefficients by least squares, summed row by row since that is separable."""
        across = self._x_waves(x - middle[:, None]) * factor.T[:, :, None]
        up = self._y_waves(y)
        in_x, in_y = (across.mT @ across).flatten(1), (up[:, :, None] * up[:, None]).flatten(1)
        pairs, normal, root = work
        k, m = 2 * _X_MODES, _Y_MODES
        torch.mm(in_x.T, in_y, out=pairs.view(k * k, m * m))
        normal.view(k, m, k, m).copy_(pairs.view(k, k, m, m).transpose(1, 2))
        normal.diagonal().add_((_FIT_NOISE / self.prior.double()).square())
        right = torch.einsum("jik,ij,jl->kl", across, product, up).reshape(-1, 1)
        return torch.cholesky_solve(right, torch.linalg.cholesky(normal, out=root.T))[:, 0]

    def _krige(self, covariance: Tensor) -> None:
        x, y = self.coordinates.double().flatten(0, 1).T
        basis = (self._x_waves(x)[:, :, None] * self._y_waves(y)[:, None]).flatten(1)
        among_nodes = basis @ covariance @ basis.T
        among_nodes.diagonal().add_(_NODE_NOISE**2)
        weights = torch.cholesky_solve(basis @ covariance, torch.linalg.cholesky(among_nodes))
        rotation = torch.linalg.svd(weights, full_matrices=False).U
        self.register_buffer("rotation", rotation.float().contiguous())
        self.register_buffer("weights", (rotation.T @ weights).float().contiguous())

    def _x_waves(self, x: Tensor) -> Tensor:
        phase = x[..., None] * self.x_frequencies
        return torch.cat([torch.cos(phase), torch.sin(phase)], dim=-1)

    def _y_waves(self, y: Tensor) -> Tensor:
        return torch.cos(y[..., None] * self.y_frequencies)
