"""Red-black successive over-relaxation."""

import math

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.solver.stencil import EAST, NORTH, SOUTH, WEST


@kernel
def optimal_omega(grid: Grid) -> float:
    """Young's factor for SOR on its own, with the lowest mode of a disc that fills the box."""
    return 2 / (1 + 3.4 * math.sqrt(0.5 / grid.nx**2 + 0.5 / grid.ny**2))


@kernel
def _relax_colour(
    grid: Grid,
    weights: Floats,
    rhs: Floats,
    own: Floats,
    other: Floats,
    colour: int,
    omega: np.float32,
) -> None:
    start, half_pitch = grid.origin // 2, grid.pitch // 2
    to_west, to_east = weights[WEST][start:], weights[EAST][start:]
    to_south, to_north = weights[SOUTH][start:], weights[NORTH][start:]
    west, east = other[start + colour - 1 :], other[start + colour :]
    south, north = other[start + colour - 1 - half_pitch :], other[start + colour + half_pitch :]
    own, rhs = own[start:], rhs[start:]
    keep = np.float32(1) - omega
    for n in range(grid.span // 2):
        balanced = (
            rhs[n]
            + to_west[n] * west[n]
            + to_east[n] * east[n]
            + to_south[n] * south[n]
            + to_north[n] * north[n]
        )
        own[n] = keep * own[n] + omega * balanced


@kernel
def relax(
    grid: Grid, neighbours: Floats, rhs: Floats, e: Floats, omega: float, sweeps: int
) -> None:
    """e ← (1 - ω) e + ω (Σ neighbours · e + rhs), black nodes and then red ones."""
    for sweep in range(sweeps):
        # A first sweep with ω = 1 clears what the guess held outside and next to the curve.
        factor = np.float32(omega if sweep else 1.0)
        for colour in range(1, -1, -1):
            _relax_colour(
                grid, neighbours[colour], rhs[colour], e[colour], e[1 - colour], colour, factor
            )
