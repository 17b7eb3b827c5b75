"""One dimensionless problem, as the kernels see it."""

from typing import NamedTuple

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import kernel
from psiforge._src.factory.mesh.grid import Grid


class ScaledProblem(NamedTuple):
    outline: Doubles
    symmetric: bool
    epsilon: float  # the box's half-width over its central radius
    kappa: float  # the box's height over its width


@kernel
def couplings(problem: ScaledProblem, grid: Grid) -> tuple[float, float]:
    """The factors of the second differences in x and in y."""
    return (grid.nx / 2) ** 2, (grid.ny / (2 * problem.kappa)) ** 2
