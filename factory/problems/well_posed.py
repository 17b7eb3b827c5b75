"""Whether the currents that were fitted to a shape decide their plasma, as a dataset needs."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.interpolation import sample
from psiforge._src.factory.solver.free.current_fit import CurrentFit, TargetPlasmas
from psiforge._src.factory.solver.free.ladder import first_plasmas
from psiforge._src.factory.solver.free.level import level_of, positions


def stiffnesses(machine: Machine, shapes: TargetPlasmas, fit: CurrentFit) -> Doubles:
    """The coils' share of ∂²ψ/∂Z², halfway from each axis to its boundary.

    It is negative where they elongate the plasma. Near 0, their currents hardly decide its height.
    """
    level, shares = level_of(machine, 0), np.full(len(fit.miss), np.nan)
    axes = positions(level.mesh, fit.plasmas["i_axis"], fit.plasmas["j_axis"])
    halfway = (shapes.points + np.transpose(axes)[:, :, None]) / 2
    x, y = machine.box.coordinates(halfway[:, 0], halfway[:, 1])
    for n in np.flatnonzero(np.isfinite(fit.miss)):
        vacuum = (fit.currents[n] / shapes.Ip[n]).astype(np.float32) @ level.coils
        coils, own = (sample(level.mesh.grid, u, x[n], y[n])[5].sum() for u in (vacuum, fit.own[n]))
        shares[n] = coils / (coils + own)
    return shares


def cold_start_misses(machine: Machine, shapes: TargetPlasmas, fit: CurrentFit) -> Doubles:
    """The distance [m] from each fitted axis to that of a cold solve, or NaN if it finds none."""
    weights, mesh = fit.currents / shapes.Ip[:, None], level_of(machine, 0).mesh
    found = first_plasmas(machine, weights, np.array(shapes.tables, np.float64))
    one, other = (positions(mesh, p["i_axis"], p["j_axis"]) for p in (fit.plasmas, found.plasmas))
    return np.where(np.isnan(found.totals), np.nan, np.hypot(*np.subtract(one, other)))
