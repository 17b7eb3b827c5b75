"""Between fits and maps of the whole flux [Wb/rad] over a machine's box."""

import math

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.level import level_of
from psiforge._src.factory.solver.free.locating import padded, search
from psiforge._src.factory.solver.free.transfer import fill_maps
from psiforge._src.factory.solver.reconstruction.fit import FEWEST_SENSORS, Failure, Fit
from psiforge._src.factory.solver.reconstruction.problem import USUAL_RUNG, FitProblem, Seed

_FIRST_ROW = np.zeros(1, np.int64)


def write_map(machine: Machine, fit: Fit, psi: Floats) -> None:
    """Fill `psi` with a fit's whole flux."""
    grid, coils = level_of(machine, fit.rung).mesh.grid, machine.flux_table(psi.shape)
    unit = np.array([MU0 * fit.Ip])
    fill_maps(grid, fit.own[None], unit, coils, fit.currents[None], _FIRST_ROW, psi[None])


def seed_of_map(problem: FitProblem, psi: np.ndarray) -> Seed | None:
    """A start from a map, unless it or the measurements have no plasma."""
    if psi.ndim != 2 or min(psi.shape) < 9 or psi.dtype.kind != "f":
        raise InputError(
            f"start is an array of the shape {psi.shape}, and must be a map of ψ over the "
            f"machine's box, such as one of {problem.machine.grid} points."
        )
    if not (np.isfinite(psi).all() and problem.has_plasma):
        return None
    mesh, plasmas, _ = search(problem.machine, psi[None], np.array([problem.ring.Ip]))
    if math.isnan(plasmas["u_edge"][0]):
        return None
    flux = padded(mesh, np.array(psi, np.float32, order="C"), 1 / (MU0 * problem.ring.Ip))
    return Seed(mesh.grid, flux, plasmas)


def fit_on_map(problem: FitProblem, psi: Floats) -> Fit | Failure:
    """One linear fit of the profiles and the circuits, on the flux surfaces of a map."""
    if problem.sensor_count < FEWEST_SENSORS:
        return Failure("few sensors")
    if seed := seed_of_map(problem, psi):
        start, options = seed.initial_guess(problem.ring.unknowns), problem.options(math.inf, 1)
        if (found := problem.iterate(USUAL_RUNG, start, options)).is_converged:
            return Fit.of(problem, found)
    return Failure("stalled" if problem.has_plasma else "no plasma")
