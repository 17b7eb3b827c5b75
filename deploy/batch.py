"""A model's results for many cases."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.deploy.guarded import network_equilibrium, solver_tolerance
from psiforge._src.factory.equilibrium.arguments import select
from psiforge._src.factory.equilibrium.batch import Batch, boxes_of, currents_of
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.mesh.fitting import find_peaks
from psiforge._src.factory.solver.solve import solve_many

_CAUSES = {
    "out of range": "is outside the model's trained range",
    "inaccurate": "is one that the network does not answer within the tolerance",
}
_SMALLEST_GRID = (9, 9)  # the solver chooses its own mesh, so its axes do not depend on the grid


class PredictedBatch(Batch):
    """The network alone. All but `psi` and `ok` are worked out on first use, which a control loop
    is spared."""

    def __init__(
        self,
        read_cases: Callable[[], Sequence[Case]],
        psi: Floats,
        ok: Flags,
        estimate: Callable[[], Floats | Doubles],
        in_trained_range: Callable[[], Flags | bool],
    ) -> None:
        self._read_cases, self._estimate, self.psi, self.ok = read_cases, estimate, psi, ok
        self._in_trained_range = in_trained_range
        if np.count_nonzero(ok) < len(ok):
            psi[~ok] = np.nan

    @cached_property
    def cases(self) -> Sequence[Case]:  # type: ignore[override]
        return self._read_cases()

    @cached_property
    def status(self) -> np.ndarray:  # type: ignore[override]
        causes = np.where(self._in_trained_range(), "inaccurate", "out of range")
        return np.where(self.ok, "ok", causes)

    @cached_property
    def error_estimate(self) -> Doubles:  # type: ignore[override]
        return np.where(self.ok, self._estimate(), np.nan).astype(np.float64)

    @cached_property
    def source(self) -> np.ndarray:  # type: ignore[override]
        return np.full(len(self), "surrogate")

    @cached_property
    def axes(self) -> Doubles:
        signs, (R, Z, width, height) = np.sign(currents_of(self.cases)), boxes_of(self.cases)
        value, x, y = find_peaks(np.ascontiguousarray(self.psi), signs)
        cases = self.cases
        symmetric = (
            cases.symmetric
            if isinstance(cases, CaseTable)
            else [c.boundary.symmetric for c in cases]
        )
        axes = np.array([signs * value, R + width * x, Z + height * np.where(symmetric, 0, y)])
        return np.where(self.ok, axes, np.nan)

    def _equilibrium_at(self, index: int) -> Equilibrium:
        if not self.ok[index]:
            cause = _CAUSES[self.status[index]]
            raise InputError(f"Case {index} {cause}. Call predict to solve it.")
        # A copy, since the next call may overwrite an `out` buffer.
        return self._equilibrium(index, self.psi[index].copy(), float(self.error_estimate[index]))

    def _equilibrium(self, index: int, psi: Floats, estimate: float) -> Equilibrium:
        return network_equilibrium(self.cases[index], psi, estimate, None, None)


class AnsweredBatch(PredictedBatch):
    """The network's fields where they are `accepted`, and the solver's for the other cases.

    `tolerance` is the guard's, if any. `solutions` has those of the cases from profiles.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        psi: Floats,
        estimates: Doubles,
        accepted: Flags,
        tolerance: float | None,
        solutions: Mapping[int, Equilibrium],
    ) -> None:
        super().__init__(lambda: cases, psi, accepted.copy(), lambda: estimates, lambda: True)
        self._accepted, self._tolerance, self._solutions = accepted, tolerance, solutions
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
        if self._solved is None or self._accepted[index]:
            return super()._equilibrium_at(index)
        return self._solved[int(np.count_nonzero(~self._accepted[:index]))]

    def _equilibrium(self, index: int, psi: Floats, estimate: float) -> Equilibrium:
        solution = self._solutions.get(index)
        return network_equilibrium(self.cases[index], psi, estimate, self._tolerance, solution)

    def _solve(self, chosen: Flags, grid: tuple[int, int]) -> Batch:
        cases = select(self.cases, chosen)
        if isinstance(cases, ShapeTable):  # as a table they would get a dataset's labels, unchecked
            cases = list(cases)
        return solve_many(cases, grid, solver_tolerance(self._tolerance))
