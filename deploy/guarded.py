"""A network's field as an equilibrium that the solver stands behind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.problems.problem import Solver
from psiforge._src.factory.solver.free.solution import MeshSolution
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GuardedEquilibrium(Equilibrium):
    """`psi` is the network's. All that is derived from ψ is the solver's, solved on first use.

    A small error in ψ does not bound the error in its derivatives, which q and the shear need.
    """

    solver: Solver
    tolerance: float  # the solver's
    known_answer: Equilibrium | None  # the solver's

    @cached_property
    def _solved(self) -> Any:
        return self.known_answer or self.solver.one(self.case, self.psi.shape, self.tolerance)

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The solver's interpolant of ψ."""
        return self._solved.flux_map

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        """The solver's functions of ψ̂."""
        return self._solved.functions


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GuardedFreeBoundary(FreeBoundaryEquilibrium, GuardedEquilibrium):
    """The same for a free boundary, which is then the solver's too."""

    @cached_property
    def solution(self) -> MeshSolution:
        """The solver's flux and current, on its mesh."""
        return self._solved.solution

    @cached_property
    def _inside_boundary(self) -> tuple[FluxMap, float | None]:
        return self._solved._inside_boundary


_GUARDED = {Equilibrium: GuardedEquilibrium, FreeBoundaryEquilibrium: GuardedFreeBoundary}


def guarded(
    answer: Equilibrium, solver: Solver, tolerance: float, solution: Equilibrium | None
) -> GuardedEquilibrium:
    """From the network's answer, the guard's tolerance, and the solution if it is known."""
    kind = next(_GUARDED[each] for each in type(answer).__mro__ if each in _GUARDED)
    tolerance = solver_tolerance(tolerance)
    return kind(**vars(answer), solver=solver, tolerance=tolerance, known_answer=solution)


def solver_tolerance(tolerance: float | None) -> float:
    """The tolerance of a solve that is made on behalf of a prediction with this one."""
    return min(tolerance or DEFAULT_TOLERANCE, DEFAULT_TOLERANCE)
