"""Solve on finer and finer grids, until two in a row show that the tolerance is met."""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Records
from psiforge._base.compiled import allocating_kernel, entry_point, kernel
from psiforge._src.factory.mesh.cuts import extend
from psiforge._src.factory.mesh.grid import Grid, active
from psiforge._src.factory.mesh.interpolation import clip_to_outline, resample
from psiforge._src.factory.mesh.peak import find_peak
from psiforge._src.factory.solver.anderson import dot
from psiforge._src.factory.solver.failures import (
    DIVERGED,
    OK,
    REVERSED,
    ROUNDED,
    STALLED,
    UNRESOLVED,
)
from psiforge._src.factory.solver.iteration import ROUNDING, Goal, iterate
from psiforge._src.factory.solver.level import carry_over, make_level
from psiforge._src.factory.solver.scaled_problem import ScaledProblem
from psiforge._src.factory.solver.settings import GridSchedule
from psiforge._src.factory.solver.source import axis_density, make_source, total_current

_COLD_GOAL = 3e-4  # about the first grid's own error
_MAX_STALLS = 4  # grids in a row; past these, finer ones only cost time
_HOPELESS_CELLS, _HOPELESS_ERROR = 640, 0.1  # as they do after so large an error on so fine a grid
# A current channel this peaked, on a grid this fine, is too narrow for the finest grid too.
_COLLAPSED, _COLLAPSED_CELLS = 3000.0, 160  # j on the axis, in the box's units
# On coarse grids, an extreme case can seem to have converged with this many times the error.
_DISTRUST, _TRUSTED = 30.0, 1e-6  # and the estimate below which none did
# Its iteration also crawls, so that what a step leaves undone would pass for the grid's error.
_THOROUGH = 20


@kernel
def _rescale(values: Floats, factor: float) -> None:
    for k in range(len(values)):
        values[k] *= np.float32(factor)


@kernel
def _falls_below(values: Floats, limit: float) -> bool:
    count = 0
    for k in range(len(values)):
        count += values[k] < limit
    return count > 0


@kernel
def _distance(u: Floats, guess: Floats) -> float:
    """Relative L2. Overwrites the guess."""
    for k in range(len(u)):
        guess[k] -= u[k]
    return math.sqrt(dot(guess, guess) / dot(u, u))


@allocating_kernel
def _refine(
    problem: ScaledProblem, table: Floats, extreme: bool, plan: GridSchedule, report: np.void
) -> tuple[Grid, Floats]:
    source, ladder = make_source(problem, table), plan.ladder
    finer = make_level(problem, ladder[0, 0], ladder[0, 1])
    gain = 0.0  # the expected distance from the guess, over the error left; 0 with no guess
    stalls, share = 0, plan.iteration / (_THOROUGH if extreme else 1)
    for rung in range(len(ladder) - 1):
        level, finer = finer, make_level(problem, ladder[rung + 1, 0], ladder[rung + 1, 1])
        grid, cold = level.region.grid, gain == 0
        guess = level.u[active(grid)].copy()
        goal = Goal(_COLD_GOAL, 1.0) if cold else Goal(math.inf, share / gain)
        outcome = iterate(problem, source, level, cold, plan.multigrid, goal)
        report["cells"], report["error_estimate"] = grid.nx, math.inf
        extended = extend(level.region, level.u)
        if math.isnan(outcome.error):
            report["status"], gain = DIVERGED, 0.0
            continue
        # The current varies faster than the flux, so the next grid integrates it, to set λ.
        carry_over(grid, extended, finer)
        axis, scratch = find_peak(grid, level.u), np.empty(len(finer.u), np.float32)
        current = total_current(source, finer, axis.value, scratch)
        correction = total_current(source, level, axis.value, scratch) / current
        for values in (level.u, extended, finer.u):
            _rescale(values, correction)
        discretisation = math.inf if cold else _distance(level.u[active(grid)], guess) / gain
        estimate = math.sqrt(
            discretisation**2
            + (plan.aliasing * (correction - 1)) ** 2
            + outcome.error**2
            + ROUNDING**2
        )
        hopeless = grid.nx >= _HOPELESS_CELLS and _HOPELESS_ERROR < estimate < math.inf
        if extreme:
            estimate *= min(max(estimate / _TRUSTED, 1.0), _DISTRUST)
        report["error_estimate"], report["amplitude"] = estimate, 1 / current
        report["u_axis"] = axis.value * correction
        report["x_axis"], report["y_axis"] = axis.x, axis.y
        if estimate <= plan.tolerance:
            report["status"] = REVERSED if _falls_below(level.u, -1e-3 * axis.value) else OK
            break
        if estimate < 1.5 * ROUNDING:
            report["status"] = ROUNDED
            break
        if grid.nx >= _COLLAPSED_CELLS and abs(axis_density(source) / current) > _COLLAPSED:
            report["status"] = STALLED
            break
        report["status"] = UNRESOLVED if outcome.converged else STALLED
        stalls = 0 if outcome.converged else stalls + 1
        if stalls == _MAX_STALLS or (stalls and hopeless):
            break
        gain = (finer.region.grid.nx / grid.nx) ** plan.order - 1
    return grid, extended


@entry_point
def solve_all(
    outlines: Doubles,
    symmetric: bool,
    epsilon: Doubles,
    kappa: Doubles,
    flux_unit: Doubles,
    tables: Floats,
    extreme: Flags,
    plan: GridSchedule,
    psi: Floats,
    reports: Records,
) -> tuple[Grid, Floats]:
    """Fill each case's report, and its `psi` if it is OK. Returns the last case's extended u."""
    for n in range(len(psi)):
        problem = ScaledProblem(outlines[n], symmetric, epsilon[n], kappa[n])
        grid, extended = _refine(problem, tables[n], extreme[n], plan, reports[n])
        if reports[n]["status"] == OK:
            resample(grid, extended, flux_unit[n], 0, psi[n])
            clip_to_outline(outlines[n], symmetric, math.copysign(1.0, flux_unit[n]), psi[n])
    return grid, extended
