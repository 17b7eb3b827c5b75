"""A network's field as an equilibrium that the solver stands behind."""

from dataclasses import dataclass
from functools import cached_property

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.problems.problem import Solver
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GuardedEquilibrium(Equilibrium):
    """`psi` is the network's. All that is derived from ψ is the solver's, solved on first use.

    A small error in ψ does not bound the error in its derivatives, which q and the shear need.
    """

    solver: Solver
    tolerance: float  # the solver's
    known_solution: Equilibrium | None

    @classmethod
    def of(
        cls, answer: Equilibrium, solver: Solver, tolerance: float, solution: Equilibrium | None
    ) -> "GuardedEquilibrium":
        """From the network's answer, the guard's tolerance, and the solution if it is known."""
        return cls(
            **vars(answer),
            solver=solver,
            tolerance=solver_tolerance(tolerance),
            known_solution=solution,
        )

    @cached_property
    def _solution(self) -> Equilibrium:
        return self.known_solution or self.solver.one(self.case, self.psi.shape, self.tolerance)

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The solver's interpolant of ψ."""
        return self._solution.flux_map

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        """The solver's functions of ψ̂."""
        return self._solution.functions


def solver_tolerance(tolerance: float | None) -> float:
    """The tolerance of a solve that is made on behalf of a prediction with this one."""
    return min(tolerance or DEFAULT_TOLERANCE, DEFAULT_TOLERANCE)
