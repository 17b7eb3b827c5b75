"""A trained model, as users call it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deploy.files import ModelFiles
from deploy.onnx_runtime import OnnxRuntime
from factory.arrays import Flags, Floats
from factory.dataset.reader import Dataset
from factory.equilibrium.batch import Batch
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.limits import EXAMPLE
from factory.equilibrium.table import CaseTable, as_cases
from factory.errors import InputError
from factory.solver.settings import DEFAULT_TOLERANCE, PREDICT_TOLERANCE, check_tolerance
from factory.solver.solve import solve, solve_many
from surrogates.metrics import Predictor, split_errors

_OUT_OF_RANGE = "out of range"


class Model:
    def __init__(self, files: ModelFiles) -> None:
        self.files, self.card, self._domain = files, files.card, files.domain
        self.grid = (self._domain.grid[0], self._domain.grid[1])
        self._runtime = OnnxRuntime(files.graph, self.card["recipe"]["encoding"])

    def __repr__(self) -> str:
        return f"<Model {self.card['architecture']}, for a {self.grid[0]} x {self.grid[1]} grid>"

    @property
    def error_estimate(self) -> float:
        """The relative L2 error that 99% of the validation cases stayed within."""
        return float(self.card["scores"]["validation"]["rel_l2"]["p99"])

    def predict(self, case: Case, tolerance: float | None = PREDICT_TOLERANCE) -> Equilibrium:
        """The network's answer if the case is in its trained range and its `error_estimate` is
        within the tolerance, and otherwise the solver's. With None, always the network's."""
        if not isinstance(case, Case):
            raise InputError(
                f"predict takes a Case, not a {type(case).__name__}. For many, call predict_many."
            )
        batch = self._network_batch(as_cases(case), tolerance)
        return batch[0] if batch.ok[0] else solve(case, self.grid, _solver_tolerance(tolerance))

    def predict_many(self, cases: Any, tolerance: float | None = PREDICT_TOLERANCE) -> Batch:
        """As `predict`, for whatever solve_many takes."""
        batch = self._network_batch(as_cases(cases), tolerance)
        rest = np.flatnonzero(batch.status != "ok")
        if len(rest):
            given = batch.cases
            unanswered = (
                given[rest]
                if isinstance(given, CaseTable)
                else [given[index] for index in rest.tolist()]
            )
            solved = solve_many(unanswered, self.grid, _solver_tolerance(tolerance))
            for name in ("psi", "status", "error_estimate", "source"):
                getattr(batch, name)[rest] = getattr(solved, name)
            batch.solved.update((index, (solved, row)) for row, index in enumerate(rest.tolist()))
        return batch

    def flux(self, cases: Any) -> Batch:
        """The network alone, which never solves. A case outside the trained range is not ok."""
        cases = as_cases(cases)
        return self._batch(cases, *self._run(cases))

    def score(self, dataset: Dataset, split: str, cases: int | None = None) -> dict[str, Any]:
        """The network's errors on a split, or on about as many of its first cases as are given."""
        return split_errors([self.network_for(dataset)], dataset, split, cases).summary(0)

    def network_for(self, dataset: Dataset) -> Predictor:
        """The network as a function of that dataset's cases, in or out of its trained range."""
        if dataset.grid != self.grid:
            raise InputError(
                f"{dataset.folder} has the grid {dataset.grid}, and the model {self.grid}. "
                f"Generate a dataset with --grid {self.grid[0]}x{self.grid[1]}."
            )
        return lambda cases: self._run(cases, every_case=True)[0]

    def _network_batch(self, cases: Sequence[Case], tolerance: float | None) -> "_PredictedBatch":
        psi, in_range = self._run(cases, every_case=tolerance is None)
        if tolerance is not None:
            check_tolerance(tolerance)
            return self._batch(cases, psi, in_range & (self.error_estimate <= tolerance))
        batch = self._batch(cases, psi, np.ones_like(in_range))
        batch.error_estimate[~in_range] = np.nan  # validation says nothing about these
        return batch

    def _batch(self, cases: Sequence[Case], psi: Floats, ok: Flags) -> "_PredictedBatch":
        psi[~ok] = np.nan
        status, estimates = (
            np.where(ok, "ok", _OUT_OF_RANGE),
            np.where(ok, self.error_estimate, np.nan),
        )
        return _PredictedBatch(cases, psi, status, estimates, np.full(len(cases), "surrogate"), {})

    def _run(self, cases: Sequence[Case], every_case: bool = False) -> tuple[Floats, Flags]:
        """Fields, and which cases are in range. One that the inputs can't describe is not."""
        table, described = _as_table(cases)
        for name, value in self._domain.fixed.items():
            described &= table.column(name) == value
        if every_case and not described.all():
            fixed = "".join(f", {name} = {value:g}" for name, value in self._domain.fixed.items())
            raise InputError(
                f"This network takes only parametric cases{fixed}. "
                "Let the solver answer, or train on a wider space."
            )
        psi, in_range = self._runtime(table.columns(self._domain.inputs))
        return psi, in_range & described


def _solver_tolerance(tolerance: float | None) -> float:
    return min(tolerance or DEFAULT_TOLERANCE, DEFAULT_TOLERANCE)


def _as_table(cases: Sequence[Case]) -> tuple[CaseTable, Flags]:
    """A row for every case, and which rows are real: the others hold a stand-in."""
    if isinstance(cases, CaseTable):
        return cases, np.ones(len(cases), np.bool_)
    rows = [case.parameters for case in cases]
    return CaseTable.from_rows([row or EXAMPLE for row in rows]), np.array(
        [row is not None for row in rows]
    )


@dataclass(frozen=True, eq=False, repr=False)
class _PredictedBatch(Batch):
    solved: dict[int, tuple[Batch, int]]  # where the cases that the solver answered came from

    def __getitem__(self, index: int) -> Equilibrium:
        index = range(len(self))[index]
        if index in self.solved:
            batch, row = self.solved[index]
            return batch[row]
        if self.status[index] != "ok":
            raise InputError(
                f"Case {index} is outside the model's trained range. Call predict to solve it."
            )
        estimate = float(self.error_estimate[index])
        return Equilibrium(self.cases[index], self.psi[index], estimate, "surrogate")
