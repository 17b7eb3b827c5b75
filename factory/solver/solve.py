"""The solver's interface: cases in, equilibria out."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._base.checks import check_memory, check_whole
from psiforge._base.compiled import entry_point
from psiforge._base.errors import InputError
from psiforge._base.processes.threads import usable_cores
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.solver.failures import OK, REPORT, STATUSES, failure_of
from psiforge._src.factory.solver.methods import solve_case
from psiforge._src.factory.solver.scaling import axes_of, solve_table
from psiforge._src.factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Settings

_CHUNK = 32  # cases a kernel call: their tables stay in the cache, and threads stay balanced


def solve(
    case: Case,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
) -> Equilibrium:
    """Solve one case, to a relative L2 error of about `tolerance` or less.

    `grid` counts the result's points in R and Z, over the boundary's bounding box.
    `method="sor"` is the paper's plain SOR on that grid. Raises SolveError on failure.
    """
    if not isinstance(case, Case):
        raise InputError(
            f"solve takes a Case, not a {type(case).__name__}. See Case.parametric and solve_many."
        )
    settings = Settings(grid, tolerance, method)
    psi, reports = np.empty((1, *settings.grid), np.float32), np.zeros(1, REPORT)
    flux_map, profile_scale, tabulated_case = solve_case(case, settings, psi, reports)
    if reports[0]["status"] != OK:
        raise failure_of(reports[0], tolerance)
    estimate = float(reports[0]["error_estimate"])
    return Equilibrium(case, psi[0], estimate, "solver", profile_scale, flux_map, tabulated_case)


def solve_many(
    cases: Any,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
    threads: int | None = None,
) -> "SolvedBatch":
    """Solve an (n, 9) array of parameters, named columns, or a list of Cases.

    A case that fails gets a status and a field of NaN. `threads` defaults to every usable core.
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
    cases: Sequence[Case]
    psi: Floats
    status: np.ndarray
    error_estimate: Doubles
    source: np.ndarray
    settings: Settings
    reports: Records  # see failures.REPORT

    def __getitem__(self, index: int) -> Equilibrium:
        if not self.ok[index]:
            raise failure_of(self.reports[index], self.settings.tolerance, f"Case {index}: ")
        # Solving again is cheaper than keeping every case's interpolant.
        return solve(self.cases[index], **vars(self.settings))

    @cached_property
    def axes(self) -> Doubles:
        return np.where(self.ok, axes_of(self.cases, self.reports), np.nan)


def compile_kernels() -> None:
    """Fill the disk cache, or load it."""
    solve_many(EXAMPLE)


@entry_point
def _empty_fields(count: int, nR: int, nZ: int) -> Floats:
    """numpy would ask for huge pages, which on a virtual machine can cost more than the solves."""
    return np.empty((count, nR, nZ), np.float32)
