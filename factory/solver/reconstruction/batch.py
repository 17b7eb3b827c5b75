"""The reconstructions of many times."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers
from psiforge._base.errors import NoEquilibriumError
from psiforge._src.factory.equilibrium.machine_columns import MachineColumns
from psiforge._src.factory.equilibrium.reconstruction import Reconstruction, reconstruction_of
from psiforge._src.factory.machine.measurements import MeasurementSeries
from psiforge._src.factory.solver.free.level import level_of
from psiforge._src.factory.solver.free.locating import Landmarks, search
from psiforge._src.factory.solver.reconstruction.fit import CAUSES, Failure, Fit
from psiforge._src.factory.solver.reconstruction.maps import fit_on_map
from psiforge._src.factory.solver.reconstruction.problem import FitProblem


@dataclass(frozen=True, eq=False, repr=False)
class ReconstructionBatch(MachineColumns):
    """The reconstructions of a MeasurementSeries, as a Batch with a row for each time.

    `batch[i]` is that time's Reconstruction, and raises the cause if it has none.

    Attributes:
        measurements: The series.
        psi: The whole ψ [Wb/rad] over the machine's box, as float32 of shape (n, nR, nZ).
        status: For each time "ok", "no plasma", "few sensors", "stalled" or "poor fit".
        error_estimate: That of each Reconstruction.
        source: What answered each time: "solver" or "surrogate".
        fits: The solver's own records. A surrogate's row gets one when it is first needed.

    Example:
        >>> import psiforge as pf
        >>> signals = pf.solve(pf.FreeBoundaryCase.example()).signals()
        >>> series = pf.MeasurementSeries(signals.machine, [0 * signals.values, signals.values])
        >>> pf.reconstruct(series).status.tolist()
        ['no plasma', 'ok']
    """

    measurements: MeasurementSeries
    psi: Floats
    status: np.ndarray
    error_estimate: Doubles
    source: np.ndarray
    fits: list[Fit | Failure | None]

    def _fit_at(self, row: int) -> Fit | Failure:
        if (fit := self.fits[row]) is None:
            given = self.measurements[row]
            sigma = given.standard_deviations
            problem = FitProblem(given.machine, given.values, sigma, given.settings)
            self.fits[row] = fit = fit_on_map(problem, self.psi[row])
        return fit

    def _equilibrium_at(self, index: int) -> Reconstruction:
        if isinstance(fit := self._fit_at(index), Failure):
            raise NoEquilibriumError(f"Row {index}: {CAUSES[fit.status]}")
        estimate, source = float(self.error_estimate[index]), str(self.source[index])
        return reconstruction_of(self.measurements[index], fit, self.psi[index], estimate, source)

    def outcome(self, row: int) -> tuple[str, Reconstruction | None]:
        """Give one time's status and its equilibrium, without raising if it has none.

        Args:
            row: The time's place, from 0.

        Returns:
            "ok" and the Reconstruction, or the cause and None.
        """
        fit = self._fit_at(row)
        return (fit.status, None) if isinstance(fit, Failure) else ("ok", self._equilibrium_at(row))

    def _select(self, rows: Integers) -> Self:
        columns = self.psi, self.status, self.error_estimate, self.source
        fits = [self.fits[row] for row in rows.tolist()]
        return type(self)(self.measurements[rows], *(each[rows] for each in columns), fits)  # type: ignore[call-arg, arg-type]

    def _each(self, value: Callable[[Fit], Any], missing: Any) -> list[Any]:
        fits = map(self._fit_at, range(len(self)))
        return [missing if isinstance(fit, Failure) else value(fit) for fit in fits]

    @cached_property
    def cases(self) -> Sequence[Any]:  # type: ignore[override]
        """The FreeBoundaryCase that was found for each time, or None."""
        found = self._each(bool, False)
        return [self[row].case if found[row] else None for row in range(len(self))]

    @property
    def time(self) -> Doubles:
        """The time of each row [s]."""
        return self.measurements.time

    @cached_property
    def Ip(self) -> Doubles:
        """The fitted plasma current [A], of shape (n,)."""
        return np.array(self._each(lambda fit: fit.Ip, math.nan))

    @cached_property
    def chi_squared(self) -> Doubles:
        """χ², of shape (n,)."""
        return np.array(self._each(lambda fit: fit.chi_squared, math.nan))

    @cached_property
    def faulty(self) -> list[tuple[str, ...]]:
        """For each time, the names of the channels that contradict the others."""
        names = self.measurements.names
        return self._each(lambda fit: tuple(names[n] for n in fit.faulty), ())

    @cached_property
    def R(self) -> Doubles:
        """The major radii of each time's grid [m], of shape (n, nR)."""
        return np.tile(self.measurements.machine.box.lines(*self.psi.shape[1:])[0], (len(self), 1))

    @cached_property
    def Z(self) -> Doubles:
        """The heights of each time's grid [m], of shape (n, nZ)."""
        return np.tile(self.measurements.machine.box.lines(*self.psi.shape[1:])[1], (len(self), 1))

    @cached_property
    def _landmarks(self) -> Landmarks:
        machine, marks = self.measurements.machine, Landmarks.blank(len(self))
        for row in np.flatnonzero(self.ok).tolist():
            if isinstance(fit := self._fit_at(row), Fit):
                Ip = np.array([fit.Ip])
                mesh, plasmas = level_of(machine, fit.rung).mesh, fit.plasmas
                if self.source[row] == "surrogate":
                    mesh, plasmas, _ = search(machine, self.psi[row][None], Ip)
                marks.fill(np.array([row]), Landmarks.of(machine, mesh, plasmas, Ip))
        return marks

    def _column(self, name: str) -> np.ndarray:
        return getattr(self._landmarks, name)


def blank_batch(series: MeasurementSeries, psi: Floats) -> ReconstructionBatch:
    """A batch whose rows are still to be filled in."""
    count = len(series)
    status, source = np.full(count, "ok", "U12"), np.full(count, "solver", "U9")
    return ReconstructionBatch(series, psi, status, np.full(count, np.nan), source, [None] * count)
