"""The reconstruction's interface: measurements in, equilibria out."""

import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.checks import check_memory
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.reconstruction import (
    FailedReconstruction,
    Reconstruction,
    reconstruction_of,
)
from psiforge._src.factory.machine.measurements import Measurements, MeasurementSeries
from psiforge._src.factory.solver.free.solve import start_from
from psiforge._src.factory.solver.reconstruction.batch import ReconstructionBatch, blank_batch
from psiforge._src.factory.solver.reconstruction.faults import fit_plasma
from psiforge._src.factory.solver.reconstruction.fit import Failure
from psiforge._src.factory.solver.reconstruction.maps import fit_on_map, seed_of_map, write_map
from psiforge._src.factory.solver.reconstruction.problem import FitProblem, Seed
from psiforge._src.factory.solver.results import empty_fields

type Start = Equilibrium | FailedReconstruction | np.ndarray | None


@overload
def reconstruct(
    measurements: Measurements, start: Start = None
) -> Reconstruction | FailedReconstruction: ...


@overload
def reconstruct(
    measurements: Sequence[Measurements], start: Start = None
) -> ReconstructionBatch: ...


def reconstruct(
    measurements: Measurements | Sequence[Measurements], start: Start = None
) -> Reconstruction | FailedReconstruction | ReconstructionBatch:
    """Find the equilibrium that best explains magnetic measurements, as EFIT does.

    It fits p′, FF′, the coils' currents and a vertical shift by weighted least squares, as the
    measurements' `settings` say. A channel that contradicts the others is named and left out.

    Args:
        measurements: The Measurements of one time, or a MeasurementSeries or a list of them. Each
            time of a series starts from the one before it.
        start: An equilibrium to start from, such as that of the time before, or a map of the whole
            flux [Wb/rad] over the machine's box. A series takes a map for each time, too. It saves
            time, and a start that does not serve is passed over.

    Returns:
        For one time, a Reconstruction, or a FailedReconstruction if it has no equilibrium. Both
        have a `status`, which is "ok" or the cause. For many times, a ReconstructionBatch.

    Raises:
        InputError: An argument is of the wrong kind.

    Example:
        >>> import psiforge as pf
        >>> truth = pf.solve(pf.FreeBoundaryCase.example())
        >>> eq = pf.reconstruct(truth.signals())
        >>> abs(eq.R_axis - truth.R_axis) < 2 * eq.error_bars["R_axis"]
        True
    """
    if not isinstance(measurements, Measurements):
        return reconstruct_many(MeasurementSeries.of(measurements), start)
    machine, sigma = measurements.machine, measurements.standard_deviations
    problem = FitProblem(machine, measurements.values, sigma, measurements.settings)
    if isinstance(fit := fit_plasma(problem, _seed(start, problem)), Failure):
        return FailedReconstruction(measurements, fit.status)
    psi = np.empty(machine.grid, np.float32)
    write_map(machine, fit, psi)
    return reconstruction_of(measurements, fit, psi, fit.error, "solver")


def reconstruct_many(series: MeasurementSeries, start: Start = None) -> ReconstructionBatch:
    """Reconstruct every time, from its own map if `start` has one for each."""
    count, machine = len(series), series.machine
    check_memory(3 * count, machine.grid)  # Each fit holds as much again as two maps.
    if isinstance(start, np.ndarray) and start.ndim == 3:
        if len(start) != count:
            raise InputError(f"start has {len(start):,} maps, and must have {count:,}.")
        starts: Any = start
    else:
        starts = [start] + [None] * (count - 1)
    batch = blank_batch(series, empty_fields(count, machine.grid))
    _fit_rows(batch, range(count), starts)
    return batch


def from_maps(
    series: MeasurementSeries, psi: Floats, estimates: Doubles, flagged: Flags
) -> ReconstructionBatch:
    """The batch of a surrogate's maps, in which the solver writes over those that are flagged."""
    batch = blank_batch(series, psi)
    batch.error_estimate[:], batch.source[:] = estimates, "surrogate"
    _fit_rows(batch, np.flatnonzero(flagged).tolist(), psi)
    return batch


def from_map(
    measurements: Measurements, psi: Floats, estimate: float
) -> Reconstruction | FailedReconstruction:
    """The equilibrium of a surrogate's map, with the profiles and currents that fit best on it."""
    machine, sigma = measurements.machine, measurements.standard_deviations
    fit = fit_on_map(FitProblem(machine, measurements.values, sigma, measurements.settings), psi)
    if isinstance(fit, Failure):
        return FailedReconstruction(measurements, fit.status)
    return reconstruction_of(measurements, fit, psi, estimate, "surrogate")


def _fit_rows(batch: ReconstructionBatch, rows: Sequence[int], starts: Any) -> None:
    """Fit those rows in place. One that has no start begins from the last plasma found."""
    series, seed = batch.measurements, None
    machine, sigma = series.machine, series[np.array(rows, np.int64)].standard_deviations
    for row, errors in zip(rows, sigma, strict=True):
        problem = FitProblem(machine, series.values[row], errors, series.settings[row])
        batch.fits[row] = fit = fit_plasma(problem, _seed(starts[row], problem) or seed)
        batch.source[row] = "solver"
        if isinstance(fit, Failure):
            batch.status[row] = fit.status
            batch.psi[row] = batch.error_estimate[row] = math.nan
        else:
            write_map(machine, fit, batch.psi[row])
            batch.error_estimate[row], seed = fit.error, fit.seed(machine)


def _seed(start: Start, problem: FitProblem) -> Seed | None:
    machine = problem.machine
    if start is None or isinstance(start, FailedReconstruction):
        return None
    if isinstance(start, np.ndarray):
        return seed_of_map(problem, start)
    if isinstance(start, FreeBoundaryEquilibrium) and start.case.machine == machine:
        return Seed(start.solution.mesh.grid, start.solution.whole, start.solution.plasmas)
    own = start_from(start, machine)
    return own and Seed(own.grid, own.own[0], own.plasmas, is_whole=False)
