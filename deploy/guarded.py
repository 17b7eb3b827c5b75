"""A network's field as an equilibrium, with or without the guard."""

from dataclasses import dataclass, field
from functools import cached_property

from psiforge._base.arrays import Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE
from psiforge._src.factory.solver.solve import solve


@dataclass(frozen=True, eq=False)
class GuardedEquilibrium(Equilibrium):
    """`psi` is the network's. All that is derived from ψ is the solver's, solved on first use.

    A small error in ψ does not bound the error in its derivatives, which q and the shear need.
    """

    tolerance: float = field(default=DEFAULT_TOLERANCE, repr=False)  # the solver's
    known_solution: Equilibrium | None = field(default=None, repr=False)

    @cached_property
    def _solution(self) -> Equilibrium:
        return self.known_solution or solve(self.case, self.psi.shape, self.tolerance)

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The solver's interpolant of ψ."""
        return self._solution.flux_map

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        return self._solution.functions


def solver_tolerance(tolerance: float | None) -> float:
    """That of a solve on behalf of a prediction with this tolerance."""
    return min(tolerance or DEFAULT_TOLERANCE, DEFAULT_TOLERANCE)


def network_equilibrium(
    case: Case, psi: Floats, estimate: float, tolerance: float | None, solution: Equilibrium | None
) -> Equilibrium:
    """`tolerance` is the guard's, if any. A case from profiles comes with its `solution`."""
    scale, settled = (solution.profile_scale, solution.tabulated_case) if solution else (None, None)
    if tolerance is None:
        return Equilibrium(case, psi, estimate, "surrogate", scale, tabulated_case=settled)
    return GuardedEquilibrium(
        case,
        psi,
        estimate,
        "surrogate",
        scale,
        tabulated_case=settled,
        tolerance=solver_tolerance(tolerance),
        known_solution=solution,
    )
