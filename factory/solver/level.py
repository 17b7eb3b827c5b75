"""The flux on one grid of the refinement ladder."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel
from psiforge._src.factory.mesh.cuts import Region, make_region
from psiforge._src.factory.mesh.grid import Grid, make_grid
from psiforge._src.factory.mesh.interpolation import resample
from psiforge._src.factory.solver.quadrature import node_weights
from psiforge._src.factory.solver.scaled_problem import ScaledProblem


class Level(NamedTuple):
    region: Region
    r: Floats
    weights: Floats  # of the quadrature
    u: Floats  # 0 outside


@allocating_kernel
def _radii(problem: ScaledProblem, grid: Grid) -> Floats:
    """r = R / Rc at each node; 1 in the margins, which can reach past R = 0."""
    r = np.empty(grid.end, np.float32)
    for k in range(grid.end):
        r[k] = 1
    slope, inboard = np.float32(2 * problem.epsilon / grid.nx), np.float32(1 - problem.epsilon)
    for j in range(grid.rows):
        row = r[grid.origin + j * grid.pitch :]
        for i in range(grid.nx):
            row[i] = inboard + slope * np.float32(i)
    return r


@allocating_kernel
def make_level(problem: ScaledProblem, nx: int, ny: int) -> Level:
    grid = make_grid(nx, ny, problem.symmetric, 0)
    region = make_region(grid, problem.outline)
    return Level(
        region, _radii(problem, grid), node_weights(region), np.zeros(grid.end, np.float32)
    )


@allocating_kernel
def carry_over(coarse: Grid, extended: Floats, level: Level) -> None:
    """Set the level's flux by interpolation from another grid."""
    grid = level.region.grid
    values = np.empty((grid.nx + 1, grid.rows + 1), np.float32)
    resample(coarse, extended, 1.0, grid.skipped_rows, values)
    for j in range(grid.rows):
        start = grid.origin + j * grid.pitch
        row, inside = level.u[start:], level.region.inside[start:]
        for i in range(grid.nx):
            row[i] = inside[i] * values[i, j]
