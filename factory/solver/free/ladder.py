"""Solving on finer and finer grids, until each case's estimated error is within the tolerance."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers, Records
from psiforge._base.compiled import entry_point, kernel
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver import failures
from psiforge._src.factory.solver.free.current import twice_integrated
from psiforge._src.factory.solver.free.edge import PLASMA
from psiforge._src.factory.solver.free.iteration import (
    Workspace,
    iterate,
    make_workspace,
    place_ring,
    set_coils,
)
from psiforge._src.factory.solver.free.level import LADDER, Level, Mesh, level_of
from psiforge._src.factory.solver.free.starts import (
    Start,
    ellipses,
    start_boxes,
    vertical_field_shares,
)
from psiforge._src.factory.solver.free.transfer import transfer

FINEST_TOLERANCE = 2e-5  # float32 leaves an error of about half this

_FIRST_GOAL = 1e-4  # for any tolerance, so that the choice of equilibrium does not depend on it
_GOAL = 0.02  # the iteration's error on the other grids, as a share of the tolerance
_FASTEST = 0.2  # An estimate that falls by more than this from grid to grid does so by chance.
_ABOUT_RIGHT = 0.6, 1.6  # of the vertical field that a ring needs


class Solutions(NamedTuple):
    """Some cases' solutions on one mesh. Fluxes are u = ψ / (μ0 Ip), with a row for each case."""

    own: Floats
    whole: Floats
    currents: Floats  # each node's share of Ip
    plasmas: Records
    totals: Doubles  # the sum of r P + F / r over the nodes; NaN where there is no solution
    estimates: Doubles

    @classmethod
    def empty(cls, count: int, nodes: int) -> "Solutions":
        own, whole, currents = np.zeros((3, count, nodes), np.float32)
        totals, estimates = np.full((2, count), np.nan)
        return cls(own, whole, currents, np.zeros(count, PLASMA), totals, estimates)

    def select(self, rows: Integers | np.ndarray) -> "Solutions":
        return Solutions._make(each[rows] for each in self)


def climb(
    machine: Machine,
    weights: Doubles,
    tables: Doubles,
    tolerance: float,
    reports: Records,
    start: Start | None = None,
) -> Iterator[tuple[Integers, Mesh, Solutions]]:
    """Solve cases, given their currents over Ip, and yield the rows that finish on each mesh.

    Every report gets its status and its estimate.
    """
    if tolerance < FINEST_TOLERANCE:
        reports["status"] = failures.ROUNDED
        return
    rows, rings = np.arange(len(weights)), _rings(machine)
    finer_goal = min(max(tolerance * _GOAL, FINEST_TOLERANCE / 4), _FIRST_GOAL)
    for rung in range(len(LADDER)):
        level = level_of(machine, rung)
        found = Solutions.empty(len(rows), level.mesh.grid.end)
        start = start or Start(level.mesh.grid, found.own[:0], found.plasmas[:0])
        goal = finer_goal if rung else _FIRST_GOAL
        _solve_on_level(level, weights, tables, start, rings[:0] if rung else rings, goal, found)
        lost = np.isnan(found.totals)
        if lost.any():
            _report_lost(machine, weights[lost], rows[lost], reports)
        going = ~lost
        if rung:
            np.maximum(
                found.estimates, _FASTEST * reports["error_estimate"][rows], out=found.estimates
            )
            reports["error_estimate"][rows] = found.estimates
            if (done := found.estimates <= tolerance).all():
                yield rows, level.mesh, found
                return
            if done.any():
                yield rows[done], level.mesh, found.select(done)
            going &= ~done
        start = Start(level.mesh.grid, found.own, found.plasmas)
        if not going.all():
            rows, weights, tables = rows[going], weights[going], tables[going]
            start = Start(start.grid, start.own[going], start.plasmas[going])
        if not len(rows):
            return
    reports["status"][rows] = failures.UNRESOLVED


def first_plasmas(machine: Machine, weights: Doubles, tables: Doubles) -> Solutions:
    """What a cold start finds on the first rung, and so which equilibrium `climb` will refine."""
    level = level_of(machine, 0)
    found = Solutions.empty(len(weights), level.mesh.grid.end)
    cold = Start(level.mesh.grid, found.own[:0], found.plasmas[:0])
    _solve_on_level(level, weights, tables, cold, _rings(machine)[:1], _FIRST_GOAL, found)
    return found


@lru_cache(16)
def _rings(machine: Machine) -> Doubles:
    """The elliptical currents that a cold start tries, in cells of the first rung."""
    return ellipses(level_of(machine, 0).mesh, start_boxes(machine))


def _report_lost(machine: Machine, weights: Doubles, rows: Integers, reports: Records) -> None:
    """Give those rows their cause of failure, by how far their vertical field is off."""
    shares = weights @ vertical_field_shares(machine)
    plausible = (_ABOUT_RIGHT[0] < shares) & (shares < _ABOUT_RIGHT[1])
    reports["status"][rows] = np.where(plausible, failures.UNBALANCED, failures.UNCONFINED)
    reports["detail"][rows] = shares


@kernel
def _largest_change(work: Workspace, before: Floats, plasma: np.void) -> float:
    """The most that the flux has changed within the plasma, over that from its axis to its edge."""
    largest = 0.0
    for k in range(len(before)):
        if work.currents[k] != 0 and work.whole[k] > plasma["u_edge"]:
            largest = max(largest, abs(work.own[k] - before[k]))
    return largest / (plasma["u_axis"] - plasma["u_edge"])


@entry_point
def _solve_on_level(
    level: Level,
    weights: Doubles,
    tables: Doubles,
    start: Start,
    rings: Doubles,
    goal: float,
    found: Solutions,
) -> None:
    """Iterate from each case's start, if there is one, and then from each ring until one serves."""
    work, grid = make_workspace(level), level.mesh.grid
    before = np.zeros(grid.end, np.float32)
    for case in range(len(weights)):
        cubics, plasma = twice_integrated(tables[case]), found.plasmas[case]
        set_coils(level, weights[case], work)
        for ring in range(-1 if len(start.own) else 0, len(rings)):
            if ring < 0:
                transfer(start.grid, start.own[case], grid, before)
                for k in range(grid.end):
                    work.own[k] = before[k]
                plasma["i_axis"] = start.plasmas[case]["i_axis"] * grid.nx / start.grid.nx
                plasma["j_axis"] = start.plasmas[case]["j_axis"] * grid.ny / start.grid.ny
            else:
                i, j, width, height = rings[ring, 0], rings[ring, 1], rings[ring, 2], rings[ring, 3]
                place_ring(level, i, j, width, height, work, plasma)
            total, error = iterate(level, cubics, work, plasma, goal)
            if not math.isnan(total):
                found.totals[case] = total
                # With a pedestal inside one cell, a grid may only halve the error of the last.
                found.estimates[case] = error + _largest_change(work, before, plasma)
                for k in range(grid.end):
                    found.own[case, k], found.whole[case, k] = work.own[k], work.whole[k]
                    found.currents[case, k] = work.currents[k]
                break
