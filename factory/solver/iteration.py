"""The nonlinear iteration on one grid: update the current, correct the flux, repeat."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.cuts import pin_to_curve
from psiforge._src.factory.mesh.grid import active, mirror
from psiforge._src.factory.mesh.peak import find_peak
from psiforge._src.factory.solver.anderson import accelerate, dot, make_history
from psiforge._src.factory.solver.level import Level
from psiforge._src.factory.solver.multigrid import make_cycle, run_cycle
from psiforge._src.factory.solver.residual import make_operator, source_to_rhs
from psiforge._src.factory.solver.scaled_problem import ScaledProblem
from psiforge._src.factory.solver.source import CurrentSource, axis_density, fill_source
from psiforge._src.factory.solver.stencil import make_stencil

_MAX_STEPS = 80
_PATIENCE = 6  # steps that plain Picard iteration gets to come near the solution
ROUNDING = 2e-7  # relative L2 error that float32 leaves


class Goal(NamedTuple):
    """Stop once the iteration's error is below `ceiling`, and below `share` of the way come."""

    ceiling: float
    share: float


class Outcome(NamedTuple):
    converged: bool
    error: float  # of the iteration alone; relative L2


@kernel
def _advance(u: Floats, travelled: Floats, step: Floats) -> None:
    for k in range(len(u)):
        u[k] += step[k]
        travelled[k] += step[k]


@allocating_kernel
def iterate(
    problem: ScaledProblem,
    source: CurrentSource,
    level: Level,
    cold: bool,
    multigrid: bool,
    goal: Goal,
) -> Outcome:
    """Improve the level's flux in place. A cold start makes its own, from a uniform current."""
    region, grid, r, u = level.region, level.region.grid, level.r, level.u
    operator = make_operator(problem, region, r, multigrid)
    cycle = make_cycle(make_stencil(problem, region, r, multigrid))
    history, travelled = make_history(grid.span), np.zeros(grid.span, np.float32)
    flux, update = u[active(grid)], cycle.correction[active(grid)]
    if cold:
        for k in range(grid.end):
            cycle.rhs[k] = operator.scale[k] * r[k] * np.float32(1 / (math.pi * problem.kappa))
        run_cycle(grid, cycle)
        _advance(flux, travelled, update)
    pin_to_curve(region, u)
    recalled, smallest = 0, math.inf
    error = math.nan
    for steps in range(1, _MAX_STEPS + 1):
        mirror(grid, u)
        amplitude = fill_source(problem, source, level, find_peak(grid, u).value, cycle.rhs)
        source_to_rhs(region, operator, u, cycle.rhs)
        run_cycle(grid, cycle)
        norm = dot(flux, flux)
        change = math.sqrt(dot(update, update) / norm)
        if not math.isfinite(change):
            return Outcome(False, math.nan)
        # Far from the solution, the history misleads. But an iteration that stays far out is
        # oscillating, and needs it.
        if change > 2 * smallest or (change > 0.1 and steps < _PATIENCE):
            recalled, smallest = 0, math.inf
        smallest = min(smallest, change)
        accelerate(history, recalled, update)
        recalled += 1
        _advance(flux, travelled, update)
        # A narrow current channel drifts almost freely, so that a small update hides a large error.
        slowness = 0.3 * abs(amplitude * axis_density(source))
        error = max(0.5 * math.sqrt(dot(update, update) / norm), slowness * change)
        moved = math.sqrt(dot(travelled, travelled) / norm)
        at_rounding = max(error, change) < ROUNDING or change < ROUNDING / 4
        if at_rounding or error < min(goal.ceiling, goal.share * moved):
            return Outcome(True, error)
    return Outcome(False, error)
