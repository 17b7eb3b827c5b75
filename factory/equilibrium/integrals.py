"""Integrals across the flux surfaces, from their sums and the profiles.

One equilibrium calls these kernels as it needs them, and a table of cases calls them all at once.
`knots` and `integral` are the Piecewise of ∫ p′ dψ̂ and ∫ FF′ dψ̂, from the axis.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, entry_point
from psiforge._src.factory.equilibrium.levels import (
    FINE,
    FINE_LEVELS,
    LEVELS,
    OUTERMOST,
    T,
    cumulative_powers,
    place_of,
    spline_powers,
)
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.piecewise import values_at
from psiforge._src.factory.equilibrium.surface_sums import (
    AREA,
    BEYOND_HELD,
    CURRENT,
    INVERSE_R2,
    VOLUME,
    VOLUME_SLOPE,
)

SMOOTH_ANGLES, CORNERED_ANGLES = (np.arange(rays) * 2 * np.pi / rays for rays in (128, 192))

# Surfaces that miss the boundary's area or Ip by more than these shares mean nothing.
_UNFILLED, _AMPERE = 0.05, 0.3
_Q_PLACES = np.r_[FINE[::4], place_of(0.95)]  # where the least q is sought, and then q95


@entry_point
def are_nested(sums: Doubles, area: float, Ip: float) -> bool:
    """Whether the surfaces lie within one another, fill that area and carry that current."""
    for k in range(len(T)):
        if not (sums[VOLUME_SLOPE, k] > 0):
            return False
        if 0 < k < OUTERMOST and not sums[VOLUME, k] > sums[VOLUME, k - 1]:
            return False
    carried = abs(sums[CURRENT, -1] / Ip)
    return abs(sums[AREA, -1] / area - 1) < _UNFILLED and abs(math.log(carried)) < _AMPERE


@allocating_kernel
def _at_edge(powers: Doubles) -> float:
    return values_at(T.copy(), powers, np.ones(1))[0, 0]


@allocating_kernel
def _weighted(values: Doubles, knots: Doubles, integral: Doubles, of_field: bool) -> float:
    """∫ values · source dψ̂, for values on the surfaces, and p′ or else FF′."""
    weights = values_at(T.copy(), spline_powers(values.reshape(1, len(T)), False), FINE.copy())[0]
    amounts, total = values_at(knots, integral, FINE_LEVELS.copy())[int(of_field)], 0.0
    for n in range(len(FINE) - 1):
        total += (weights[n] + weights[n + 1]) * (amounts[n + 1] - amounts[n])
    return total / 2


@entry_point
def source_currents(sums: Doubles, knots: Doubles, integral: Doubles) -> tuple[float, float]:
    """The currents [A] that p′ and FF′ each carry."""
    weights = np.empty(len(T))
    for k in range(len(T)):
        weights[k] = sums[VOLUME_SLOPE, k] * sums[INVERSE_R2, k] / MU0
    of_pressure = _weighted(sums[VOLUME_SLOPE], knots, integral, False)
    of_field = _weighted(weights, knots, integral, True)
    return of_pressure / (2 * math.pi), of_field / (2 * math.pi)


@entry_point
def pressure_integral(sums: Doubles, knots: Doubles, integral: Doubles, psi_axis: float) -> float:
    """∫ (p - p_edge) dV = ∫ V p′ dψ [J]"""
    return psi_axis * _weighted(sums[VOLUME], knots, integral, False)


@entry_point
def poloidal_energy(sums: Doubles, psi_axis: float) -> float:
    """∫ B_p² / (2 μ0) dV = π ∫ I dψ [J]"""
    return math.pi * psi_axis * _at_edge(cumulative_powers(sums[CURRENT]))


@entry_point
def field_function(
    knots: Doubles, integral: Doubles, psi_axis: float, F_edge: float, psi_norm: Doubles
) -> Doubles:
    """F [T m] at values of ψ̂, which is NaN where the plasma would expel the field."""
    F, total = values_at(knots, integral, psi_norm)[1], values_at(knots, integral, np.ones(1))[1, 0]
    for n in range(len(F)):
        square = F_edge**2 + 2 * psi_axis * (total - F[n])
        F[n] = math.copysign(math.sqrt(square), F_edge) if square > 0 else math.nan
    return F


@entry_point
def safety_factor(
    sums: Doubles, knots: Doubles, integral: Doubles, psi_axis: float, F_edge: float, held: bool
) -> tuple[Doubles, Doubles, Doubles, tuple[float, float, float, float]]:
    """q = |dΦ/dψ| / 2π, where dΦ/dψ̂ = F ⟨1/R²⟩ (dV/dψ̂) / 2π.

    Returns:
        dΦ/dψ̂ on the surfaces; the powers of q and of ∫ dΦ; and q on the axis, the least q, q95
        and the whole toroidal flux.
    """
    slope, q = (
        field_function(knots, integral, psi_axis, F_edge, LEVELS.copy()),
        np.empty((1, len(T))),
    )
    for k in range(len(T)):
        slope[k] *= sums[INVERSE_R2, k] * sums[VOLUME_SLOPE, k] / (2 * math.pi)
        q[0, k] = abs(slope[k] / (2 * math.pi * psi_axis))
    q_powers, flux_powers = spline_powers(q, held), cumulative_powers(slope)
    samples = values_at(T.copy(), q_powers, _Q_PLACES.copy())[0]
    least = samples[0]
    for sample in samples:
        least = sample if not sample >= least else least  # NaN stays NaN
    flux = _at_edge(flux_powers) + F_edge * sums[BEYOND_HELD, -1]
    return slope, q_powers, flux_powers, (q[0, 0], least, samples[-1], flux)
