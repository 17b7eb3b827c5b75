"""A quadrature rule on the unit disc, with derivatives and the Laplacian's lowest modes on it.

Its points lie on rows at the heights y, and at the same shares s of each row's half-length. So
any plasma that a row crosses twice is an image of the disc.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from psiforge._base.arrays import Doubles

_STEP = 1e-5  # of the modes' central differences


class Resolution(NamedTuple):
    points: int  # along each row, and as many rows; an even number
    # Gauss's points crowd at the ends. These shares of a cubic map move some towards the core.
    crowding_across: float
    crowding_up: float
    wave_number: float  # the highest of the modes


class Disc(NamedTuple):
    s: Doubles
    y: Doubles  # only the upper half, for fields that are even in y
    weights: Doubles  # (y, s): of ∫ ds dy
    along_s: Doubles  # matrices that differentiate a field which is 0 on the boundary
    along_y: Doubles
    middle_slope: Doubles  # and those that differentiate the rows' middles and half-lengths
    half_slope: Doubles
    modes: Doubles  # (3, y, s, mode): each mode's derivatives by s and by y, and its values
    # The modes are combined so that ∫ φ_x φ′_x is diag(x_share), and ∫ φ_y φ′_y is 1 minus that.
    x_share: Doubles
    to_norm: Doubles  # from a field's coefficients to a vector as long as its L2 norm


@cache
def disc(resolution: Resolution, symmetric: bool) -> Disc:
    """The rule for whole fields, or for those that are even in y."""
    count = resolution.points
    gauss, s_weights = legendre.leggauss(count)
    angles = (np.arange(count) + 0.5) * np.pi / count
    s, s_stretch = _crowded(gauss, resolution.crowding_across)
    y, y_stretch = _crowded(np.cos(angles), resolution.crowding_up)
    radius, y_weights = np.sqrt(1 - y * y), np.pi / count * np.sin(angles) * y_stretch
    along_s = _pinned_derivative(gauss) / s_stretch[:, None]
    along_y = _pinned_derivative(np.cos(angles)) / y_stretch[:, None]
    middle_slope = _derivative(np.cos(angles)) / y_stretch[:, None]
    half_slope = radius[:, None] * middle_slope / radius - np.diag(y / radius**2)
    up = [along_y, middle_slope, half_slope]
    if symmetric:
        half = count // 2
        up = [(matrix + matrix[:, ::-1])[:half, :half] for matrix in up]
        y, y_weights = y[:half], 2 * y_weights[:half]
    weights = np.outer(y_weights, s_weights * s_stretch)
    modes = _modes(s, y, weights, resolution.wave_number, symmetric)
    return Disc(s, y, weights, along_s, up[0], up[1], up[2], *modes)


def _crowded(nodes: Doubles, share: float) -> tuple[Doubles, Doubles]:
    """The mapped nodes, and the map's slope at them."""
    return (1 - share) * nodes + share * nodes**3, 1 - share + 3 * share * nodes**2


def _derivative(nodes: Doubles) -> Doubles:
    """The matrix from a polynomial's values at the nodes to its slopes there."""
    slopes = chebyshev.chebval(nodes, chebyshev.chebder(np.eye(len(nodes)))).T
    return slopes @ np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))


def _pinned_derivative(nodes: Doubles) -> Doubles:
    """The same, for a polynomial that is also 0 at -1 and 1."""
    return _derivative(np.r_[nodes, -1, 1])[:-2, :-2]


def _modes(
    s: Doubles, y: Doubles, weights: Doubles, highest: float, symmetric: bool
) -> tuple[Doubles, Doubles, Doubles]:
    """The last three fields of a Disc, from the modes J_m(k ρ) cos(m θ - phase)."""
    from scipy import linalg, special  # slow to import

    order, wave_number, phase = np.transpose(
        [
            (m, k, phase)
            for m in range(int(highest))
            for k in special.jn_zeros(m, int(highest / 2))
            for phase in ((0,) if symmetric or m == 0 else (0, np.pi / 2))
            if k <= highest
        ]
    )
    radius = np.sqrt(1 - y * y)[:, None, None]
    points = radius * s[:, None] + 1j * y[:, None, None]

    def at(z: np.ndarray) -> Doubles:
        return special.jv(order, wave_number * abs(z)) * np.cos(order * np.angle(z) - phase)

    def products(modes: Doubles) -> Doubles:
        return np.einsum("js,jsk,jsl->kl", weights, radius * modes, modes)

    by_x, by_y = ((at(points + h) - at(points - h)) / (2 * _STEP) for h in (_STEP, 1j * _STEP))
    x_share, blend = linalg.eigh(products(by_x), products(by_x) + products(by_y))
    at_fixed_s = by_y - by_x * points.real * points.imag / radius**2
    modes = np.array([by_x * radius, at_fixed_s, at(points)]) @ blend
    return modes, x_share, linalg.cholesky(products(modes[2]), lower=True)
