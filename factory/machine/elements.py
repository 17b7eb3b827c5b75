"""The flux and the field of thick conductors, by a quadrature that is finer the nearer they are."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point, kernel
from psiforge._src.factory.machine.greens import add_loop, unit_loop

# Distances from a cell's centre, in lengths of its longer side, at which a rule gives six digits.
_TWO_POINT_REACH, _THREE_POINT_REACH = 8.0, 2.0
_TWO_POINTS = (-math.sqrt(1 / 12), math.sqrt(1 / 12))  # Gauss's nodes between -1/2 and 1/2
_THREE_POINTS = (-math.sqrt(0.15), 0.0, math.sqrt(0.15))
_THREE_WEIGHTS = (5 / 18, 8 / 18, 5 / 18)
_MOST_HALVINGS = 24  # of a cell's area, next to a point inside the conductor


class Cell(NamedTuple):
    """A parallelogram, as its centre and its two sides, each written R + i Z [m]."""

    centre: complex
    across: complex
    up: complex
    halvings: int  # that cut it from its element


@entry_point
def element_response(
    R: Doubles, Z: Doubles, centres: np.ndarray, across: np.ndarray, up: np.ndarray, turns: Doubles
) -> Doubles:
    """ψ, B_R and B_Z (3, points) of parallelograms in series, for 1 A a turn, evenly spread."""
    total = np.zeros((3, len(R)))
    is_far = np.empty(len(R))
    waiting = np.empty((_MOST_HALVINGS + 1, 4), np.complex128)
    for e in range(len(turns)):
        cell = Cell(centres[e], across[e], up[e], 0)
        reach = _TWO_POINT_REACH * max(abs(cell.across), abs(cell.up))
        for n in range(len(R)):
            is_far[n] = (R[n] - cell.centre.real) ** 2 + (Z[n] - cell.centre.imag) ** 2 >= reach**2
        if reach == 0:
            add_loop(R, Z, is_far, cell.centre.real, cell.centre.imag, turns[e], 0.0, total)
            continue
        for u in _TWO_POINTS:
            for v in _TWO_POINTS:
                node = cell.centre + u * cell.across + v * cell.up
                add_loop(R, Z, is_far, node.real, node.imag, turns[e] / 4, 0.0, total)
        for n in range(len(R)):
            if not is_far[n]:
                _add_near(complex(R[n], Z[n]), cell, turns[e], waiting, total[:, n])
    return total


@kernel
def _add_near(
    point: complex, element: Cell, current: float, waiting: np.ndarray, total: Doubles
) -> None:
    """Halve an element's cells until each is far from the point, and add up what they give."""
    cell, count = element, 0
    while True:
        centre, across, up, halvings = cell
        size = max(abs(across), abs(up))
        is_near = abs(point - centre) < _THREE_POINT_REACH * size
        if is_near and halvings < _MOST_HALVINGS:
            if abs(across) > abs(up):
                across, step = across / 2, across / 4
            else:
                up, step = up / 2, up / 4
            other = waiting[count]
            other[0], other[1], other[2], other[3] = centre + step, across, up, halvings + 1
            cell, count = Cell(centre - step, across, up, halvings + 1), count + 1
            continue
        _add_cell(point, cell, current / (1 << halvings), size / 6 if is_near else 0.0, total)
        if count == 0:
            return
        count -= 1
        other = waiting[count]
        cell = Cell(other[0], other[1], other[2], int(other[3].real))


@kernel
def _add_cell(point: complex, cell: Cell, current: float, core: float, total: Doubles) -> None:
    for i in range(3):
        for j in range(3):
            node = cell.centre + _THREE_POINTS[i] * cell.across + _THREE_POINTS[j] * cell.up
            weight = current * _THREE_WEIGHTS[i] * _THREE_WEIGHTS[j]
            psi, B_R, B_Z = unit_loop(point.real, point.imag, node.real, node.imag, core)
            total[0] += weight * psi
            total[1] += weight * B_R
            total[2] += weight * B_Z
