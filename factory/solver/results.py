"""What the solvers of many cases share: their threads, and the batch that they return."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers, Records
from psiforge._base.checks import check_memory
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.batch import Batch, cases_at
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.solver.failures import OK, STATUSES, failure_of
from psiforge._src.factory.solver.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class SolvedBatch(Batch):
    """A solver's results for many cases."""

    cases: Sequence[Any]
    psi: Floats
    status: np.ndarray
    error_estimate: Doubles
    source: np.ndarray
    settings: Settings
    reports: Records  # see failures.REPORT

    @classmethod
    def of(
        cls, cases: Sequence[Any], psi: Floats, reports: Records, settings: Settings, **more: Any
    ) -> Self:
        """The batch, with NaN written over the fields of the cases that failed."""
        failed = reports["status"] != OK
        psi[failed] = np.nan
        estimates = np.where(failed, np.nan, reports["error_estimate"])
        status, source = STATUSES[reports["status"]], np.full(len(cases), "solver")
        return cls(cases, psi, status, estimates, source, settings, reports, **more)

    @abstractmethod
    def _solve_again(self, case: Any) -> Equilibrium:
        """Solving again is cheaper than keeping every case's interpolant."""

    def _equilibrium_at(self, index: int) -> Equilibrium:
        if not self.ok[index]:
            raise failure_of(self.reports[index], self.settings.tolerance, f"Case {index}: ")
        return self._solve_again(self.cases[index])

    def _columns_at(self, rows: Integers) -> dict[str, Any]:
        names = "psi", "status", "error_estimate", "source", "reports"
        columns = {name: getattr(self, name)[rows] for name in names}
        return columns | {"cases": cases_at(self.cases, rows)}

    def _select(self, rows: Integers) -> Self:
        """The rows stand alone, so a slice that is sent to a worker leaves the others behind."""
        return replace(self, **self._columns_at(rows))


def in_chunks(work: Callable[[slice], None], count: int, size: int, threads: int) -> None:
    """Call a function for each run of so many rows, on that many threads."""
    chunks = [slice(start, start + size) for start in range(0, count, size)]
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if min(threads, len(chunks)) > 1 else map)(work, chunks))


def empty_fields(count: int, grid: tuple[int, int]) -> Floats:
    """Allocate flux maps, or refuse them if they would not fit in memory."""
    check_memory(count, grid)
    return _allocated(count, *grid)


@entry_point
def _allocated(count: int, nR: int, nZ: int) -> Floats:
    """This avoids numpy's huge pages, which are slow on a virtual machine."""
    return np.empty((count, nR, nZ), np.float32)
