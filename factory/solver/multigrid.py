"""A rough solve of the five-point equations: a V-cycle that smooths with SOR on its way up."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.solver.sor import optimal_omega, relax
from psiforge._src.factory.solver.stencil import Stencil, level_grid, split

# Over-relaxation keeps these sweeps smoothing when elongation makes the cells anisotropic.
_SWEEPS, _OMEGA = 4, 1.3
_COARSEST_SWEEPS_PER_CELL = 0.7  # at the optimal ω, enough to cut the error some fiftyfold


class Cycle(NamedTuple):
    """A stencil with room to work in. The caller fills `rhs` and reads `correction`."""

    stencil: Stencil
    rhs: Floats
    correction: Floats
    rhs_by_colour: Floats
    correction_by_colour: Floats


@allocating_kernel
def make_cycle(stencil: Stencil) -> Cycle:
    size = len(stencil.damping)
    by_colour = (2, size // 2)
    return Cycle(
        stencil,
        np.zeros(size, np.float32),
        np.zeros(size, np.float32),
        np.empty(by_colour, np.float32),
        np.zeros(by_colour, np.float32),
    )


@kernel
def _restrict(fine: Grid, coarse: Grid, rhs: Floats, damping: Floats) -> None:
    """Full weighting, by the regular diagonal: cut cells' huge ones make the cycle diverge."""
    for j in range(coarse.rows):
        start, target = fine.origin + 2 * j * fine.pitch - 1, coarse.origin + j * coarse.pitch
        middle, above = rhs[start:], rhs[start + fine.pitch :]
        below = rhs[start - fine.pitch :] if j else above
        out, scale = rhs[target:], damping[target:]
        left = below[0] + above[0] + middle[0] + middle[0]
        for i in range(coarse.nx):
            k, n = np.uint64(2 * i + 1), np.uint64(2 * i + 2)
            centre, right = (
                below[k] + above[k] + middle[k] + middle[k],
                below[n] + above[n] + middle[n] + middle[n],
            )
            out[i] = np.float32(0.25) * scale[i] * (left + centre + centre + right)
            left = right


@kernel
def _prolong(coarse: Grid, fine: Grid, correction: Floats, red: Floats) -> None:
    """Bilinear interpolation to the red nodes. The first half-sweep sets the black ones."""
    for j in range(coarse.rows):
        start, target = coarse.origin + j * coarse.pitch, fine.origin // 2 + j * fine.pitch
        row, above = correction[start:], correction[start + coarse.pitch :]
        on_row, between = red[target:], red[target + (fine.pitch + 1) // 2 :]
        left = row[0] + above[0]
        for i in range(coarse.nx):
            right = row[np.uint64(i + 1)] + above[np.uint64(i + 1)]
            on_row[i], between[i] = row[i], np.float32(0.25) * (left + right)
            left = right


@kernel
def run_cycle(finest: Grid, cycle: Cycle) -> None:
    """With one level, this is plain SOR."""
    stencil, e = cycle.stencil, cycle.correction_by_colour
    for level in range(stencil.depth):
        _restrict(
            level_grid(finest, level), level_grid(finest, level + 1), cycle.rhs, stencil.damping
        )
    for level in range(stencil.depth, -1, -1):
        grid = level_grid(finest, level)
        start, half = grid.origin, grid.origin // 2
        red, black = e[0][half:], e[1][half:]
        split(
            cycle.rhs[start : start + grid.span],
            cycle.rhs_by_colour[0][half:],
            cycle.rhs_by_colour[1][half:],
        )
        if level == stencil.depth:
            for n in range(grid.span // 2):
                red[n] = 0
            omega, sweeps = (
                optimal_omega(grid),
                int(_COARSEST_SWEEPS_PER_CELL * max(grid.nx, grid.ny)),
            )
        else:
            _prolong(level_grid(finest, level + 1), grid, cycle.correction, e[0])
            omega, sweeps = _OMEGA, _SWEEPS
        relax(grid, stencil.neighbours, cycle.rhs_by_colour, e, omega, sweeps)
        merged = cycle.correction[start:]
        for n in range(grid.span // 2):
            merged[np.uint64(2 * n)], merged[np.uint64(2 * n + 1)] = red[n], black[n]
