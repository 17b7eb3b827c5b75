"""The five-point Shortley-Weller stencil, on a grid and on its coarser halvings.

All levels share each array, one after another. The sweeps' arrays are split by colour:
the node with index k is at [k % 2, k // 2].
"""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.cuts import Region
from psiforge._src.factory.mesh.grid import Grid, make_grid
from psiforge._src.factory.solver.scaled_problem import ScaledProblem, couplings

_COARSEST = 12  # cells; on so few, SOR alone is as quick as another level
WEST, EAST, SOUTH, NORTH = range(4)


class Stencil(NamedTuple):
    """Each equation divided by its diagonal: e = Σ neighbours · e + rhs. All are 0 outside."""

    depth: int  # levels below the finest
    neighbours: Floats  # (colour, direction, node)
    damping: Floats  # (node,): an uncut cell's diagonal over this one's


@kernel
def level_grid(finest: Grid, level: int) -> Grid:
    grid = finest
    for _ in range(level):
        grid = make_grid(grid.nx // 2, grid.ny // 2, grid.symmetric, grid.end)
    return grid


@kernel
def _halve(fine: Grid, coarse: Grid, inside: Floats, arms: Floats) -> None:
    """Read the coarse grid's distances to the curve off the fine grid's."""
    steps = (-1, 1, -fine.pitch, fine.pitch)
    for j in range(coarse.rows):
        for i in range(coarse.nx):
            node, twin = (
                coarse.origin + j * coarse.pitch + i,
                fine.origin + 2 * (j * fine.pitch + i),
            )
            inside[node] = inside[twin]
            if inside[twin] > 0:
                for side in range(4):
                    arm, between = arms[side, twin], np.uint32(twin + steps[side])
                    if arm == 1:
                        arm += inside[between] * arms[side, between]
                    arms[side, np.uint32(node)] = arm * np.float32(0.5)


@kernel
def _fill_level(
    problem: ScaledProblem,
    grid: Grid,
    inside: Floats,
    arms: Floats,
    r: Floats,
    out: Floats,
    damping: Floats,
) -> None:
    """Overwrite the arms with the neighbours' weights, then split those by colour."""
    start, stop = grid.origin, grid.origin + grid.span
    west, east = arms[WEST][start:stop], arms[EAST][start:stop]
    south, north = arms[SOUTH][start:stop], arms[NORTH][start:stop]
    inside, damping, r = inside[start:stop], damping[start:stop], r[start:stop]
    if grid.symmetric:
        for i in range(grid.pitch):
            south[i] = north[i]
    cx, cy = couplings(problem, grid)
    x2, y2, drift = (
        np.float32(2 * cx),
        np.float32(2 * cy),
        np.float32(problem.epsilon * grid.nx / 2),
    )
    zero = np.float32(0)
    for k in range(grid.span):
        w, e, s, n, pull = west[k], east[k], south[k], north[k], drift / r[k]
        # Where the cell is wide beside R, a central first difference would turn a weight negative.
        pull = min(pull, x2)
        to_west, to_east = (x2 + pull * e) / (w * (w + e)), (x2 - pull * w) / (e * (w + e))
        to_south, to_north = y2 / (s * (s + n)), y2 / (n * (s + n))
        scale = inside[k] / (to_west + to_east + to_south + to_north)
        west[k], east[k] = to_west * scale if w == 1 else zero, to_east * scale if e == 1 else zero
        south[k], north[k] = (
            to_south * scale if s == 1 else zero,
            to_north * scale if n == 1 else zero,
        )
        damping[k] = (x2 + y2) * scale
    for i in range(grid.pitch):  # below the midplane lies the mirror image of the row above it
        south[i], north[i] = zero, north[i] + south[i]
    for side in range(4):
        split(arms[side][start:stop], out[0, side][start // 2 :], out[1, side][start // 2 :])


@kernel
def split(values: Floats, red: Floats, black: Floats) -> None:
    for n in range(len(values) // 2):
        red[n], black[n] = values[np.uint64(2 * n)], values[np.uint64(2 * n + 1)]


@allocating_kernel
def make_stencil(problem: ScaledProblem, region: Region, r: Floats, multigrid: bool) -> Stencil:
    finest = grid = region.grid
    depth = 0
    while multigrid and grid.nx > _COARSEST and grid.nx % 2 == 0 and grid.rows % 2 == 0:
        depth += 1
        grid = level_grid(finest, depth)
    size = grid.end
    inside, radius, arms = (
        np.zeros(size, np.float32),
        np.empty(size, np.float32),
        np.empty((4, size), np.float32),
    )
    for k in range(size):
        radius[k] = arms[0, k] = arms[1, k] = arms[2, k] = arms[3, k] = 1
    for k in range(finest.end):
        inside[k], radius[k] = region.inside[k], r[k]
    for cut in region.cuts:
        side = (WEST if abs(cut["step"]) == 1 else SOUTH) + (cut["step"] < 0)
        arms[side, cut["node"]] = min(cut["arm"], np.float32(1))
    stencil = Stencil(depth, np.empty((2, 4, size // 2), np.float32), np.empty(size, np.float32))
    for level in range(depth + 1):
        grid = level_grid(finest, level)
        if level < depth:
            coarse = level_grid(finest, level + 1)
            _halve(grid, coarse, inside, arms)
            for j in range(coarse.rows):
                for i in range(coarse.nx):
                    radius[coarse.origin + j * coarse.pitch + i] = radius[grid.origin + 2 * i]
        _fill_level(problem, grid, inside, arms, radius, stencil.neighbours, stencil.damping)
    return stencil
