"""Fitting the coils' currents to many shapes at once, for `solve_inverse` and for datasets."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.edge import PLASMA
from psiforge._src.factory.solver.free.level import cells, level_of
from psiforge._src.factory.solver.free.shaping import Targets, fit_on_level


class TargetPlasmas(NamedTuple):
    """Plasmas that are wanted of one machine, with a row for each."""

    points: Doubles  # (case, 2, point): R and Z round the boundary [m]
    x_points: Doubles  # (case, X-point, 2) [m], padded with NaN
    tables: Doubles  # (case, 2, node): `Profiles.table` at the centre of the machine's box
    Ip: Doubles  # [A]


class CurrentFit(NamedTuple):
    """The currents that were fitted to some TargetPlasmas, and the plasmas that they hold."""

    currents: Doubles  # (case, circuit) [A a turn], and NaN where the fit fails
    miss: Doubles  # the mean distance between the boundary and the points [m]
    plasmas: Records
    own: Floats  # (case, node): the plasma's flux


def limits_of(machine: Machine) -> Doubles:
    """The least and the greatest current of each circuit [A a turn], as two rows."""
    return np.array([each.limits or (-np.inf, np.inf) for each in machine.circuits.values()]).T


def fit_currents(
    machine: Machine,
    shapes: TargetPlasmas,
    limits: Doubles,
    preferred: Doubles,
    weight: float | Doubles,
    rung: int = 0,
    goal: float = 1e-3,
) -> CurrentFit:
    """Fit each shape on one rung of the ladder, until the iteration's error is below the goal.

    The fit minimises the mean square of the points' distances from the boundary, in minor radii,
    plus that of `weight` times each circuit's ampere-turns off its preferred current, over Ip.
    """
    level, Ip = level_of(machine, rung), shapes.Ip[:, None]
    mesh, count = level.mesh, len(Ip)
    turns = np.array([max(abs(each.turns).sum(), 1e-9) for each in machine.circuits.values()])
    ends = limits[:, None] / Ip
    targets = Targets(
        np.stack(cells(mesh, shapes.points[:, 0], shapes.points[:, 1]), axis=-1),
        np.stack(cells(mesh, shapes.x_points[..., 0], shapes.x_points[..., 1]), axis=-1),
        ends.min(0),
        ends.max(0),
        preferred / Ip,
        np.reshape(weight, (-1, 1)) * turns / np.ones_like(Ip),
    )
    plasmas, weights = np.zeros(count, PLASMA), np.empty((count, len(turns)))
    own, tables = np.empty((count, mesh.grid.end), np.float32), np.array(shapes.tables, np.float64)
    miss = fit_on_level(
        level, tables, Targets(*map(np.ascontiguousarray, targets)), goal, plasmas, weights, own
    )
    currents = np.where(np.isnan(miss)[:, None], np.nan, np.clip(weights * Ip, *limits))
    return CurrentFit(currents, miss * (mesh.R[1] - mesh.R[0]), plasmas, own)
