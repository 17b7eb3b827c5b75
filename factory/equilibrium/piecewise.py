"""Piecewise polynomials, which kernels and Python share. Scipy's take far longer to make."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point, inlined_kernel


class Piecewise(NamedTuple):
    """Several functions, each a polynomial of degree 2 to 4 between neighbouring knots."""

    knots: Doubles
    powers: Doubles  # (falling power of the distance from a knot, interval, function)

    def __call__(self, x: ArrayLike) -> Doubles:
        """The functions' values, along a new first axis."""
        x = np.asarray(x, np.float64)
        return values_at(*self, x.flatten()).reshape(self.powers.shape[2], *x.shape)

    def integral(self) -> "Piecewise":
        """The integrals from the first knot."""
        return Piecewise(self.knots, integrated(*self))

    def derivative(self) -> "Piecewise":
        exponents = np.arange(len(self.powers) - 1, 0, -1)
        return Piecewise(self.knots, self.powers[:-1] * exponents[:, None, None])


@inlined_kernel
def interval_of(knots: Doubles, x: float, guess: int) -> int:
    """The interval that holds x, or else the nearest. It is found soonest at or after the guess."""
    low, high = 0, len(knots) - 1
    if knots[guess] <= x < knots[min(guess + 2, high)]:
        return guess + (x >= knots[guess + 1])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if knots[middle] <= x else (low, middle)
    return low


@entry_point
def values_at(knots: Doubles, powers: Doubles, x: Doubles) -> Doubles:
    """(function, point): the values of a Piecewise."""
    values, interval = np.empty((powers.shape[2], len(x))), 0
    for n in range(len(x)):
        interval = interval_of(knots, x[n], interval)
        distance, at = x[n] - knots[interval], np.uint64(interval)
        for function in range(len(values)):
            # The powers are written out, since so short a loop is slow.
            total = powers[0, at, function] * distance + powers[1, at, function]
            total = total * distance + powers[2, at, function]
            if len(powers) > 3:
                total = total * distance + powers[3, at, function]
            if len(powers) > 4:
                total = total * distance + powers[4, at, function]
            values[function, n] = total
    return values


@entry_point
def integrated(knots: Doubles, powers: Doubles) -> Doubles:
    """The powers of a Piecewise's integrals."""
    order, intervals, functions = powers.shape
    result = np.empty((order + 1, intervals, functions))
    for function in range(functions):
        total = 0.0
        for n in range(intervals):
            result[order, n, function], gain = total, 0.0
            for k in range(order):
                result[k, n, function] = powers[k, n, function] / (order - k)
                gain = (gain + result[k, n, function]) * (knots[n + 1] - knots[n])
            total += gain
    return result
