"""Changing an equilibrium's pressure or shape, while its current or its q is held."""

from collections.abc import Mapping
from dataclasses import replace

from psiforge._base.checks import check_choice
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import check_value
from psiforge._src.factory.equilibrium.shaped_boundary import UpperAndLower, reshaped
from psiforge._src.factory.solver.aligned.solved_map import drop_jacobian
from psiforge._src.factory.solver.solve import solve
from psiforge._src.factory.solver.transport_form import (
    is_given_by,
    with_current_density,
    with_safety_factor,
    with_scaled_pressure,
)


def edited(
    equilibrium: Equilibrium,
    pressure_scale: float,
    elongation: float | None,
    triangularity: UpperAndLower | None,
    hold: str,
    targets: Mapping[str, float] | None,
) -> Equilibrium:
    """See Equilibrium.edit."""
    check_choice("hold", hold, ("Ip", "q"))
    check_value("pressure_scale", pressure_scale)
    case = equilibrium.fixed_case
    boundary = reshaped(case.boundary, elongation, triangularity)
    # A file's own map is too rough to give the current by differences of q, and a network's too.
    is_solved = equilibrium.source == "solver" and case is equilibrium.case
    solved = equilibrium if is_solved else solve(case)
    if hold == "q":
        case = solved.case if is_given_by(case, "q") else with_safety_factor(solved)
    elif not is_given_by(case, "j_parallel", "j_tor"):
        case = with_current_density(solved)
    case = replace(with_scaled_pressure(case, pressure_scale), boundary=boundary)
    result = solve(case, start=solved, targets=targets)
    drop_jacobian(result.known_map)
    return result
