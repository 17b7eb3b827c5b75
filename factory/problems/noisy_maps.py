"""Measuring the noise or the rounding of an imported flux map, and taking it out."""

import numpy as np
from numpy.polynomial import chebyshev

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.boundary import Boundary
from psiforge._src.factory.equilibrium.chords import CHORD_ROWS, CHORDS, find_chords

_HARMLESS = 1e-4  # noise over the axis's flux
_HIGHEST_DEGREE, _POINTS_A_TERM = 14, 4
_GOOD_FIT = 1.3  # the residual over the noise


def noise_of(psi: Doubles, inside: Flags) -> float:
    """The standard deviation of a map's noise or rounding, or 0 if it has too few points to tell.

    Third differences both ways leave next to nothing of a smooth map, and 20 times the noise.
    """
    differences = np.diff(np.diff(np.where(inside, psi, np.nan), 3, axis=0), 3, axis=1)
    known = differences[~np.isnan(differences)]
    return float(np.sqrt(np.mean(known**2))) / 20 if len(known) else 0.0


def smoothed(boundary: Boundary, psi: Floats) -> Floats:
    """A noisy map as a polynomial times a function that is 0 on the boundary.

    The degree is the one with the least expected error, by Mallows's criterion. A map that is
    clean, or that no such fit follows to within its noise, is returned as it is.
    """
    x, y = (np.linspace(-1, 1, points) for points in psi.shape)
    envelope = _envelope(boundary, x, y)
    noise, (i, j) = noise_of(psi.astype(np.float64), envelope > 0), np.nonzero(envelope > 0)
    if noise <= _HARMLESS * abs(psi).max():
        return psi
    powers = [(m, degree - m) for degree in range(_HIGHEST_DEGREE + 1) for m in range(degree + 1)]
    m, n = np.transpose(powers[: len(i) // _POINTS_A_TERM])
    across, up = (chebyshev.chebvander(line, _HIGHEST_DEGREE) for line in (x[i], y[j]))
    terms = np.linalg.qr(envelope[i, j, None] * across[:, m] * up[:, n]).Q
    values = psi[i, j].astype(np.float64)
    weights, counts = values @ terms, np.arange(1, len(m) + 1)
    misses = values @ values - np.cumsum(weights**2)  # of the fit with each count of terms
    if misses[-1] > (_GOOD_FIT * noise) ** 2 * len(values):
        return psi
    count = counts[(misses + 2 * counts * noise**2).argmin()]
    fitted = np.zeros_like(psi)
    fitted[i, j] = terms[:, :count] @ weights[:count]
    return fitted


def _envelope(boundary: Boundary, x: Doubles, y: Doubles) -> Doubles:
    """(x - left) (right - x) on a grid over the boundary's box, which is negative outside it."""
    from scipy.interpolate import CubicSpline  # slow to import

    ends = np.empty((2, CHORDS))
    find_chords(boundary.whole_outline, ends[0], ends[1])
    left, right = CubicSpline(np.arcsin(CHORD_ROWS), ends, axis=1)(np.arcsin(y))
    return (x[:, None] - left) * (right - x[:, None])
