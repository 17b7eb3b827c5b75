"""A trained model that reconstructs the flux from a machine's magnetic measurements."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Integers
from psiforge._base.errors import InputError
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.outputs.results import Outputs
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.reconstruction import FailedReconstruction, Reconstruction
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import Measurements, MeasurementSeries
from psiforge._src.factory.solver.reconstruction.batch import ReconstructionBatch
from psiforge._src.factory.solver.reconstruction.solve import from_map, from_maps, reconstruct
from psiforge._src.factory.solver.settings import check_tolerance
from psiforge._src.surrogates.inputs.noise import MOST_MISFIT

if TYPE_CHECKING:
    from psiforge._src.deploy.differentiable import FluxAtPoints
    from psiforge._src.deploy.outputs.compiled import CompiledOutputs
    from psiforge._src.surrogates.models.architecture import Architecture


class SensorModel(Model):
    """A Model of the task "reconstruction". It takes measurements where others take cases.

    Its estimate is a misfit: the share of the signals that its flux leaves unexplained. A
    free-boundary case stands for the exact signals of its solution.
    """

    @property
    def machine(self) -> Machine:
        """The machine whose measurements it takes."""
        assert self._spec.machine
        return self._spec.machine

    def predict(  # type: ignore[override]
        self, case: Measurements | FreeBoundaryCase, tolerance: float | None = MOST_MISFIT
    ) -> Reconstruction | FailedReconstruction:
        """Answer one time with the network, or if its misfit is too large, with `reconstruct`.

        Args:
            case: The measurements.
            tolerance: On the misfit. With None, the network answers all.

        Returns:
            What `reconstruct` returns. Its `source` is "surrogate" or "solver".
        """
        if not isinstance(case, Measurements | FreeBoundaryCase):
            raise InputError(
                f"This model's predict takes Measurements, not a {type(case).__name__}. Use "
                "read_measurements. For many times, call predict_many."
            )
        given = case if isinstance(case, Measurements) else self._series([case])[0]
        psi, misfits, flagged = self._judged(self.inputs(given), tolerance)
        if not flagged[0]:
            answer = from_map(given, psi[0], float(misfits[0]))
            if answer.ok or tolerance is None:
                return answer
        return reconstruct(given, psi[0])

    def predict_many(
        self, cases: Any, tolerance: float | None = MOST_MISFIT
    ) -> ReconstructionBatch:
        """Answer many times as `predict` does.

        Args:
            cases: A MeasurementSeries, a list of Measurements, or rows of the model's inputs.
            tolerance: On the misfit. With None, the network answers all.

        Returns:
            The batch. Its `source` says who answered each time.
        """
        series = self._series(cases)
        return from_maps(series, *self._judged(self.inputs(series), tolerance))

    def inputs(self, cases: Any) -> Floats:
        """Make the rows that `flux` and an exported artifact take.

        Args:
            cases: Whatever `flux` takes.

        Returns:
            A float32 array with a row for each time, and the columns `card.inputs`, in SI units.
            A dead channel is NaN.
        """
        if isinstance(cases, Measurements):
            cases = self._own(cases).values
        elif not self._rows.is_plain_array(cases):
            cases = self._series(cases).values
        return np.array(cases, np.float32, ndmin=2)

    def torch(self, architecture: "str | type[Architecture] | None" = None) -> "FluxAtPoints":
        """Get the model as a differentiable torch module.

        Args:
            architecture: The model's class again, if it is one of your own.

        Returns:
            A function of (rows of inputs, R, Z) that gives ψ [Wb/rad] at those points [m].
        """
        from psiforge._src.deploy.format.definition import restore  # torch is slow to import
        from psiforge._src.deploy.responses import WholeFlux

        return WholeFlux(restore(self.files, architecture))

    def _fields(self, cases: Any, out: Floats | None) -> ReconstructionBatch:
        rows = self.inputs(cases)
        psi, ok, misfits = self._network.results(rows, out)
        given = rows if isinstance(cases, np.ndarray) else cases
        return NetworkBatch(lambda: self._series(given), psi, ok, misfits)

    def _outputs_of_cases(self, program: "CompiledOutputs", cases: Any) -> Outputs:
        series = self._series(cases)
        return program.for_rows(program.with_field(series.values, series.F_vacuum))

    def _judged(self, rows: Floats, tolerance: float | None) -> tuple[Floats, Doubles, Flags]:
        """The fields, their misfits, and which of them the solver must answer."""
        psi, _, misfits = self._network.results(rows)
        if tolerance is None:
            return psi, misfits, np.zeros(len(rows), np.bool_)
        check_tolerance(tolerance)
        return psi, misfits, ~((misfits <= tolerance) & self._spec.contains(rows))

    def _series(self, given: Any) -> MeasurementSeries:
        if isinstance(given, Measurements | FreeBoundaryCase):
            given = [given]
        if isinstance(given, np.ndarray):
            return MeasurementSeries(self.machine, np.atleast_2d(given))
        first = given[0] if isinstance(given, list | tuple) and given else None
        if isinstance(given, CaseTable) or isinstance(first, FreeBoundaryCase):
            table: MachineTable = self._rows.encodable(given)[0]  # type: ignore[assignment]
            field = table.column("F_vacuum")
            return MeasurementSeries(
                self.machine, self._rows.of(table).astype(np.float64), F_vacuum=field
            )
        return self._own(MeasurementSeries.of(given))

    def _own[Given: (Measurements, MeasurementSeries)](self, given: Given) -> Given:
        if given.machine != self.machine:
            raise InputError(
                f"This model takes only measurements of the machine {self.machine.name!r}, and was "
                f"given those of {given.machine.name!r}, whose coils, limiter or sensors differ. "
                "Read them with model.machine, or call reconstruct."
            )
        return given


class NetworkBatch(ReconstructionBatch):
    """The network's fields alone. All but `psi` and `ok` are worked out on first use."""

    def __init__(
        self, read: Callable[[], MeasurementSeries], psi: Floats, ok: Flags, misfits: Doubles
    ) -> None:
        vars(self).update(_read=read, psi=psi, ok=ok, error_estimate=misfits)
        if np.count_nonzero(ok) < len(ok):
            psi[~ok] = np.nan

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"measurements": self.measurements, "_read": None}  # holds the model

    @cached_property
    def measurements(self) -> MeasurementSeries:
        return vars(self)["_read"]()

    @cached_property
    def status(self) -> np.ndarray:  # type: ignore[override]
        return np.where(self.ok, "ok", "unexplained")

    @cached_property
    def source(self) -> np.ndarray:  # type: ignore[override]
        return np.full(len(self), "surrogate")

    @cached_property
    def fits(self) -> list[Any]:
        return [None] * len(self)

    def _equilibrium_at(self, index: int) -> Reconstruction:
        if not self.ok[index]:
            raise InputError(
                f"The network's flux for row {index} does not explain the measurements. "
                "Call predict, which hands such a row to reconstruct."
            )
        return super()._equilibrium_at(index)

    def _select(self, rows: Integers) -> "NetworkBatch":
        series, misfits = self.measurements[rows], self.error_estimate[rows]
        return NetworkBatch(lambda: series, self.psi[rows], self.ok[rows], misfits)
