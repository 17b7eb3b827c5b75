"""The flux and the field of thin toroidal loops."""

import math

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point, inlined_kernel, kernel

_MU0 = 4e-7 * math.pi
_WIRE = 1e-6  # [m] the core of every loop, which keeps the flux finite on the loop itself
_MEAN_STEPS = 6  # enough for 9 digits on the wire, and for all of them a centimetre away


@inlined_kernel
def unit_loop(
    R: float, Z: float, loop_R: float, loop_Z: float, core: float
) -> tuple[float, float, float]:
    """ψ [Wb/rad], B_R and B_Z [T] at a point, of 1 A in a loop whose `core` [m] softens it.

    The elliptic integrals come from the arithmetic-geometric mean M of the least and the greatest
    distance to the loop. With c the half difference at each step, ψ = μ0 Σ 2ⁿ cₙ² / 8M, in which
    nothing cancels.
    """
    dZ = Z - loop_Z
    height2 = dZ * dZ + core * core + _WIRE * _WIRE
    near2, far2 = (R - loop_R) ** 2 + height2, (R + loop_R) ** 2 + height2
    upper, lower = math.sqrt(far2), math.sqrt(near2)
    series, power = 0.0, 0.5
    for _ in range(_MEAN_STEPS):
        series += power * (upper - lower) ** 2
        upper, lower, power = (upper + lower) / 2, math.sqrt(upper * lower), 2 * power
    scale = _MU0 / (2 * (upper + lower))
    mean2, inverse = (near2 + far2) / 2, 1 / (near2 * far2)
    B_R = dZ * (4 * R * loop_R**2 - mean2 * series / (2 * max(R, _WIRE))) * inverse
    B_Z = 1 + (loop_R**2 - R * R - height2) * (mean2 - series / 2) * inverse
    return scale * series / 2, scale * B_R, scale * B_Z


def loop_flux(
    R: ArrayLike, Z: ArrayLike, loop_R: ArrayLike, loop_Z: ArrayLike, currents: ArrayLike
) -> Doubles:
    """ψ [Wb/rad] at each point [m], summed over loops that carry those currents [A]."""
    return _summed(*flattened(R, Z), *flattened(loop_R, loop_Z, currents))[0]


def loop_field(
    R: ArrayLike, Z: ArrayLike, loop_R: ArrayLike, loop_Z: ArrayLike, currents: ArrayLike
) -> Doubles:
    """B_R and B_Z [T] at each point [m], summed over loops that carry those currents [A]."""
    return _summed(*flattened(R, Z), *flattened(loop_R, loop_Z, currents))[1:]


def flattened(*arrays: ArrayLike) -> list[Doubles]:
    """Broadcast arrays into new vectors, so that a kernel is compiled for one layout only."""
    return [np.array(each, np.float64, order="C").ravel() for each in np.broadcast_arrays(*arrays)]


@entry_point
def _summed(R: Doubles, Z: Doubles, loop_R: Doubles, loop_Z: Doubles, currents: Doubles) -> Doubles:
    total = np.zeros((3, len(R)))
    weights = np.ones(len(R))
    for n in range(len(currents)):
        if currents[n] != 0:
            add_loop(R, Z, weights, loop_R[n], loop_Z[n], currents[n], 0.0, total)
    return total


@kernel
def add_loop(
    R: Doubles,
    Z: Doubles,
    weights: Doubles,
    loop_R: float,
    loop_Z: float,
    current: float,
    core: float,
    total: Doubles,
) -> None:
    """Add a loop's ψ, B_R and B_Z, times each point's weight, to the three rows of `total`."""
    psi, B_R, B_Z = total[0], total[1], total[2]
    for n in range(len(R)):
        flux, radial, vertical = unit_loop(R[n], Z[n], loop_R, loop_Z, core)
        weight = current * weights[n]
        psi[n] += weight * flux
        B_R[n] += weight * radial
        B_Z[n] += weight * vertical
