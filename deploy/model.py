"""A trained model, as users call it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import copysign
from typing import TYPE_CHECKING, Any

import numpy as np

from deploy.batch import PredictedBatch
from deploy.files import ARTIFACTS, GRAPH, ModelFiles
from deploy.guarded import GuardedEquilibrium
from deploy.runtimes.onnx import OnnxRuntime
from deploy.runtimes.runtime import Runtime
from factory.arrays import Doubles, Flags, Floats
from factory.checks import check_choice
from factory.dataset.reader import Dataset
from factory.equilibrium.arguments import as_cases, unchecked_cases
from factory.equilibrium.batch import Batch
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.limits import DEFAULTS, EXAMPLE, PARAMETERS
from factory.equilibrium.profiles import TransportProfiles
from factory.equilibrium.table import Table
from factory.errors import InputError
from factory.mesh.fitting import clip
from factory.solver.guard import estimate_error, estimate_errors
from factory.solver.settings import DEFAULT_TOLERANCE, PREDICT_TOLERANCE, check_tolerance
from factory.solver.solve import solve, solve_many
from surrogates.encodings.traits import ENCODINGS
from surrogates.metrics import Predictor, split_errors

if TYPE_CHECKING:
    from deploy.differentiable import FluxAtPoints
    from surrogates.models.architecture import Architecture

RUNTIMES = ("onnx", "tensorrt", "cuda")
_ANY_SHAPE = "p′ and FF′, in a boundary that no horizontal line crosses more than twice"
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
        optional = [name for name in self._domain.inputs if name in DEFAULTS]
        self._default_row = np.array(
            [[*EXAMPLE.values(), *map(DEFAULTS.get, optional)]], np.float32
        )
        self._any_shape, self._encode = self._domain.any_shape, self._domain.table.encoding
        self._takes_arrays = self._domain.fixed.items() <= DEFAULTS.items() and not self._any_shape
        # Those that the columns of an array may have.
        self._names = PARAMETERS if self._any_shape else self._domain.inputs
        self._columns = self._domain.table.positions(*self._domain.inputs)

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
        if isinstance(case.profiles, TransportProfiles):
            solved = solve(case, self.grid, min(tolerance or 1, DEFAULT_TOLERANCE))
            assert solved.settled_case
            eq = self.predict(solved.settled_case, tolerance)
            if eq.source == "solver":
                return solved
            scale, settled = solved.profile_scale, solved.settled_case
            return replace(eq, case=case, profile_scale=scale, settled_case=settled)
        psi, estimates = self._estimated([case], tolerance)
        estimate = float(estimates[0])
        if tolerance is None:
            return Equilibrium(case, psi[0], estimate, "surrogate")
        finer = min(tolerance, DEFAULT_TOLERANCE)
        if estimate <= tolerance:
            return GuardedEquilibrium(case, psi[0], estimate, "surrogate", solver_tolerance=finer)
        return solve(case, self.grid, finer)

    def predict_many(self, cases: Any, tolerance: float | None = PREDICT_TOLERANCE) -> Batch:
        """As `predict`, for whatever solve_many takes."""
        given = as_cases(cases, self._names)
        psi, estimates = self._estimated(given, tolerance)
        vouched = np.ones(len(psi), np.bool_) if tolerance is None else estimates <= tolerance
        batch = PredictedBatch(lambda: given, psi, vouched, lambda: estimates)
        if tolerance and (rest := np.flatnonzero(~vouched).tolist()):
            left = given[~vouched] if isinstance(given, Table) else [given[i] for i in rest]
            batch.take_from(solve_many(left, self.grid, min(tolerance, DEFAULT_TOLERANCE)), rest)
        return batch

    def flux(self, cases: Any, out: Floats | None = None) -> Batch:
        """The network alone, in a fixed time on one thread. A row outside the trained range is not
        ok. `out` is a float32 array of (n, *grid) that becomes the result's `psi`."""
        inputs = self._names
        if self._is_plain_array(cases):  # as in a control loop, which can't wait for a table
            given: Any = np.array(cases, ndmin=2)
            rows = self._default_row.repeat(len(given), 0)
            rows[:, : given.shape[1]] = given
            psi, ok = self.runtime(rows, self._checked_out(out, len(rows)))
        else:
            given = unchecked_cases(cases, inputs)
            table, faithful = self._encode(given)
            psi, in_range = self._run(given, table, self._checked_out(out, len(table)))
            ok = in_range & faithful & self._has_fixed_values(table)
        return PredictedBatch(
            lambda: unchecked_cases(given, inputs), psi, ok, lambda: self.error_estimate
        )

    def inputs(self, cases: Any) -> Floats:
        """The rows that an exported artifact takes, for whatever solve_many does."""
        return self._rows(self._encodable(as_cases(cases, self._names)))

    def torch(self, architecture: "str | type[Architecture] | None" = None) -> "FluxAtPoints":
        """A differentiable function of (parameters, R, Z). Give your own class again, if any."""
        if self._any_shape:
            raise InputError("torch() needs a model of the nine parameters, such as wide.")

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
        table, faithful = self._encode(cases)
        psi, in_range = self._run(cases, table)
        if self._any_shape:
            rows = zip(cases, psi, faithful, strict=True)
            return psi, np.array([estimate_error(c, f) if ok else np.nan for c, f, ok in rows])
        estimates = estimate_errors(table.values, psi)
        if not ENCODINGS[self.files.encoding].scaled:
            # It need not meet the boundary condition, which the residual takes for granted.
            worst = self.card["scores"]["validation"]["rel_l2"]["max"]
            estimates = np.where(in_range, np.maximum(estimates, worst), np.nan)
        return psi, np.where(faithful, estimates, np.nan)

    def _unguarded(self, cases: Sequence[Case]) -> tuple[Floats, Flags]:
        return self._run(cases, self._encodable(cases))

    def _encodable(self, cases: Sequence[Case]) -> Table:
        table, faithful = self._encode(cases)
        if not (faithful & self._has_fixed_values(table)).all():
            fixed = "".join(f", {name} = {value:g}" for name, value in self._domain.fixed.items())
            kind = _ANY_SHAPE if self._any_shape else f"parametric cases{fixed}"
            raise InputError(
                f"This network takes only {kind}. Let the solver answer, or train on a wider space."
            )
        return table

    def _rows(self, table: Table) -> Floats:
        return table.values.take(self._columns, 1).astype(np.float32)

    def _run(
        self, cases: Sequence[Case], table: Table, out: Floats | None = None
    ) -> tuple[Floats, Flags]:
        psi, in_range = self.runtime(self._rows(table), out)
        if self._any_shape and cases is not table:  # the network knows a boundary only very nearly
            for case, field in zip(cases, psi, strict=True):
                clip(case.boundary.outline, case.boundary.symmetric, copysign(1, case.Ip), field)
        return psi, in_range

    def _has_fixed_values(self, table: Table) -> Flags | bool:
        if not (fixed := self._domain.fixed):
            return True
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
