"""What a user can choose about a solve."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Integers
from psiforge._base.checks import check_choice, check_grid
from psiforge._base.errors import InputError

DEFAULT_GRID = (101, 161)
DEFAULT_TOLERANCE = 1e-3
LABEL_TOLERANCE = 3e-5  # a dataset's default: labels must be finer than the surrogates they judge
PREDICT_TOLERANCE = 5e-3  # a surrogate's default
METHODS = ("multigrid", "sor")

_FINEST = 1024  # cells
# Each grid halves down to 12 cells or fewer. Close sizes make the error estimate sharp.
_LADDER = np.array(
    [(cells, cells) for cells in (24, 40, 64, 96, 160, 256, 384, 640, _FINEST, 1280)]
)


class Convergence(NamedTuple):
    """How a kind of case converges on the grids."""

    order: float  # the slowest rate at which the error is expected to fall with the cell size
    aliasing: float  # share of a correction to λ that remains as an error in the flux
    iteration: float  # the iteration's error, as a share of the grid's own
    skipped: int  # grids too coarse to tell anything


SMOOTH = Convergence(3.7, 0.2, 0.5, 0)  # the paper's family
# A pedestal shows in the current long before it does in ψ, so λ's correction counts tenfold.
CORNERED = Convergence(2.0, 2.0, 0.1, 1)  # rows of shapes, with X-points and pedestals
# At a corner that points inwards the error goes as h^(4/3), and the iteration crawls.
ANY = Convergence(1.1, 2.0, 0.03, 1)


class GridSchedule(NamedTuple):
    """Settings as the kernels take them. Convergence explains the last three."""

    ladder: Integers  # the grids' cells in x and y; the last grid only integrates the current
    multigrid: bool
    tolerance: float
    order: float
    aliasing: float
    iteration: float


@dataclass(frozen=True)
class Settings:
    grid: tuple[int, int] = DEFAULT_GRID  # points of the result, in R and Z
    tolerance: float = DEFAULT_TOLERANCE  # on the estimated relative L2 error
    method: str = "multigrid"

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", check_grid(self.grid, 9, 2049))
        check_tolerance(self.tolerance)
        check_choice("method", self.method, tuple(METHODS))

    def plan(self, convergence: Convergence) -> GridSchedule:
        """For the method on grids."""
        tolerance, (order, aliasing, iteration, skipped) = float(self.tolerance), convergence
        if self.method == "multigrid":
            return GridSchedule(_LADDER[skipped:], True, tolerance, order, aliasing, iteration)
        # Plain SOR solves on the result's own grid; the half-sized one gives its error estimate.
        half = np.maximum((np.array(self.grid) + 2) // 4 * 2, 12)
        doublings = max(1, int(np.log2(_FINEST / half.max())))
        ladder = np.array([half * 2**n for n in range(doublings + 2)])
        return GridSchedule(ladder, False, tolerance, 2.0, aliasing, SMOOTH.iteration)


def check_tolerance(tolerance: object) -> None:
    if not isinstance(tolerance, (float, Real)) or not 0 < float(tolerance) < 1:
        raise InputError(
            f"tolerance = {tolerance!r} must be a relative error between 0 and 1, such as 1e-3."
        )
