"""The grids' interpolant at a block of points at once, in vector instructions.

The nodes round each point are first copied side by side. All rows of a block lie in one array, a
fixed distance apart, and loops run over whole rows. Only then can the compiler prove that the rows
do not overlap.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import allocating_kernel, inlined_kernel, kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.interpolation import TAPS, cell_of, tap_weight

BLOCK = 24  # points; the usual fans fill a whole number of blocks, or nearly

# After the nodes come the points, their places in their cells, the corner nodes and the results.
X, Y, _S, _T, _CORNER, _RESULTS = (BLOCK * (TAPS * TAPS + row) for row in range(6))

type Six = tuple[float, float, float, float, float, float]


@allocating_kernel
def make_block() -> Doubles:
    block = np.zeros(_RESULTS + 6 * BLOCK)
    for n in range(BLOCK):
        block[_CORNER + n] = -1
    return block


@inlined_kernel
def _row(block: Doubles, n: int, b: int, s: float) -> tuple[float, float, float]:
    """u, u_i and u_ii along one row of a point's nodes."""
    level = slope = curvature = 0.0
    for a in range(TAPS):
        (w, dw, ddw), node = tap_weight(a, s), block[np.uint64((b * TAPS + a) * BLOCK + n)]
        level, slope, curvature = level + w * node, slope + dw * node, curvature + ddw * node
    return level, slope, curvature


@inlined_kernel
def _add_row(block: Doubles, n: int, b: int, s: float, t: float, sums: Six) -> Six:
    (level, slope, curvature), (w, dw, ddw) = _row(block, n, b, s), tap_weight(b, t)
    return (
        *(sums[0] + w * level, sums[1] + w * slope, sums[2] + dw * level),
        *(sums[3] + w * curvature, sums[4] + dw * slope, sums[5] + ddw * level),
    )


@kernel
def _interpolate(grid: Grid, block: Doubles) -> None:
    across, up, symmetric = grid.nx / 2, grid.ny / 2, grid.symmetric
    for n in range(BLOCK):
        s, t = block[_S + n], block[_T + n]
        sums = _add_row(block, n, 0, s, t, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
        sums = _add_row(block, n, 2, s, t, _add_row(block, n, 1, s, t, sums))
        sums = _add_row(block, n, 4, s, t, _add_row(block, n, 3, s, t, sums))
        sums = _add_row(block, n, 5, s, t, sums)
        rise = math.copysign(up, block[Y + n] if symmetric else 1.0)
        scales = 1.0, across, rise, across * across, across * rise, up * up
        for row in range(6):
            block[_RESULTS + row * BLOCK + n] = scales[row] * sums[row]


@kernel
def fill_block(grid: Grid, u: Floats, count: int, block: Doubles) -> None:
    """Interpolate at so many of the points in the rows X and Y. A block serves only one field."""
    for n in range(count):
        column, block[_S + n] = cell_of((block[X + n] + 1) * (grid.nx / 2), grid.nx)
        height = abs(block[Y + n]) if grid.symmetric else block[Y + n] + 1
        row, block[_T + n] = cell_of(height * (grid.ny / 2), grid.rows)
        corner = grid.origin + (row - 2) * grid.pitch + column - 2
        if block[_CORNER + n] != corner:  # A ray's next point is often in the same cell.
            block[_CORNER + n] = corner
            for b in range(TAPS):
                for a in range(TAPS):
                    block[(b * TAPS + a) * BLOCK + n] = u[np.uint64(corner + b * grid.pitch + a)]
    _interpolate(grid, block)


@inlined_kernel
def result_of(block: Doubles, n: int) -> Six:
    """What `derivatives_at` gives for a point of a filled block."""
    k = _RESULTS + n
    return (
        *(block[k], block[k + BLOCK], block[k + 2 * BLOCK]),
        *(block[k + 3 * BLOCK], block[k + 4 * BLOCK], block[k + 5 * BLOCK]),
    )
