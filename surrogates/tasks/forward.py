"""The forward task: from a case to its flux map."""

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import Problem
from psiforge._src.surrogates.inputs.spec import InputSpec, MachineSpec
from psiforge._src.surrogates.tasks.task import Task


class Forward(Task):
    """The network does the solver's job."""

    name = "forward"

    def encodings(self, problem: Problem) -> tuple[str, ...]:
        return problem.encodings

    def spec_type(self, problem: Problem) -> type[InputSpec]:
        return MachineSpec if issubclass(problem.table, MachineTable) else InputSpec

    def rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        return cases.values.take(spec.columns, 1).astype(np.float32)
