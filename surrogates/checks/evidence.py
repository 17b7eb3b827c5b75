"""What an error check may learn of a trained network. It never sees the test split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.surrogates.evaluation.metrics import METRICS, split_errors
from psiforge._src.surrogates.inputs.families import tensors_of
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.tasks.task import Task

_MOST_CASES = 8192
_L2 = METRICS.index("rel_l2")


@dataclass(frozen=True)
class Evidence:
    """An error is relative L2, and counts as 1 where it is NaN."""

    spec: InputSpec
    task: Task
    network: Callable[[Floats], tuple[Floats, Flags]]  # from rows to fields and flags
    dataset: Dataset
    subset: int | None  # if the network trained on only so many of the first training cases

    @property
    def count(self) -> int:
        """How many cases the network was trained on."""
        return self.subset or self.dataset.summary().splits["train"]

    def training_cases(self) -> CaseTensors:
        """The first of those cases."""
        return self._tensors(self.dataset.examples(min(self.count, _MOST_CASES)))

    def validation_errors(self) -> tuple[CaseTensors, Tensor]:
        """The first validation cases, and the network's error on each."""

        def errors(cases: CaseTable, labels: Floats) -> Doubles:
            return self.task.errors(self.network(self.task.rows(self.spec, cases))[0], labels)

        scored = split_errors([errors], self.dataset, "validation", _MOST_CASES)
        return self._tensors(scored.cases), _as_tensor(scored.errors[0, _L2])

    def against_solver(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The network's fields for any rows of inputs, and their errors against new solutions."""
        problem, psi = self.spec.problem, self.network(rows.numpy())[0]
        assert problem.solver
        cases = problem.table.from_array(rows.double().numpy(), self.spec.inputs)
        solved = problem.solver.many(cases, psi.shape[1:], problem.solver.label_tolerance)
        return torch.from_numpy(psi), _as_tensor(self.task.errors(psi, solved.psi)[_L2])

    def _tensors(self, cases: CaseTable) -> CaseTensors:
        return tensors_of(self.spec, torch.from_numpy(self.task.rows(self.spec, cases)))


def _as_tensor(errors: Doubles) -> Tensor:
    return torch.from_numpy(np.nan_to_num(errors, nan=1))
