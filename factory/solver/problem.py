"""One dimensionless problem, as the kernels see it."""

from typing import NamedTuple

from factory.arrays import Doubles
from factory.compiled import kernel
from factory.mesh.grid import Grid


class Problem(NamedTuple):
    outline: Doubles
    symmetric: bool
    epsilon: float  # the box's half-width over its central radius
    kappa: float  # the box's height over its width


@kernel
def couplings(problem: Problem, grid: Grid) -> tuple[float, float]:
    """The factors of the second differences in x and in y."""
    return (grid.nx / 2) ** 2, (grid.ny / (2 * problem.kappa)) ** 2
