"""Cubic splines through pairs of profiles."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point, kernel
from psiforge._src.factory.equilibrium.piecewise import Piecewise


class Cubics(NamedTuple):
    """Two functions, each a cubic between neighbouring knots."""

    knots: Doubles
    coefficients: Doubles  # (falling power of the distance from a knot, interval, function)

    @classmethod
    def through(cls, knots: Doubles, first: Doubles, second: Doubles) -> "Cubics":
        """The not-a-knot splines through two lists of values."""
        values = first + 1j * second  # one solve then serves both
        steps = knots[1:] - knots[:-1]
        slopes = spline_slopes(steps, (values[1:] - values[:-1]) / steps)
        pairs = (each.view(np.float64).reshape(-1, 2) for each in (values, slopes))
        knots = knots.copy()  # a user's nodes are read-only
        return cls(knots, hermite_powers(knots, *pairs))

    @classmethod
    def even_through(cls, knots: Doubles, first: Doubles, second: Doubles) -> "Cubics":
        """As `through`, for functions that are even about 0. The first interval contains 0."""
        mirror = slice(None, 0 if knots[0] == 0 else None, -1)
        lists = (-knots, knots), (first, first), (second, second)
        whole = cls.through(*(np.concatenate([left[mirror], right]) for left, right in lists))
        start = (len(whole.knots) - 1) // 2
        return cls(whole.knots[start:], whole.coefficients[:, start:].copy())

    def at(self, x: Doubles) -> Doubles:
        """Both functions at a list of places, as two rows. The outermost cubics go on for ever."""
        return Piecewise(*self)(x)


@entry_point
def hermite_powers(knots: Doubles, values: Doubles, slopes: Doubles) -> Doubles:
    """The coefficients of the cubics with those values and slopes, as (knot, function)."""
    powers = np.empty((4, len(knots) - 1, values.shape[1]))
    for k in range(len(knots) - 1):
        inverse = 1 / (knots[k + 1] - knots[k])
        for n in range(values.shape[1]):
            chord = (values[k + 1, n] - values[k, n]) * inverse
            cubic = (slopes[k, n] + slopes[k + 1, n] - 2 * chord) * inverse
            powers[0, k, n] = cubic * inverse
            powers[1, k, n] = (chord - slopes[k, n]) * inverse - cubic
            powers[2, k, n], powers[3, k, n] = slopes[k, n], values[k, n]
    return powers


@entry_point
def even_cubics(table: Doubles) -> tuple[Doubles, Doubles]:
    """The fields of Cubics through two rows of values, at even steps from 0 to 1.

    A table is so fine that slopes from second-order differences will do.
    """
    last = table.shape[1] - 1
    knots, values, slopes = np.empty(last + 1), np.empty((last + 1, 2)), np.empty((last + 1, 2))
    for k in range(last + 1):
        knots[k], middle = k / last, min(max(k, 1), last - 1)
        for n in range(2):
            values[k, n], slopes[k, n] = table[n, k], table[n, last] - table[n, 0]
            if last > 1:
                before, after = table[n, middle - 1], table[n, middle + 1]
                bend = after + before - 2 * table[n, middle]
                slopes[k, n] = ((after - before) / 2 + (k - middle) * bend) * last
    return knots, hermite_powers(knots, values, slopes)


@entry_point
def spline_slopes(steps: Doubles, chords: np.ndarray) -> np.ndarray:
    """The not-a-knot spline's derivative at each knot, by Thomas's algorithm.

    Takes the length of each interval, and the complex slope of the chord across it.
    """
    last = len(steps)
    slopes, upper = np.empty(last + 1, np.complex128), np.empty(last + 1, np.float64)
    if last == 1:
        slopes[0] = slopes[1] = chords[0]
        return slopes
    upper[0], slopes[0] = _end_condition(steps[0], steps[1], chords[0], chords[1], last)
    for n in range(1, last):
        before, after = steps[n - 1], steps[n]
        inverse = 1 / (2 * (before + after) - after * upper[n - 1])
        upper[n] = before * inverse
        mean = after * chords[n - 1] + before * chords[n]
        slopes[n] = (3 * mean - after * slopes[n - 1]) * inverse
    lower, value = _end_condition(steps[-1], steps[-2], chords[-1], chords[-2], last)
    slopes[last] = (value - lower * slopes[last - 1]) * (1 / (1 - lower * upper[last - 1]))
    for n in range(last - 1, -1, -1):
        slopes[n] -= upper[n] * slopes[n + 1]
    return slopes


@kernel
def _end_condition(
    outer: float, inner: float, outer_chord: complex, inner_chord: complex, intervals: int
) -> tuple[float, complex]:
    """c and b in the not-a-knot condition, (the end's slope) + c (the next slope) = b.

    Only two intervals make a parabola.
    """
    if intervals == 2:
        return 1.0, 2 * outer_chord
    both = outer + inner
    return both / inner, (outer / both + 2) * outer_chord + outer**2 / (both * inner) * inner_chord
