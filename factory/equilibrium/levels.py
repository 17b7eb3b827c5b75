"""The flux surfaces on which quantities are worked out, and the splines that join them.

Surfaces lie at ψ̂ = sin²(π t / 2) for even t. A function of ψ̂ is then smooth in t at the axis, and a
separatrix gets many of them. Where pedestals lie there are twice as many, for the shear.
"""

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.cubics import hermite_powers, spline_slopes
from psiforge._src.factory.equilibrium.piecewise import Piecewise, integrated

T = np.r_[0:48, 48:60:0.5, 60:65] / 64  # doubled from ψ̂ = 0.85 to 0.99
LEVELS = np.sin(np.pi / 2 * T) ** 2
OUTERMOST = len(T) - 3  # ψ̂ = 0.9976: the last that has averages of its own, inside a separatrix

# Integrals take these steps of t, so that they resolve a pedestal.
FINE = np.linspace(0, 1, 1025)
FINE_LEVELS = np.sin(np.pi / 2 * FINE) ** 2


def place_of(psi_norm: ArrayLike) -> Doubles:
    """The surfaces' coordinate t at values of ψ̂."""
    return np.arcsin(np.sqrt(psi_norm)) * (2 / np.pi)


def level_rate(t: ArrayLike) -> Doubles:
    """dψ̂/dt."""
    return np.pi / 2 * np.sin(np.multiply(np.pi, t))


_LEVEL_RATES = level_rate(T)
# Towards a separatrix, averages go as ln(1 - ψ̂). They are then smooth in artanh √ψ̂, and not in t.
_STRETCHED = np.arctanh(np.sqrt(LEVELS[: OUTERMOST + 1]))
_STRETCH = np.pi / 2 * np.cosh(_STRETCHED)  # its derivative by t


@entry_point
def spline_powers(rows: Doubles, held: bool) -> Doubles:
    """The powers of the cubic splines in t through rows of one value on each surface.

    Those that are `held` end at OUTERMOST, and are constant from there on.
    """
    values, slopes = np.empty((len(T), len(rows))), np.zeros((len(T), len(rows)))
    knots = _STRETCHED if held else T
    steps, chords = np.empty(len(knots) - 1), np.empty(len(knots) - 1, np.complex128)
    for row in range(len(rows)):
        for k in range(len(T)):
            values[k, row] = rows[row, min(k, len(steps))]
        for k in range(len(steps)):
            steps[k] = knots[k + 1] - knots[k]
            chords[k] = (rows[row, k + 1] - rows[row, k]) / steps[k]
        for k, slope in enumerate(spline_slopes(steps, chords)):
            slopes[k, row] = slope.real * _STRETCH[k] if held else slope.real
    powers = hermite_powers(T.copy(), values, slopes)
    if held:
        for row in range(len(rows)):
            for power in range(3):
                powers[power, OUTERMOST, row] = 0
    return powers


@entry_point
def cumulative_powers(values: Doubles) -> Doubles:
    """The powers of ∫ values dψ̂ from the axis, as a function of t."""
    integrand = np.empty((1, len(T)))
    for k in range(len(T)):
        integrand[0, k] = values[k] * _LEVEL_RATES[k]
    return integrated(T.copy(), spline_powers(integrand, False))


def spline(*rows: Doubles, held: bool = False) -> Piecewise:
    """The cubic splines in t, each through one value on every surface."""
    return Piecewise(T, spline_powers(np.array(rows), held))


def cumulative(values: Doubles) -> Piecewise:
    """∫ values dψ̂ from the axis, as a function of t."""
    return Piecewise(T, cumulative_powers(values))
