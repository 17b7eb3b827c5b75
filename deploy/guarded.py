"""A network's answer that the guard has passed."""

from dataclasses import dataclass, field
from functools import cached_property

from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.flux_functions import FluxFunctions
from factory.equilibrium.flux_map import FluxMap
from factory.solver.settings import DEFAULT_TOLERANCE
from factory.solver.solve import solve


@dataclass(frozen=True, eq=False)
class GuardedEquilibrium(Equilibrium):
    """`psi` is the network's. All that is derived from ψ is the solver's, solved on first use.

    A small error in ψ does not bound the error in its derivatives, which q and the shear need.
    """

    solver_tolerance: float = field(default=DEFAULT_TOLERANCE, repr=False)
    known_solution: Equilibrium | None = field(default=None, repr=False)

    @cached_property
    def _solution(self) -> Equilibrium:
        return self.known_solution or solve(self.case, self.psi.shape, self.solver_tolerance)

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The solver's interpolant of ψ."""
        return self._solution.flux_map

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        return self._solution.functions
