"""A model's results for many cases."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Integers
from psiforge._base.errors import InputError
from psiforge._src.deploy.guarded import guarded, solver_tolerance
from psiforge._src.factory.dataset.fields import axes_of_fields
from psiforge._src.factory.equilibrium.arguments import select
from psiforge._src.factory.equilibrium.batch import Batch, cases_at
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.equilibrium.table_scalars import sampled_fluxes, table_scalars
from psiforge._src.factory.problems.problem import Problem
from psiforge._src.factory.solver.scaling import solved_fluxes
from psiforge._src.factory.solver.settings import Settings
from psiforge._src.surrogates.tasks.task import Task

_CAUSES = {
    "out of range": "is outside the model's trained range",
    "inaccurate": "is one that the network does not answer within the tolerance",
}
_SMALLEST_GRID = (9, 9)  # the solver chooses its own mesh, so its axes do not depend on the grid


def refusal(which: str, status: str, problem: Problem) -> InputError:
    """The error for a case of that status, which the network does not answer."""
    remedy = "Call predict to solve it."
    if problem.solver is None:
        remedy = (
            "The model learned imported maps, so our solver does not stand in for it. For the "
            "network's answer all the same, with its estimated error, give the tolerance None. "
            "For our solver's, call solve."
        )
    return InputError(f"{which} {_CAUSES[status]}. {remedy}")


class PredictedBatch(Batch):
    """The network's fields alone.

    All but `psi` and `ok` are worked out on first use, which spares a control loop that time.
    `solutions` has the solver's answers for the cases that needed one to become a row.
    """

    def __init__(
        self,
        kind: tuple[Problem, Task],
        read_cases: Callable[[], Sequence[Case]],
        psi: Floats,
        ok: Flags,
        estimate: Callable[[], Floats | Doubles],
        in_trained_range: Callable[[], Flags | bool],
        solutions: Mapping[int, Equilibrium] = {},
    ) -> None:
        self._kind, self._solutions, self.psi, self.ok = kind, solutions, psi, ok
        self._deferred = read_cases, estimate, in_trained_range
        if np.count_nonzero(ok) < len(ok):
            psi[~ok] = np.nan

    def __getstate__(self) -> dict[str, Any]:
        known = {name: getattr(self, name) for name in ("cases", "status", "error_estimate")}
        return vars(self) | known | {"_deferred": None}  # whose functions hold the model

    @cached_property
    def cases(self) -> Sequence[Case]:  # type: ignore[override]
        return self._deferred[0]()

    @cached_property
    def error_estimate(self) -> Doubles:  # type: ignore[override]
        return np.where(self.ok, self._deferred[1](), np.nan).astype(np.float64)

    @cached_property
    def status(self) -> np.ndarray:  # type: ignore[override]
        causes = np.where(self._deferred[2](), "inaccurate", "out of range")
        return np.where(self.ok, "ok", causes)

    @cached_property
    def source(self) -> np.ndarray:  # type: ignore[override]
        return np.full(len(self), "surrogate")

    @cached_property
    def axes(self) -> Doubles:
        return np.where(self.ok, axes_of_fields(self.cases, self.psi), np.nan)

    def _equilibrium_at(self, index: int) -> Equilibrium:
        problem, task = self._kind
        if not self.ok[index]:
            raise refusal(f"Case {index}", self.status[index], problem)
        psi = self.psi[index].copy()  # since the next call may overwrite an `out` buffer
        estimate, solution = float(self.error_estimate[index]), self._solutions.get(index)
        return task.equilibrium(self.cases[index], psi, estimate, solution)

    def _scalars_at_once(self, rows: Integers) -> Doubles:
        if self.psi.shape[2] % 2 == 0:  # With no row on the midplane, a field is not halved.
            return super()._scalars_at_once(rows)
        cases = cases_at(self.cases, rows)
        return table_scalars(cases, lambda table, at: sampled_fluxes(table, self.psi[rows[at]]))


class GuardedBatch(PredictedBatch):
    """The network's fields where they are `accepted`, and the solver's for the other cases.

    `tolerance` is the guard's, if any.
    """

    def __init__(
        self,
        kind: tuple[Problem, Task],
        cases: Sequence[Case],
        psi: Floats,
        estimates: Doubles,
        accepted: Flags,
        tolerance: float | None,
        solutions: Mapping[int, Equilibrium],
    ) -> None:
        deferred = accepted.copy(), lambda: estimates, lambda: True
        super().__init__(kind, lambda: cases, psi, *deferred, solutions)
        assert kind[0].solver
        self._accepted, self._solver, self._tolerance = accepted, kind[0].solver, tolerance
        self._solved: Batch | None = None
        if not accepted.all():
            self._solved = self._solve(~accepted, psi.shape[1:])
            self.status = np.full(len(self), "ok", np.result_type(self._solved.status, "U2"))
            for name in ("psi", "status", "error_estimate", "source", "ok"):
                getattr(self, name)[~accepted] = getattr(self._solved, name)

    @cached_property
    def axes(self) -> Doubles:
        """With the guard they are the solver's, like all else that is derived from ψ."""
        if self._tolerance is None:
            axes = super().axes
        else:
            axes = np.empty((3, len(self)))
            if self._accepted.any():
                axes[:, self._accepted] = self._solve(self._accepted, _SMALLEST_GRID).axes
        if self._solved is not None:
            axes[:, ~self._accepted] = self._solved.axes
        return axes

    def _equilibrium_at(self, index: int) -> Equilibrium:
        if self._solved is not None and not self._accepted[index]:
            return self._solved[int(np.count_nonzero(~self._accepted[:index]))]
        answer = super()._equilibrium_at(index)
        if self._tolerance is None:
            return answer
        return guarded(answer, self._solver, self._tolerance, self._solutions.get(index))

    def _scalars_at_once(self, rows: Integers) -> Doubles:
        if self._tolerance is None:
            return np.where(self._accepted[rows], super()._scalars_at_once(rows), np.nan)
        settings = Settings(tolerance=solver_tolerance(self._tolerance))
        cases = cases_at(self.cases, rows)
        return table_scalars(cases, lambda table, _: solved_fluxes(table, settings))

    def _solve(self, chosen: Flags, grid: tuple[int, int]) -> Batch:
        cases = select(self.cases, chosen)
        cases = cases.for_full_solve() if isinstance(cases, CaseTable) else cases
        return self._solver.many(cases, grid, solver_tolerance(self._tolerance))
