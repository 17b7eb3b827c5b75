"""The solver's interface: cases in, equilibria out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers, Records
from psiforge._base.checks import check_memory, check_whole
from psiforge._base.compiled import entry_point
from psiforge._base.errors import InputError
from psiforge._base.processes.threads import usable_cores
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.equilibrium.batch import Batch, cases_at
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.failures import OK, REPORT, STATUSES, failure_of
from psiforge._src.factory.solver.methods import solve_case
from psiforge._src.factory.solver.scaling import axes_of, solve_table
from psiforge._src.factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Settings

# With so many cases in a kernel's call, their tables stay in the cache and threads stay balanced.
_CHUNK = 32


def solve(
    case: Case,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
) -> Equilibrium:
    """Solve the Grad-Shafranov equation for one case.

    The first call on a machine compiles the solver, which takes up to a minute.

    Args:
        case: The problem to solve.
        grid: The result's points in R and Z, over the boundary's bounding box, from 9 to 2,049.
        tolerance: The largest estimated relative L2 error of ψ to accept, down to about 1e-6.
        method: "multigrid" chooses its own mesh, so that `grid` does not affect the accuracy. "sor"
            is the paper's plain SOR, on `grid` itself.

    Returns:
        The equilibrium.

    Raises:
        InputError: An argument is invalid.
        SolveError: No solution was found within the tolerance. The message gives the cause.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2
        ... )
        >>> eq = pf.solve(case, grid=(65, 65), tolerance=1e-4)
        >>> eq.psi.shape, eq.error_estimate <= 1e-4
        ((65, 65), True)
    """
    if not isinstance(case, Case):
        raise InputError(
            f"solve takes a Case, not a {type(case).__name__}. See Case.parametric and solve_many."
        )
    settings = Settings(grid, tolerance, method)
    psi, reports = np.empty((1, *settings.grid), np.float32), np.zeros(1, REPORT)
    flux_map, profile_scale, settled_case = solve_case(case, settings, psi, reports)
    if reports[0]["status"] != OK:
        raise failure_of(reports[0], tolerance)
    estimate = float(reports[0]["error_estimate"])
    return Equilibrium(case, psi[0], estimate, "solver", profile_scale, flux_map, settled_case)


def solve_many(
    cases: Any,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
    threads: int | None = None,
) -> "SolvedBatch":
    """Solve many cases, on every core of this machine.

    Args:
        cases: A list of Case; or an (n, 9) array of R0, a, kappa, delta, Ip, n_p, m_p, n_f and m_f,
            in the units of `Case.parametric`; or columns with those names, in a dict, a DataFrame
            or an Arrow table. In a dict, one number stands for a whole column.
        grid: The points of each result in R and Z, as in `solve`.
        tolerance: The largest estimated relative L2 error of ψ to accept.
        method: "multigrid" or "sor", as in `solve`.
        threads: How many threads to use. By default there is one for each usable core.

    Returns:
        A Batch in the cases' order. A case that fails has a status, and NaN for its numbers.

    Raises:
        InputError: A case or an argument is invalid, or the results would not fit in memory.

    Example:
        >>> import psiforge as pf
        >>> shape = {"R0": 1.25, "a": 0.4, "kappa": [1.2, 1.5, 1.8], "delta": 0.3}
        >>> batch = pf.solve_many(shape | {"Ip": 1.5e6, "n_p": 2, "m_p": 2, "n_f": 2, "m_f": 2})
        >>> batch.psi.shape, batch.status.tolist()
        ((3, 101, 161), ['ok', 'ok', 'ok'])
    """
    cases, settings = as_cases(cases), Settings(grid, tolerance, method)
    threads = usable_cores() if threads is None else threads
    check_whole("threads", threads, 1, 4096)
    check_memory(len(cases), settings.grid)
    psi = _empty_fields(len(cases), *settings.grid)
    reports = np.zeros(len(cases), REPORT)
    size = _CHUNK if isinstance(cases, CaseTable) else 1

    def solve_chunk(start: int) -> None:
        chunk = slice(start, start + size)
        if isinstance(cases, CaseTable):
            solve_table(cases[chunk], settings, psi[chunk], reports[chunk])
        else:
            solve_case(cases[start], settings, psi[chunk], reports[chunk])

    starts = range(0, len(cases), size)
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if min(threads, len(starts)) > 1 else map)(solve_chunk, starts))
    failed = reports["status"] != OK
    psi[failed] = np.nan
    estimates = np.where(failed, np.nan, reports["error_estimate"])
    status, source = STATUSES[reports["status"]], np.full(len(cases), "solver")
    return SolvedBatch(cases, psi, status, estimates, source, settings, reports)


@dataclass(frozen=True, eq=False, repr=False)
class SolvedBatch(Batch):
    """The solver's results for many cases."""

    cases: Sequence[Case]
    psi: Floats
    status: np.ndarray
    error_estimate: Doubles
    source: np.ndarray
    settings: Settings
    reports: Records  # see failures.REPORT

    def _equilibrium_at(self, index: int) -> Equilibrium:
        if not self.ok[index]:
            raise failure_of(self.reports[index], self.settings.tolerance, f"Case {index}: ")
        # Solving again is cheaper than keeping every case's interpolant.
        return solve(self.cases[index], **vars(self.settings))

    def _select(self, rows: Integers) -> "SolvedBatch":
        """The rows stand alone, so a slice that is sent to a worker leaves the others behind."""
        return SolvedBatch(
            cases_at(self.cases, rows),
            self.psi[rows],
            self.status[rows],
            self.error_estimate[rows],
            self.source[rows],
            self.settings,
            self.reports[rows],
        )

    @cached_property
    def axes(self) -> Doubles:
        return np.where(self.ok, axes_of(self.cases, self.reports), np.nan)


def compile_kernels() -> None:
    """Compile the solver for this machine, or load its machine code from the disk cache."""
    solve_many(EXAMPLE)


@entry_point
def _empty_fields(count: int, nR: int, nZ: int) -> Floats:
    """Allocate flux maps without numpy's huge pages, which are slow on a virtual machine."""
    return np.empty((count, nR, nZ), np.float32)
