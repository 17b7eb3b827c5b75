"""What an error check may learn of a trained network. It never sees the test split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from psiforge._base.arrays import Flags, Floats
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.surrogates.evaluation.metrics import METRICS
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.inputs.tensors import CaseTensors
from psiforge._src.surrogates.tasks.task import Task

MOST_CASES = 8192
_SOLVED_AT_ONCE = 1024


class Predictions(NamedTuple):
    """The network's fields for a few megabytes of cases, with their errors."""

    cases: CaseTable
    rows: Tensor
    psi: Tensor
    errors: Tensor  # relative L2, and 1 where that is NaN


@dataclass(frozen=True)
class Evidence:
    """A trained network with its data."""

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
        """The first cases that the network was trained on."""
        rows = self.task.rows(self.spec, self.dataset.examples(min(self.count, MOST_CASES)))
        return self.task.tensors(self.spec, torch.from_numpy(rows))

    def validation_errors(self) -> tuple[CaseTensors, Tensor]:
        """The first validation cases, and the network's error on each."""
        parts = [(each.rows, each.errors) for each in self.against_labels("validation", MOST_CASES)]
        rows, errors = map(torch.cat, zip(*parts, strict=True))
        return self.task.tensors(self.spec, rows), errors

    def against_labels(self, split: str, count: int) -> Iterator[Predictions]:
        """The predictions for so many of a split's first cases."""
        for cases, labels in self.dataset.read(split):
            yield self._predictions(cases[:count], labels[:count])
            if (count := count - len(cases)) <= 0:
                return

    def against_solver(self, rows: Tensor) -> Iterator[Predictions]:
        """The predictions for any rows of inputs, judged by new solutions."""
        problem = self.spec.problem
        assert problem.solver
        for part in rows.split(_SOLVED_AT_ONCE):
            cases = problem.table.from_array(part.double().numpy(), self.spec.inputs)
            solved = problem.solver.many(cases, self.dataset.grid, problem.solver.label_tolerance)
            yield self._predictions(cases, solved.psi)

    def _predictions(self, cases: CaseTable, labels: Floats) -> Predictions:
        psi = self.network(rows := self.task.scored_rows(self.spec, cases))[0]
        errors = np.nan_to_num(self.task.errors(psi, labels)[METRICS.index("rel_l2")], nan=1)
        return Predictions(cases, *map(torch.from_numpy, (rows, psi, errors)))
