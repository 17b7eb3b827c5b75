"""The Newton step: the second-order equation's Jacobian, solved exactly.

It couples each surface to its two neighbours, so block elimination from the axis outwards solves
it. The step need not be precise, so it is worked out in float32.

Where q is held, the current within a face follows from the face's shape. That adds a matrix of rank
one to each block, which `coupling` gives.
"""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel, inlined_kernel, kernel
from psiforge._src.factory.mesh.sums import weighted_sum
from psiforge._src.factory.solver.aligned.coupling import GAUGE, LOAD, fill_coupling
from psiforge._src.factory.solver.aligned.equation import (
    Radius,
    Strengths,
    Terms,
    fill_residual,
    fill_terms,
)
from psiforge._src.factory.solver.aligned.mesh import SECOND_ORDER, Mesh, row_of, wrap
from psiforge._src.factory.solver.anderson import dot

_NUDGE = 1e-9
_PENALTY = 10.0  # times the diagonal
_BLOCK = 4  # pivots at a time; the rays come in multiples of it
_INNER, _OWN, _OUTER = range(3)


class Jacobian(NamedTuple):
    bands: Floats  # (surface, neighbouring surface, neighbouring ray, ray)
    inverses: Floats  # (surface, ray, ray): each block's, once the inner ones are eliminated
    coupling: Floats  # (LOAD or GAUGE, surface, ray), for as many surfaces as hold q
    corner: Floats  # (_BLOCK, _BLOCK)
    pivots: Floats  # (_BLOCK, ray)
    line: Floats  # a value for each ray, and one more at each end


type Factors = tuple[Floats, Floats, Floats]  # a Jacobian without its scratch

_NONE = np.empty((0, 0, 0), np.float32)
NO_FACTORS: Factors = _NONE.reshape(0, 0, 0, 0), _NONE, _NONE


@allocating_kernel
def jacobian_of(mesh: Mesh, factors: Factors) -> Jacobian:
    """A Jacobian that shares those factors, and has scratch of its own."""
    (bands, inverses, coupling), count = factors, mesh.ray_count
    corner, pivots = np.empty((_BLOCK, _BLOCK), np.float32), np.empty((_BLOCK, count), np.float32)
    return Jacobian(bands, inverses, coupling, corner, pivots, np.empty(count + 2, np.float32))


@allocating_kernel
def make_jacobian(mesh: Mesh, held: int) -> Jacobian:
    """An empty Jacobian, for so many surfaces that hold q."""
    count = mesh.ray_count
    bands = np.zeros((mesh.surfaces, 3, 3, count), np.float32)
    inverses = np.empty((mesh.surfaces, count, count), np.float32)
    return jacobian_of(mesh, (bands, inverses, np.zeros((2, held, count), np.float32)))


@kernel
def _nudge(mesh: Mesh, terms: Terms, row: int, column: int, amount: float) -> None:
    for i in range(row, mesh.surfaces, 3):
        distances = row_of(terms.distance, i)
        for n in range(column, len(distances), _BLOCK):
            distances[n] += amount
    wrap(terms.distance, 0, mesh.surfaces)


@allocating_kernel
def _differentiate(
    mesh: Mesh, radius: Radius, strengths: Strengths, terms: Terms, first: int, bands: Floats
) -> None:
    """Nodes that share no equation are nudged together, so twelve residuals give every entry."""
    base = terms.residual
    for colour in range(-1, 3 * _BLOCK):
        row, column = divmod(colour, _BLOCK)
        if colour >= 0:
            _nudge(mesh, terms, row, column, _NUDGE)
        fill_terms(mesh, radius, SECOND_ORDER, terms)
        fill_residual(mesh, radius, SECOND_ORDER, strengths, terms)
        if colour < 0:
            base = terms.residual.copy()
            continue
        _nudge(mesh, terms, row, column, -_NUDGE)
        for i in range(first, mesh.surfaces):
            after, before = row_of(terms.residual, i), row_of(base, i)
            for side in range(3):
                band = bands[i, (row - i + 1) % 3, side]
                for n in range((column + 1 - side) % _BLOCK, len(band), _BLOCK):
                    band[np.uint64(n)] = (after[np.uint64(n)] - before[np.uint64(n)]) / _NUDGE


@inlined_kernel
def _subtract_pivots(pivots: Floats, first: int, one: Floats, other: Floats) -> None:
    """Two rows at once share the loads of the pivots."""
    p0, p1, p2, p3, k = pivots[0], pivots[1], pivots[2], pivots[3], np.uint32(first)
    a, b, c, d = one[k], one[k + 1], one[k + 2], one[k + 3]
    e, f, g, h = other[k], other[k + 1], other[k + 2], other[k + 3]
    for n in range(len(one)):
        w, x, y, z, above, below = p0[n], p1[n], p2[n], p3[n], one[n], other[n]
        one[n] = above - a * w - b * x - c * y - d * z
        other[n] = below - e * w - f * x - g * y - h * z


@inlined_kernel
def _reduce_pivots(rows: Floats, first: int, corner: Floats, pivots: Floats) -> None:
    """Multiply four rows by the inverse of their diagonal block, and copy them to `pivots`."""
    zero, one = np.float32(0), np.float32(1)
    for i in range(_BLOCK):
        for j in range(_BLOCK):
            at = np.uint32(first + j)
            corner[i, j], rows[i, at] = rows[i, at], one if i == j else zero
    for k in range(_BLOCK):
        inverse, corner[k, k] = one / corner[k, k], one
        for j in range(_BLOCK):
            corner[k, j] *= inverse
        for i in range(_BLOCK):
            if i != k:
                factor, corner[i, k] = corner[i, k], zero
                for j in range(_BLOCK):
                    corner[i, j] -= factor * corner[k, j]
    r0, r1, r2, r3 = rows[0], rows[1], rows[2], rows[3]
    for k in range(_BLOCK):
        a, b, c, d, pivot = corner[k, 0], corner[k, 1], corner[k, 2], corner[k, 3], pivots[k]
        for n in range(len(pivot)):
            pivot[n] = a * r0[n] + b * r1[n] + c * r2[n] + d * r3[n]
    for k in range(_BLOCK):
        for n in range(len(r0)):
            rows[k, n] = pivots[k, n]
        pivots[k, first + k] += one  # which clears the columns that the factors come from


@kernel
def _invert(matrix: Floats, corner: Floats, pivots: Floats) -> None:
    """Gauss-Jordan elimination in place. Four pivots at once save three quarters of the stores."""
    size = len(matrix)
    for first in range(0, size, _BLOCK):
        _reduce_pivots(matrix[first : first + _BLOCK], first, corner, pivots)
        for other in range(0, size, 2):
            if not first <= other < first + _BLOCK:
                _subtract_pivots(pivots, first, matrix[other], matrix[other + 1])


@kernel
def _subtract_product(band: Floats, line: Floats, out: Floats) -> None:
    """out -= band · line, for a periodic tridiagonal band. `line` has a spare value at each end."""
    line[0], line[-1] = line[-2], line[1]
    before, own, after = band[0], band[1], band[2]
    middle, ahead = line[1:], line[2:]
    for n in range(len(out)):
        out[n] -= before[n] * line[n] + own[n] * middle[n] + after[n] * ahead[n]


@inlined_kernel
def _add_multiple(factor: float, values: Floats, out: Floats) -> None:
    for n in range(len(values)):
        out[n] += np.float32(factor) * values[n]


@kernel
def _subtract_neighbour(jacobian: Jacobian, i: int, side: int, line: Floats, out: Floats) -> None:
    """out -= (surface i's block for the inner or the outer surface) · line"""
    _subtract_product(jacobian.bands[i, side], line, out)
    if i < jacobian.coupling.shape[1]:
        gauge = jacobian.coupling[GAUGE, i if side == _OUTER else i - 1]
        _add_multiple(-dot(gauge, line[1:]), jacobian.coupling[LOAD, i], out)


@kernel
def _eliminate(jacobian: Jacobian, i: int) -> None:
    """Subtract the inner surfaces' part from block i. Blocks are stored column by column."""
    earlier, outer = jacobian.inverses[i - 1], jacobian.bands[i - 1, _OUTER]
    size, line, response = len(earlier), jacobian.line[1:], jacobian.pivots[1]
    coupled = i <= jacobian.coupling.shape[1]
    if coupled:
        for n in range(size):
            response[n] = 0
        _add_product(earlier, jacobian.coupling[LOAD, i - 1], response)
    for column in range(size):
        before, after = column - 1 if column else size - 1, column + 1 if column + 1 < size else 0
        a, b, c = outer[2, before], outer[1, column], outer[0, after]
        left, middle, right = earlier[before], earlier[column], earlier[after]
        for n in range(size):
            line[n] = a * left[n] + b * middle[n] + c * right[n]
        if coupled:
            _add_multiple(jacobian.coupling[GAUGE, i - 1, column], response, line)
        _subtract_neighbour(jacobian, i, _INNER, jacobian.line, jacobian.inverses[i, column])


@allocating_kernel
def factorise(
    mesh: Mesh,
    radius: Radius,
    strengths: Strengths,
    terms: Terms,
    held: float,
    first: int,
    jacobian: Jacobian,
) -> None:
    """Renew the surfaces from `first` outwards. All terms but the distances are overwritten."""
    _differentiate(mesh, radius, strengths, terms, first, jacobian.bands)
    fill_coupling(mesh, radius, strengths, terms, held, first, jacobian.coupling)
    size, stiff = mesh.ray_count, jacobian.pivots[0]
    for i in range(first, mesh.surfaces):
        block, own, g = jacobian.inverses[i], jacobian.bands[i, _OWN], row_of(terms.g, i + 1)
        # A surface's mean size is held, by a penalty. Ampère's law then takes up a residual like g.
        strength = _PENALTY * weighted_sum(mesh.widths, own[1]) / weighted_sum(mesh.widths, g)
        for n in range(size):
            stiff[n] = strength * g[n]
        for column in range(size):
            weight, values = np.float32(mesh.widths[column] / (2 * np.pi)), block[column]
            for n in range(size):
                values[n] = weight * stiff[n]
            before, after = (
                column - 1 if column else size - 1,
                column + 1 if column + 1 < size else 0,
            )
            values[before] += own[2, before]
            values[column] += own[1, column]
            values[after] += own[0, after]
            if i < jacobian.coupling.shape[1]:
                gauges = jacobian.coupling[GAUGE]
                both = gauges[i, column] + (gauges[i - 1, column] if i else 0)
                _add_multiple(-both, jacobian.coupling[LOAD, i], values)
        if i:
            _eliminate(jacobian, i)
        _invert(block, jacobian.corner, jacobian.pivots)


@kernel
def _add_product(columns: Floats, vector: Floats, out: Floats) -> None:
    for k in range(0, len(out), _BLOCK):
        a, b, c, d = vector[k], vector[k + 1], vector[k + 2], vector[k + 3]
        c0, c1, c2, c3 = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        for n in range(len(out)):
            out[n] += a * c0[n] + b * c1[n] + c * c2[n] + d * c3[n]


@kernel
def solve_step(jacobian: Jacobian, terms: Terms, step: Floats) -> None:
    """The displacement, as (surface, ray with a spare at each end), that clears the residual."""
    vector = jacobian.pivots[0]
    for i in range(len(step)):
        residual, own = row_of(terms.residual, i), step[i, 1:-1]
        for n in range(len(vector)):
            vector[n], own[n] = -residual[n], 0
        if i:
            _subtract_neighbour(jacobian, i, _INNER, step[i - 1], vector)
        _add_product(jacobian.inverses[i], vector, own)
    for i in range(len(step) - 2, -1, -1):
        for n in range(len(vector)):
            vector[n] = 0
        _subtract_neighbour(jacobian, i, _OUTER, step[i + 1], vector)
        _add_product(jacobian.inverses[i], vector, step[i, 1:-1])
