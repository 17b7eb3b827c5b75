"""Fields on a grid as smooth functions of the place, in torch."""

import numpy as np
import torch
from numpy.polynomial import polynomial
from torch import Tensor

_STENCIL = 6  # points each way; with four, second derivatives would jump from cell to cell
# Column k holds the coefficients of the polynomial that is 1 at the stencil's point k.
_LAGRANGE = np.linalg.inv(polynomial.polyvander(np.arange(_STENCIL) - 2.5, _STENCIL - 1))


def interpolate(fields: Tensor, x: Tensor, y: Tensor, orders: tuple[int, int] = (0, 0)) -> Tensor:
    """Fields (n, columns, rows) that span -1 to 1 each way, at the points x and y, (n, points).

    With `orders`, it is differentiated so often by x and by y.
    """
    x, y = (each.expand(len(fields), -1) for each in torch.broadcast_tensors(x, y))
    columns, across = _stencil(x, fields.shape[1], orders[0])
    rows, up = _stencil(y, fields.shape[2], orders[1])
    cases = torch.arange(len(fields), device=fields.device)[:, None, None, None]
    values = fields[cases, columns[..., :, None], rows[..., None, :]]
    return torch.einsum("npij,npi,npj->np", values, across, up)


def _stencil(places: Tensor, count: int, order: int) -> tuple[Tensor, Tensor]:
    """The indices of the grid lines round each place, and their weights."""
    scale = (count - 1) / 2
    position = (places + 1) * scale
    first = (position.detach().nan_to_num().floor() - 2).clamp(0, count - _STENCIL)
    offset, weights = (position - first - 2.5)[..., None], position.new_zeros(())
    for coefficients in places.new_tensor(polynomial.polyder(_LAGRANGE, order, scale)).flip(0):
        weights = weights * offset + coefficients
    return first.long()[..., None] + torch.arange(_STENCIL, device=places.device), weights
