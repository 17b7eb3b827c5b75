"""The solver's interface: cases in, equilibria out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from psiforge._base.arrays import Doubles, Integers
from psiforge._base.checks import check_whole
from psiforge._base.errors import InputError
from psiforge._base.processes.threads import usable_cores
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.equilibrium.batch import cases_at
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import AnyCase, FreeBoundaryCase, machine_of
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.equilibrium.table_scalars import table_scalars
from psiforge._src.factory.solver.failures import OK, REPORT, failure_of
from psiforge._src.factory.solver.methods import solve_case
from psiforge._src.factory.solver.results import SolvedBatch, empty_fields, in_chunks
from psiforge._src.factory.solver.scaling import axes_of, solve_table, solved_fluxes
from psiforge._src.factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Settings
from psiforge._src.factory.solver.targets.search import meet_targets

if TYPE_CHECKING:
    from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium

type Points = tuple[int, int] | None

# With so many cases in a kernel's call, their tables stay in the cache and threads stay balanced.
_CHUNK = 32


@overload
def solve(
    case: FreeBoundaryCase,
    grid: Points = ...,
    tolerance: float = ...,
    method: str = ...,
    *,
    start: Equilibrium | None = ...,
) -> "FreeBoundaryEquilibrium": ...
@overload
def solve(
    case: AnyCase,
    grid: Points = ...,
    tolerance: float = ...,
    method: str = ...,
    *,
    start: Equilibrium | None = ...,
    targets: Mapping[str, float] | None = ...,
) -> Equilibrium: ...
def solve(
    case: AnyCase,
    grid: tuple[int, int] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
    *,
    start: Equilibrium | None = None,
    targets: Mapping[str, float] | None = None,
) -> Equilibrium:
    """Solve the Grad-Shafranov equation for one case.

    The first call on a machine compiles the solver, which takes up to a minute.

    The same coil currents can hold several plasmas. Unless `start` is given, the result is the one
    that is reached from a broad current a little inside the middle of the vessel.

    Args:
        case: The problem to solve: a Case or a FreeBoundaryCase.
        grid: The result's points in R and Z, from 9 to 2,049. By default they are (101, 161), over
            the boundary's bounding box, or for a free boundary (65, 129), over the machine's.
        tolerance: The largest estimated relative L2 error of ψ to accept, down to about 1e-6. For
            a free boundary it bounds the largest error in the plasma, over the flux between the
            axis and the edge, down to 2e-5.
        method: "multigrid" chooses its own mesh, so that `grid` does not affect the accuracy. "sor"
            is the paper's plain SOR, on `grid` itself. A free boundary has only the default.
        start: An equilibrium to start from, such as that of the time before. With a fixed boundary
            it only saves time, and only if it was solved from profiles or from tables too.
        targets: For a fixed boundary, values by name that the result is to have, within 1e-3. One
            of beta_N, beta_p, beta_t and stored_energy [J] scales the pressure. q95 scales Ip.
            q_axis, and li3 or li1, make the current more or less peaked at the same Ip.

    Returns:
        The equilibrium. With `targets`, its `case` has the changed pressure and current.

    Raises:
        InputError: An argument is invalid.
        SolveError: No solution was found within the tolerance, and the message gives the cause. Or
            a target is out of reach, and the message says how near the search came.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2
        ... )
        >>> eq = pf.solve(case, grid=(65, 65), tolerance=1e-4)
        >>> eq.psi.shape, eq.error_estimate <= 1e-4
        ((65, 65), True)
    """
    if isinstance(case, FreeBoundaryCase):
        from psiforge._src.factory.solver.free import solve as free  # slow to import

        if targets:
            raise InputError(
                "targets need a fixed boundary. Meet them with eq.fixed_case, and then find the "
                "coils' currents with solve_inverse."
            )
        first = free.start_from(start, case.machine)
        return free.solve_free(
            case, free.free_settings(case.machine, grid, tolerance, method), first
        )
    if not isinstance(start, Equilibrium | None):
        raise InputError(f"start must be an Equilibrium, not a {type(start).__name__}.")
    if not isinstance(case, Case):
        raise InputError(
            f"solve takes a Case, not a {type(case).__name__}. See Case.parametric and solve_many."
        )
    settings = Settings(DEFAULT_GRID if grid is None else grid, tolerance, method)
    if targets:
        return meet_targets(case, targets, partial(_solve_fixed, settings), start)
    return _solve_fixed(settings, case, start)


def _solve_fixed(settings: Settings, case: Case, start: Equilibrium | None) -> Equilibrium:
    psi, reports = np.empty((1, *settings.grid), np.float32), np.zeros(1, REPORT)
    solution = solve_case(case, settings, psi, reports, start.known_map if start else None)
    if reports[0]["status"] != OK:
        raise failure_of(reports[0], settings.tolerance)
    estimate = float(reports[0]["error_estimate"])
    flux_map, scale, settled_case = solution
    case = solution.completed(case)
    return Equilibrium(case, psi[0], estimate, "solver", scale, flux_map, settled_case)


def solve_many(
    cases: Any,
    grid: tuple[int, int] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
    threads: int | None = None,
) -> SolvedBatch:
    """Solve many cases, on every core of this machine.

    Args:
        cases: A list of Case, or of one machine's FreeBoundaryCase; or an (n, 9) array of R0, a,
            kappa, delta, Ip, n_p, m_p, n_f and m_f, in the units of `Case.parametric`; or columns
            with those names, in a dict, a DataFrame or an Arrow table. In a dict, one number stands
            for a whole column.
        grid: The points of each result in R and Z, as in `solve`.
        tolerance: The largest estimated relative L2 error of ψ to accept.
        method: "multigrid" or "sor", as in `solve`.
        threads: How many threads to use. By default there is one for each usable core.

    Returns:
        A Batch in the cases' order. A case that fails has a status, and NaN for its numbers. For
        free boundaries it also has `psi_boundary`, `limited`, `topology`, `x_points` and `signals`.

    Raises:
        InputError: A case or an argument is invalid, or the results would not fit in memory.

    Example:
        >>> import psiforge as pf
        >>> shape = {"R0": 1.25, "a": 0.4, "kappa": [1.2, 1.5, 1.8], "delta": 0.3}
        >>> batch = pf.solve_many(shape | {"Ip": 1.5e6, "n_p": 2, "m_p": 2, "n_f": 2, "m_f": 2})
        >>> batch.psi.shape, batch.status.tolist()
        ((3, 101, 161), ['ok', 'ok', 'ok'])
    """
    cases, threads = as_cases(cases), usable_cores() if threads is None else threads
    check_whole("threads", threads, 1, 4096)
    if machine := machine_of(cases):
        from psiforge._src.factory.solver.free import solve as free  # slow to import

        settings = free.free_settings(machine, grid, tolerance, method)
        return free.solve_many_free(machine, cases, settings, threads)
    settings = Settings(DEFAULT_GRID if grid is None else grid, tolerance, method)
    psi, reports = empty_fields(len(cases), settings.grid), np.zeros(len(cases), REPORT)
    cases = cases if isinstance(cases, CaseTable) else list(cases)

    def solve_chunk(chunk: slice) -> None:
        if isinstance(cases, CaseTable):
            solve_table(cases[chunk], settings, psi[chunk], reports[chunk])
        else:
            case = cases[chunk.start]
            solution = solve_case(case, settings, psi[chunk], reports[chunk])
            cases[chunk.start] = solution.completed(case)

    in_chunks(solve_chunk, len(cases), _CHUNK if isinstance(cases, CaseTable) else 1, threads)
    return FixedBoundaryBatch.of(cases, psi, reports, settings)


@dataclass(frozen=True, eq=False, repr=False)
class FixedBoundaryBatch(SolvedBatch):
    """The solver's results for many fixed-boundary cases."""

    def _solve_again(self, case: Any) -> Equilibrium:
        return solve(case, **vars(self.settings))

    def _scalars_at_once(self, rows: Integers) -> Doubles:
        cases = cases_at(self.cases, rows)
        return table_scalars(cases, lambda table, _: solved_fluxes(table, self.settings))

    @cached_property
    def axes(self) -> Doubles:
        return np.where(self.ok, axes_of(self.cases, self.reports), np.nan)


def compile_kernels() -> None:
    """Compile the solver for this machine, or load its machine code from the disk cache."""
    solve_many(EXAMPLE)
