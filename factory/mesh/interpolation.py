"""The one interpolant of a field on a grid.

In each direction it is the quintic Hermite polynomial with fourth-order central slopes and
curvatures: six nodes wide, exact for quartics, and twice continuously differentiable.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import allocating_kernel, entry_point, kernel
from psiforge._src.factory.mesh.grid import MARGIN, Grid
from psiforge._src.factory.mesh.outline import COLUMNS, ON_CURVE, find_crossings

TAPS = 6
_LANES = 16
# Row m holds the weight of node m - 2 as a polynomial in the position t within the cell.
TAP_POLYNOMIALS = (
    np.array(
        [
            [0, 2, -1, -9, 13, -5],
            [0, -16, 16, 39, -64, 25],
            [24, 0, -30, -70, 126, -50],
            [0, 16, 16, 66, -124, 50],
            [0, -2, -1, -33, 61, -25],
            [0, 0, 0, 7, -12, 5],
        ]
    )
    / 24
)


@kernel
def tap_weight(tap: int, t: float) -> tuple[float, float, float]:
    """A node's weight, with its first and second derivatives."""
    c = TAP_POLYNOMIALS[tap]
    return (
        c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5])))),
        c[1] + t * (2 * c[2] + t * (3 * c[3] + t * (4 * c[4] + t * 5 * c[5]))),
        2 * c[2] + t * (6 * c[3] + t * (12 * c[4] + t * 20 * c[5])),
    )


@kernel
def cell_of(position: float, cells: int) -> tuple[int, float]:
    cell = min(max(int(position), 0), cells - 1)
    return cell, position - cell


@kernel
def derivatives(
    grid: Grid, u: Floats | Doubles, i: float, j: float
) -> tuple[float, float, float, float, float, float]:
    """u, u_i, u_j, u_ii, u_ij and u_jj at a fractional node (i, j)."""
    column, s = cell_of(i, grid.nx)
    row, t = cell_of(j, grid.rows)
    corner = grid.origin + (row - 2) * grid.pitch + column - 2
    value = u_i = u_j = u_ii = u_ij = u_jj = 0.0
    along = (
        tap_weight(0, s),
        tap_weight(1, s),
        tap_weight(2, s),
        tap_weight(3, s),
        tap_weight(4, s),
        tap_weight(5, s),
    )
    for b in range(TAPS):
        level = slope = curvature = 0.0
        for a in range(TAPS):
            w, dw, ddw = along[a]
            node = u[np.uint32(corner + b * grid.pitch + a)]
            level, slope, curvature = level + w * node, slope + dw * node, curvature + ddw * node
        w, dw, ddw = tap_weight(b, t)
        value, u_i, u_ii = value + w * level, u_i + w * slope, u_ii + w * curvature
        u_j, u_ij, u_jj = u_j + dw * level, u_ij + dw * slope, u_jj + ddw * level
    return value, u_i, u_j, u_ii, u_ij, u_jj


@kernel
def derivatives_at(
    grid: Grid, u: Floats, x: float, y: float
) -> tuple[float, float, float, float, float, float]:
    """u, u_x, u_y, u_xx, u_xy and u_yy at a point of the box."""
    across, up = grid.nx / 2, math.copysign(grid.ny / 2, y) if grid.symmetric else grid.ny / 2
    j = (y if grid.symmetric else y + 1) * up
    value, u_i, u_j, u_ii, u_ij, u_jj = derivatives(grid, u, (x + 1) * across, j)
    return value, u_i * across, u_j * up, u_ii * across**2, u_ij * across * up, u_jj * up**2


@entry_point
def sample(grid: Grid, u: Floats, x: Doubles, y: Doubles) -> Doubles:
    """(6, n): the extended field `u` and its derivatives, at points of the box."""
    values = np.empty((6, len(x)), np.float64)
    for n in range(len(x)):
        for row, value in enumerate(derivatives_at(grid, u, x[n], y[n])):
            values[row, n] = value
    return values


@kernel
def _blend(source: Floats, pitch: int, t: float, scale: float, out: Floats) -> None:
    """Interpolate between six rows of `source`."""
    r0, r1, r2 = source, source[pitch:], source[2 * pitch :]
    r3, r4, r5 = source[3 * pitch :], source[4 * pitch :], source[5 * pitch :]
    w0, w1 = np.float32(scale * tap_weight(0, t)[0]), np.float32(scale * tap_weight(1, t)[0])
    w2, w3 = np.float32(scale * tap_weight(2, t)[0]), np.float32(scale * tap_weight(3, t)[0])
    w4, w5 = np.float32(scale * tap_weight(4, t)[0]), np.float32(scale * tap_weight(5, t)[0])
    for n in range(len(out)):
        out[n] = w0 * r0[n] + w1 * r1[n] + w2 * r2[n] + w3 * r3[n] + w4 * r4[n] + w5 * r5[n]


@allocating_kernel
def resample(grid: Grid, u: Floats, scale: float, skipped_rows: int, out: Floats) -> None:
    """Fill out[i, j] with the extended field on another uniform grid, less its lowest rows."""
    columns, rows = out.shape
    ny = rows - 1 + skipped_rows
    width = grid.nx + 2 * MARGIN - 1
    line = np.empty((width + _LANES - 1) // _LANES * _LANES, np.float32)
    by_column = np.empty(width * rows, np.float32)
    for j in range((ny + 1) // 2 if grid.symmetric else skipped_rows, ny + 1):
        row, t = cell_of(j * grid.ny / ny - grid.skipped_rows, grid.rows)
        _blend(u[grid.origin + (row - 2) * grid.pitch - 2 :], grid.pitch, t, scale, line)
        above = j - skipped_rows
        below = ny - j if grid.symmetric and skipped_rows == 0 else above
        for i in range(width):
            by_column[np.uint32(i * rows + above)] = by_column[np.uint32(i * rows + below)] = line[
                i
            ]
    for i in range(columns):
        column, t = cell_of(i * grid.nx / (columns - 1), grid.nx)
        _blend(by_column[column * rows :], rows, t, 1.0, out[i])


@allocating_kernel
def clip_to_outline(outline: Doubles, symmetric: bool, sign: float, out: Floats) -> None:
    """Make out[i, j] zero outside the curve, and of the given sign inside it."""
    columns, rows = out.shape
    crossings = find_crossings(outline, symmetric, COLUMNS, columns - 1)
    direction, tiny = np.float32(sign), np.float32(1e-20)
    for i in range(columns):
        column, done = out[i], 0
        for j in range(rows):
            # Within the solver's error of the curve, the interpolant can dip through zero.
            column[j] = direction * max(direction * column[j], tiny)
        for n in range(crossings.start[i], crossings.start[i + 1] + 1, 2):
            last = n == crossings.start[i + 1]
            enters = (
                rows if last else math.ceil((crossings.position[n] + 1 + ON_CURVE) * (rows - 1) / 2)
            )
            outside = column[done:enters]
            for j in range(len(outside)):
                outside[j] = 0
            if not last:
                done = math.floor((crossings.position[n + 1] + 1 - ON_CURVE) * (rows - 1) / 2) + 1
