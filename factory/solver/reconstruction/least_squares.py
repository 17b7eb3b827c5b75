"""The linear fit within each step, by the normal equations.

The unknowns are the free circuits' currents, the flux loops' common error, the profiles'
coefficients and last the vertical shift. The rows are the channels, and then that common error.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, kernel, summing_kernel

_RIDGE = 1e-13  # of the diagonal; it covers the rounding of a matrix that is nearly singular
_POWER_STEPS = 10


class System(NamedTuple):
    """One fit. Each row is divided by its standard deviation."""

    design: Doubles  # (unknown, row)
    target: Doubles  # (row,)
    normal: Doubles  # the lower triangle of design times its transpose
    factor: Doubles  # Cholesky's, of that with the prior
    unknowns: Doubles
    residuals: Doubles
    vectors: Doubles  # room for the singular vectors that are dropped


@allocating_kernel
def make_system(fixed: Doubles, target: Doubles, varying: int) -> System:
    """A system whose first unknowns have that design, with so many more to be filled in."""
    size, rows = len(fixed) + varying, len(target)
    system = System(
        np.zeros((size, rows)),
        target,
        np.zeros((size, size)),
        np.zeros((size, size)),
        np.zeros(size),
        np.zeros(rows),
        np.zeros((varying + 1, size)),
    )
    for n in range(len(fixed)):
        for row in range(rows):
            system.design[n, row] = fixed[n, row]
    form_normal(system, 0, len(fixed))
    return system


@summing_kernel
def inner(one: Doubles, other: Doubles, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += one[k] * other[k]
    return total


@kernel
def add_scaled(factor: float, values: Doubles, count: int, out: Doubles) -> None:
    for k in range(count):
        out[k] += factor * values[k]


@kernel
def form_normal(system: System, first: int, size: int) -> None:
    """Work out the products of the unknowns from `first` onwards."""
    design = system.design
    for n in range(first, size):
        for m in range(n + 1):
            system.normal[n, m] = inner(design[n], design[m], design.shape[1])


@kernel
def solve(system: System, size: int, prior: Doubles, expected: Doubles, weight: float) -> None:
    """Fit the first `size` unknowns, with rows of a prior over the last few of the whole system."""
    factor, unknowns = system.factor, system.unknowns
    first = len(unknowns) - prior.shape[0]
    for n in range(size):
        unknowns[n] = inner(system.design[n], system.target, len(system.target))
        if n >= first:
            unknowns[n] += weight * inner(prior[n - first], expected, len(expected))
        for m in range(n + 1):
            entry = system.normal[n, m]
            if m >= first:
                entry += weight**2 * inner(prior[n - first], prior[m - first], len(expected))
            rest = entry - inner(factor[n], factor[m], m)
            least = _RIDGE * entry + 1e-200
            factor[n, m] = rest / factor[m, m] if m < n else math.sqrt(max(rest, least))
    for n in range(size, len(unknowns)):
        unknowns[n] = 0
    _substitute(factor, size, unknowns)


@kernel
def whiten(factor: Doubles, size: int, x: Doubles) -> None:
    """Divide by the lower triangular factor, in place."""
    for n in range(size):
        x[n] = (x[n] - inner(factor[n], x, n)) / factor[n, n]


@kernel
def _substitute(factor: Doubles, size: int, x: Doubles) -> None:
    whiten(factor, size, x)
    for n in range(size - 1, -1, -1):
        x[n] /= factor[n, n]
        add_scaled(-x[n], factor[n], n, x)


@kernel
def _normalise(x: Doubles, size: int) -> float:
    length = math.sqrt(inner(x, x, size))
    for n in range(size):
        x[n] /= length
    return length


@kernel
def truncate(system: System, size: int, cutoff: float) -> None:
    """Take out of the solution its parts along the singular vectors below a share of the largest.

    That is the truncated SVD's solution. There are few such vectors, so inverse iteration finds
    them much sooner than a whole decomposition would.
    """
    factor, vectors, largest = system.factor, system.vectors, 0.0
    x, y = vectors[0], vectors[1]
    for n in range(size):
        x[n] = inner(factor[n], factor[n], n + 1)
    for _ in range(_POWER_STEPS // 2):
        _normalise(x, size)
        for n in range(size):
            y[n] = 0
        for n in range(size):
            add_scaled(x[n], factor[n], n + 1, y)
        for n in range(size):
            x[n] = inner(factor[n], y, n + 1)
        largest = inner(y, y, size)
    for found in range(len(vectors)):
        vector, inverse = vectors[found], 0.0
        for n in range(size):
            vector[n] = math.sin((found + 1.3) * n)
        for _ in range(_POWER_STEPS):
            _substitute(factor, size, vector)
            for other in range(found):
                add_scaled(-inner(vectors[other], vector, size), vectors[other], size, vector)
            inverse = _normalise(vector, size)
        if not inverse * cutoff**2 * largest > 1:
            return
        add_scaled(-inner(vector, system.unknowns, size), vector, size, system.unknowns)


@kernel
def misfit(system: System, size: int) -> float:
    """Write the residuals, and return the sum of their squares."""
    residuals, rows = system.residuals, len(system.target)
    for row in range(rows):
        residuals[row] = system.target[row]
    for n in range(size):
        add_scaled(-system.unknowns[n], system.design[n], rows, residuals)
    return inner(residuals, residuals, rows)


@allocating_kernel
def freedoms(system: System, size: int) -> Doubles:
    """The variance that each row's residual should have: 1 less the row's leverage on the fit."""
    rows, factor = len(system.target), system.factor
    whitened, left = np.zeros((size, rows)), np.ones(rows)
    for n in range(size):
        line = whitened[n]
        add_scaled(1 / factor[n, n], system.design[n], rows, line)
        for m in range(n):
            add_scaled(-factor[n, m] / factor[n, n], whitened[m], rows, line)
        for row in range(rows):
            left[row] -= line[row] ** 2
    return left
