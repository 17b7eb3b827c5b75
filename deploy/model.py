"""A trained model, as users call it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from deploy.batch import PredictedBatch
from deploy.files import ARTIFACTS, GRAPH, ModelFiles
from deploy.runtimes.onnx import OnnxRuntime
from deploy.runtimes.runtime import Runtime
from factory.arrays import Doubles, Flags, Floats
from factory.dataset.reader import Dataset
from factory.equilibrium.batch import Batch
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.limits import DEFAULTS, EXAMPLE, PARAMETERS, check_choice
from factory.equilibrium.table import CaseTable, as_cases, unchecked_cases
from factory.errors import InputError
from factory.solver.guard import estimate_errors
from factory.solver.settings import DEFAULT_TOLERANCE, PREDICT_TOLERANCE, check_tolerance
from factory.solver.solve import solve, solve_many
from surrogates.metrics import Predictor, split_errors

if TYPE_CHECKING:
    from deploy.differentiable import FluxAtPoints
    from surrogates.models.architecture import Architecture

RUNTIMES = ("onnx", "tensorrt", "cuda")
_SINGLE = np.dtype(np.float32)


class Model:
    def __init__(self, files: ModelFiles, runtime: str = "onnx") -> None:
        """Refuses a runtime that misses the model's stored answers."""
        self.files, self.card, self._domain = files, files.card, files.domain
        self.grid = (self._domain.grid[0], self._domain.grid[1])
        self.runtime = _open_runtime(files, runtime)
        precision = self.card[runtime]["precision"] if runtime in ARTIFACTS else "float32"
        name = f"This model's {runtime} runtime"
        self._rounding = files.answers.require(self.runtime, precision, name, InputError).max()
        # The nine parameters alone describe a case whose other parameters have their defaults.
        optional = self._domain.inputs[len(PARAMETERS) :]
        self._default_row = np.array(
            [[*EXAMPLE.values(), *map(DEFAULTS.get, optional)]], np.float32
        )
        self._takes_arrays = self._domain.fixed.items() <= DEFAULTS.items()

    def __repr__(self) -> str:
        return f"<Model {self.card['architecture']}, for a {self.grid[0]} x {self.grid[1]} grid>"

    @cached_property
    def error_estimate(self) -> float:
        """The relative L2 error that 99% of the validation cases stayed within."""
        return float(self.card["scores"]["validation"]["rel_l2"]["p99"] + self._rounding)

    def predict(self, case: Case, tolerance: float | None = PREDICT_TOLERANCE) -> Equilibrium:
        """The network's answer if its estimated relative L2 error is within the tolerance, and
        otherwise the solver's. With None, always the network's."""
        if not isinstance(case, Case):
            raise InputError(
                f"predict takes a Case, not a {type(case).__name__}. For many, call predict_many."
            )
        psi, estimates = self._estimated([case], tolerance)
        estimate = float(estimates[0])
        if tolerance is None or estimate <= tolerance:
            return Equilibrium(case, psi[0], estimate, "surrogate")
        return solve(case, self.grid, min(tolerance, DEFAULT_TOLERANCE))

    def predict_many(self, cases: Any, tolerance: float | None = PREDICT_TOLERANCE) -> Batch:
        """As `predict`, for whatever solve_many takes."""
        given = as_cases(cases, self._domain.inputs)
        psi, estimates = self._estimated(given, tolerance)
        vouched = np.ones(len(psi), np.bool_) if tolerance is None else estimates <= tolerance
        batch = PredictedBatch(lambda: given, psi, vouched, lambda: estimates)
        if tolerance and (rest := np.flatnonzero(~vouched).tolist()):
            left = given[~vouched] if isinstance(given, CaseTable) else [given[i] for i in rest]
            batch.take_from(solve_many(left, self.grid, min(tolerance, DEFAULT_TOLERANCE)), rest)
        return batch

    def flux(self, cases: Any, out: Floats | None = None) -> Batch:
        """The network alone, in a fixed time on one thread. A row outside the trained range is not
        ok. `out` is a float32 array of (n, *grid) that becomes the result's `psi`."""
        inputs = self._domain.inputs
        if self._is_plain_array(cases):  # as in a control loop, which can't wait for a table
            given: Any = np.array(cases, ndmin=2)
            rows = self._default_row.repeat(len(given), 0)
            rows[:, : given.shape[1]] = given
            psi, ok = self.runtime(rows, self._checked_out(out, len(rows)))
        else:
            given = unchecked_cases(cases, inputs)
            table, parametric = _as_table(given)
            psi, in_range = self._run(table, self._checked_out(out, len(table)))
            ok = in_range & parametric & self._has_fixed_values(table)
        return PredictedBatch(
            lambda: unchecked_cases(given, inputs), psi, ok, lambda: self.error_estimate
        )

    def torch(self, architecture: "str | type[Architecture] | None" = None) -> "FluxAtPoints":
        """A differentiable function of (parameters, R, Z). Give your own class again, if any."""
        from deploy.definition import restore  # torch is slow to import
        from deploy.differentiable import FluxAtPoints

        return FluxAtPoints(restore(self.files, architecture))

    def score(self, dataset: Dataset, split: str, cases: int | None = None) -> dict[str, Any]:
        """The network's errors on a split, or on as many of its first cases as are given."""
        return split_errors([self.network_for(dataset)], dataset, split, cases).summary(0)

    def network_for(self, dataset: Dataset) -> Predictor:
        """The network as a function of that dataset's cases, in or out of its trained range."""
        if dataset.grid != self.grid:
            raise InputError(
                f"{dataset.folder} has the grid {dataset.grid}, and the model {self.grid}. "
                f"Generate a dataset with --grid {self.grid[0]}x{self.grid[1]}."
            )
        return lambda cases: self._unguarded(cases)[0]

    def _estimated(self, cases: Sequence[Case], tolerance: float | None) -> tuple[Floats, Doubles]:
        """Fields and their estimated errors, which are NaN where nothing can be said."""
        if tolerance is None:
            psi, in_range = self._unguarded(cases)
            return psi, np.where(in_range, self.error_estimate, np.nan)
        check_tolerance(tolerance)
        table, parametric = _as_table(cases)
        psi, in_range = self._run(table)
        estimates = estimate_errors(table.values, psi)
        if self.files.encoding == "paper":
            # It need not meet the boundary condition, which the residual takes for granted.
            worst = self.card["scores"]["validation"]["rel_l2"]["max"]
            estimates = np.where(in_range, np.maximum(estimates, worst), np.nan)
        return psi, np.where(parametric, estimates, np.nan)

    def _unguarded(self, cases: Sequence[Case]) -> tuple[Floats, Flags]:
        table, parametric = _as_table(cases)
        if not (parametric & self._has_fixed_values(table)).all():
            fixed = "".join(f", {name} = {value:g}" for name, value in self._domain.fixed.items())
            raise InputError(
                f"This network takes only parametric cases{fixed}. "
                "Let the solver answer, or train on a wider space."
            )
        return self._run(table)

    def _run(self, table: CaseTable, out: Floats | None = None) -> tuple[Floats, Flags]:
        return self.runtime(table.columns(self._domain.inputs).astype(np.float32), out)

    def _has_fixed_values(self, table: CaseTable) -> Flags:
        fixed = self._domain.fixed
        return np.all(table.columns(fixed) == list(fixed.values()), axis=1)

    def _is_plain_array(self, cases: Any) -> bool:
        return (
            self._takes_arrays
            and type(cases) is np.ndarray
            and cases.dtype.kind == "f"
            and 0 < cases.ndim <= 2
            and cases.shape[-1] in (len(PARAMETERS), len(self._domain.inputs))
        )

    def _checked_out(self, out: Floats | None, count: int) -> Floats | None:
        shape = (count, *self.grid)
        if out is None or (
            isinstance(out, np.ndarray)
            and (out.shape, out.dtype, out.flags.writeable) == (shape, _SINGLE, True)
        ):
            return out
        found = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out)
        raise InputError(f"out is {found}. It must be writable: np.empty({shape}, np.float32).")


def _open_runtime(files: ModelFiles, name: str) -> Runtime:
    check_choice("runtime", name, RUNTIMES)
    if name == "onnx":
        return OnnxRuntime(files.content[GRAPH], files.domain, files.encoding)
    if name == "cuda":
        from deploy.definition import restore  # torch is slow to import
        from deploy.runtimes.torch import TorchCudaRuntime

        return TorchCudaRuntime(restore(files), files.domain, compiled=True)
    if name not in files.card:
        raise InputError("This model has no engine. Run psiforge deploy with --target tensorrt.")
    from deploy.runtimes.tensorrt import TensorRtRuntime

    return TensorRtRuntime(
        files.content[ARTIFACTS[name]], files.card[name]["library"], files.domain
    )


def _as_table(cases: Sequence[Case]) -> tuple[CaseTable, Flags]:
    """A row for every case, and which rows are real: the others hold a stand-in."""
    if isinstance(cases, CaseTable):
        return cases, np.ones(len(cases), np.bool_)
    rows = [case.parameters for case in cases]
    real = np.array([row is not None for row in rows], np.bool_)
    return CaseTable.from_rows([row or EXAMPLE for row in rows]), real
