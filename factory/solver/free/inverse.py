"""Finding the currents that hold given shapes."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.interpolation import sample
from psiforge._src.factory.solver.free.edge import PLASMA
from psiforge._src.factory.solver.free.level import cells, level_of, positions
from psiforge._src.factory.solver.free.shaping import Targets, fit_on_level


class Shapes(NamedTuple):
    """Plasmas that are wanted of one machine, with a row for each."""

    points: Doubles  # (case, 2, point): R and Z round the boundary [m]
    x_points: Doubles  # (case, X-point, 2) [m], padded with NaN
    tables: Doubles  # (case, 2, node): `Profiles.table` at the centre of the machine's box
    Ip: Doubles  # [A]


class Fit(NamedTuple):
    currents: Doubles  # (case, circuit) [A a turn], and NaN where the fit fails
    miss: Doubles  # the mean distance between the boundary and the points [m]
    plasmas: Records
    own: Floats  # (case, node): the plasma's flux


def limits_of(machine: Machine) -> Doubles:
    """The least and the greatest current of each circuit [A a turn], as two rows."""
    return np.array([each.limits or (-np.inf, np.inf) for each in machine.circuits.values()]).T


def fit_currents(
    machine: Machine,
    shapes: Shapes,
    limits: Doubles,
    preferred: Doubles,
    weight: float | Doubles,
    rung: int = 0,
    goal: float = 1e-3,
) -> Fit:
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
    return Fit(currents, miss * (mesh.R[1] - mesh.R[0]), plasmas, own)


def fit_shapes(
    machine: Machine,
    points: Doubles,
    x_points: Doubles,
    tables: Doubles,
    Ip: Doubles,
    preferred: Doubles,
    weight: float | Doubles,
) -> tuple[Doubles, Doubles, Doubles]:
    """The currents, mean misses and stiffnesses of a quick fit, within the circuits' own limits.

    A stiffness is the coils' share of ∂²ψ/∂Z² in the plasma. It is negative where they elongate
    the plasma, and near 0 their currents hardly decide its height.
    """
    shapes, level = Shapes(points, x_points, tables, Ip), level_of(machine, 0)
    fit = fit_currents(machine, shapes, limits_of(machine), preferred, weight)
    axes = positions(level.mesh, fit.plasmas["i_axis"], fit.plasmas["j_axis"])
    halfway = (points + np.transpose(axes)[:, :, None]) / 2
    x, y = machine.box.coordinates(halfway[:, 0], halfway[:, 1])
    stiffness = np.full(len(Ip), np.nan)
    for n in np.flatnonzero(np.isfinite(fit.miss)):
        vacuum = (fit.currents[n] / Ip[n]).astype(np.float32) @ level.coils
        coils, own = (sample(level.mesh.grid, u, x[n], y[n])[5].sum() for u in (vacuum, fit.own[n]))
        stiffness[n] = coils / (coils + own)
    return fit.currents, fit.miss, stiffness
