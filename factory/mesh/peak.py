"""Where a field is level between its nodes: the magnetic axis, and X-points."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import entry_point, kernel
from psiforge._src.factory.mesh.grid import Grid, active
from psiforge._src.factory.mesh.interpolation import derivatives


class Peak(NamedTuple):
    value: float
    x: float
    y: float


@kernel
def _highest_node(grid: Grid, u: Floats) -> int:
    # Positive floats sort as their bits do, and only integer maxima vectorise.
    bits = u[active(grid)].view(np.int32)
    highest = np.int64(0)
    for k in range(len(bits)):
        highest = max(highest, np.int64(bits[k]) << 32 | k)
    return int(highest & 0xFFFFFFFF)


@kernel
def peak_near(grid: Grid, u: Floats, column: int, row: int) -> tuple[float, float, float]:
    """The value, i and j of a maximum, by Newton's method within a cell of the node nearest it."""
    i, j, value = float(column), float(row), 0.0
    for _ in range(6):
        value, u_i, u_j, u_ii, u_ij, u_jj = derivatives(grid, u, i, j)
        determinant = u_ii * u_jj - u_ij * u_ij
        if not (determinant > 0 and u_ii < 0):
            break
        di = min(max(i + (u_ij * u_j - u_jj * u_i) / determinant, column - 1.0), column + 1.0) - i
        dj = min(max(j + (u_ij * u_i - u_ii * u_j) / determinant, row - 1.0), row + 1.0) - j
        i, j, value = i + di, j + dj, value + (u_i * di + u_j * dj) / 2
        if abs(di) + abs(dj) < 0.02:
            break
    return value, i, j


@kernel
def find_peak(grid: Grid, u: Floats) -> Peak:
    """The maximum beside the highest node.

    `u` must be zero outside the curve: far from it, an extension can rise above the peak.
    """
    row, column = divmod(_highest_node(grid, u), grid.pitch)
    value, i, j = peak_near(grid, u, column, row)
    y = 0.0 if grid.symmetric and abs(j) < 1e-3 else 2 * (j + grid.skipped_rows) / grid.ny - 1
    return Peak(value, 2 * i / grid.nx - 1, y)


@entry_point
def stationary_near(grid: Grid, u: Floats, i: float, j: float, reach: float) -> tuple[float, float]:
    """The i and j at which Newton's method finds u level, within the grid and `reach` cells.

    Both are NaN if it finds no such place.
    """
    start_i, start_j = i, j
    for _ in range(20):
        _, u_i, u_j, u_ii, u_ij, u_jj = derivatives(grid, u, i, j)
        determinant = u_ii * u_jj - u_ij * u_ij
        di, dj = (u_ij * u_j - u_jj * u_i) / determinant, (u_ij * u_i - u_ii * u_j) / determinant
        i, j = i + di, j + dj
        near = abs(i - start_i) <= reach and abs(j - start_j) <= reach
        if not (near and 0 <= i <= grid.nx and -grid.skipped_rows <= j <= grid.rows):
            break
        if abs(di) + abs(dj) < 1e-5:
            return i, j
    return math.nan, math.nan
