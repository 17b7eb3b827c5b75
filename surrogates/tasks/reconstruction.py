"""The reconstruction task: from a machine's magnetic measurements to its flux map."""

import zlib
from typing import TYPE_CHECKING

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import Problem
from psiforge._src.factory.solver.reconstruction.fit import FEWEST_SENSORS
from psiforge._src.surrogates.inputs.noise import with_noise
from psiforge._src.surrogates.inputs.spec import InputSpec, SensorSpec
from psiforge._src.surrogates.tasks.task import Task

if TYPE_CHECKING:
    from torch import Tensor

    from psiforge._src.surrogates.inputs.tensors import CaseTensors


class Reconstruction(Task):
    """The network does the job of `reconstruct`. It learns from the signals of solved cases."""

    name = "reconstruction"

    def encodings(self, problem: Problem) -> tuple[str, ...]:
        if not issubclass(problem.table, MachineTable):
            raise InputError(
                f"A reconstruction learns from a machine's sensors, and these data hold "
                f"{problem.description}. Make a dataset with psiforge generate MACHINE."
            )
        machine = problem.table.machine
        if (count := len(machine.flux_loops) + len(machine.probes)) < FEWEST_SENSORS:
            raise InputError(
                f"The machine {machine.name!r} has {count} flux loops and probes, and a "
                f"reconstruction needs at least {FEWEST_SENSORS}. Add them to its file, and "
                "generate its dataset again."
            )
        return ("sensors",)

    def spec_type(self, problem: Problem) -> type[InputSpec]:
        return SensorSpec

    def rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        """Cases that no dataset gave their signals are solved. Those of a failed one are NaN."""
        assert isinstance(cases, MachineTable)
        solver = spec.problem.solver
        assert solver
        known = cases.known or cases.results_of(solver.many(cases, (9, 9), solver.label_tolerance))
        columns = cases.column("Ip"), cases.currents, known["flux_loops"], known["probes"]
        return np.column_stack(columns).astype(np.float32)

    def tensors(self, spec: InputSpec, rows: "Tensor") -> "CaseTensors":
        from psiforge._src.surrogates.inputs.sensors import SensorTensors  # torch is slow to import

        return SensorTensors.of(spec, rows)

    def scored_rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        """The noise follows from the cases, so that all models are scored on the same rows."""
        assert isinstance(spec, SensorSpec)
        random = np.random.default_rng(zlib.crc32(cases.values[:1].tobytes()))
        return with_noise(spec.machine, self.rows(spec, cases), random)
