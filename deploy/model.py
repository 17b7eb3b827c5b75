"""A trained model, as users call it."""

from collections.abc import Sequence
from functools import cached_property
from math import copysign
from typing import TYPE_CHECKING, Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.checks import check_choice
from psiforge._base.errors import InputError, SolveError
from psiforge._src.deploy.batch import AnsweredBatch, PredictedBatch
from psiforge._src.deploy.format.files import ARTIFACTS, ModelFiles
from psiforge._src.deploy.format.migration import checked_graph
from psiforge._src.deploy.guarded import network_equilibrium, solver_tolerance
from psiforge._src.deploy.runtimes.onnx import OnnxRuntime, SeparateCheck
from psiforge._src.deploy.runtimes.runtime import Runtime
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.arguments import as_cases, select, unchecked_cases
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.limits import DEFAULTS, EXAMPLE, PARAMETERS
from psiforge._src.factory.equilibrium.profiles import TransportProfiles
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.mesh.fitting import clip
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE, check_tolerance
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.evaluation.metrics import Predictor, split_errors

if TYPE_CHECKING:
    from psiforge._src.deploy.differentiable import FluxAtPoints
    from psiforge._src.surrogates.models.architecture import Architecture

RUNTIMES = ("onnx", "tensorrt", "cuda")
_ANY_SHAPE = "p′ and FF′, in a boundary that no horizontal line crosses more than twice"
_SINGLE, _UNKNOWN = np.dtype(np.float32), np.float64(np.nan)


class Model:
    def __init__(self, files: ModelFiles, runtime: str = "onnx") -> None:
        """Refuses a runtime that misses the model's stored answers."""
        self.files, self.card, self._spec = files, files.card, files.spec
        self.grid = (self._spec.grid[0], self._spec.grid[1])
        self.runtime = _open_runtime(files, runtime)
        precision = self.card[runtime]["precision"] if runtime in ARTIFACTS else "float32"
        name = f"This model's {runtime} runtime"
        self._rounding = files.answers.require(self.runtime, precision, name, InputError).max()
        self._flags_are_checked = files.checked or runtime != "tensorrt"  # an engine is as built
        self._any_shape, self._encode = self._spec.any_shape, self._spec.table.encoding
        self._names = self._spec.inputs
        self._columns = self._spec.table.positions(*self._names)
        # The nine parameters alone describe a case whose other parameters have their defaults.
        defaults = EXAMPLE | DEFAULTS
        self._default_row = np.array([[defaults.get(name, 0) for name in self._names]], np.float32)
        self._plain_widths = {len(self._names), *([] if self._any_shape else [len(PARAMETERS)])}
        if not self._spec.fixed.items() <= DEFAULTS.items():
            self._plain_widths = set()

    def __repr__(self) -> str:
        return f"<Model {self.card['architecture']}, for a {self.grid[0]} x {self.grid[1]} grid>"

    @cached_property
    def error_estimate(self) -> float:
        """The relative L2 error that 99% of the validation cases stayed within."""
        return float(self.card["scores"]["validation"]["rel_l2"]["p99"] + self._rounding)

    def predict(self, case: Case, tolerance: float | None = PREDICT_TOLERANCE) -> Equilibrium:
        """The network's answer if its estimated relative L2 error is within the tolerance, and
        otherwise the solver's. With None, always the network's.

        With a tolerance, only `psi` is the network's: q, the fields and all else that is derived
        from ψ come from a solve on first use. A case from profiles is solved for its p′ and FF′.
        """
        if not isinstance(case, Case):
            raise InputError(
                f"predict takes a Case, not a {type(case).__name__}. For many, call predict_many."
            )
        if tolerance is not None:
            check_tolerance(tolerance)
        solution = self._solution(case, tolerance)
        psi, estimates = self._estimated([_with_sources(case, solution)], tolerance)
        estimate = float(estimates[0])
        if tolerance is None or estimate <= tolerance:
            return network_equilibrium(case, psi[0], estimate, tolerance, solution)
        return solution or solve(case, self.grid, solver_tolerance(tolerance))

    def predict_many(self, cases: Any, tolerance: float | None = PREDICT_TOLERANCE) -> Batch:
        """As `predict`, for whatever solve_many takes, or for rows of the model's inputs."""
        if tolerance is not None:
            check_tolerance(tolerance)
        given = asked = as_cases(cases, self._names)
        solutions, failed = {}, []
        if not isinstance(given, CaseTable):
            for index, case in enumerate(given):
                try:
                    if solution := self._solution(case, tolerance):
                        solutions[index] = solution
                except SolveError:  # the solver will give its status
                    failed.append(index)
            asked = [_with_sources(case, solutions.get(n)) for n, case in enumerate(given)]
            for index in failed:
                asked[index] = Case.parametric(**EXAMPLE)  # only to hold its place
        psi, estimates = self._estimated(asked, tolerance)
        accepted = np.ones(len(psi), np.bool_) if tolerance is None else estimates <= tolerance
        accepted[failed] = False
        return AnsweredBatch(given, psi, estimates, accepted, tolerance, solutions)

    def flux(self, cases: Any, out: Floats | None = None) -> Batch:
        """The network alone, in a fixed time on one thread. A row is ok if it is in the trained
        range and its estimated error is within 0.5%.

        `out` is a float32 array of (n, *grid) that becomes the result's `psi`.
        """
        if not self._is_plain_array(cases):
            given = unchecked_cases(cases, self._names)
            table, held = self._encoded(given)
            psi, ok, estimates = self._run(given, table, held, self._checked_out(out, len(table)))
            return PredictedBatch(
                lambda: given,
                psi,
                ok & (estimates <= PREDICT_TOLERANCE),
                lambda: estimates,
                lambda: held & self._spec.contains(self._rows(table)),
            )
        # A control loop can't wait for a table.
        array = np.array(cases, ndmin=2)
        rows = self._default_row.repeat(len(array), 0)
        rows[:, : array.shape[1]] = array
        run = self.runtime.results if self._flags_are_checked else self._results
        psi, ok, *known = run(rows, self._checked_out(out, len(rows)))
        return PredictedBatch(
            lambda: unchecked_cases(array, self._names),
            psi,
            ok,
            lambda: known[0] if known else self._results(rows)[2],
            lambda: self._spec.contains(rows),
        )

    def inputs(self, cases: Any) -> Floats:
        """The rows that `flux` and an exported artifact take, for whatever solve_many does."""
        given = as_cases(cases, self._names)
        if not isinstance(given, CaseTable):
            given = [_with_sources(case, self._solution(case, None)) for case in given]
        return self._rows(self._encodable(given)[0])

    def torch(self, architecture: "str | type[Architecture] | None" = None) -> "FluxAtPoints":
        """A differentiable function of (parameters, R, Z). Give your own class again, if any."""
        if self._any_shape:
            raise InputError("torch() needs a model of the nine parameters, such as wide.")

        from psiforge._src.deploy.differentiable import FluxAtPoints
        from psiforge._src.deploy.format.definition import restore  # torch is slow to import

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
        return lambda cases: self.runtime(self._rows(self._encodable(cases)[0]))[0]

    def _solution(self, case: Case, tolerance: float | None) -> Equilibrium | None:
        """The solver's answer, if the network needs it for the case's p′ and FF′."""
        if self._any_shape and isinstance(case.profiles, TransportProfiles):
            return solve(case, self.grid, solver_tolerance(tolerance))
        return None

    def _estimated(self, cases: Sequence[Case], tolerance: float | None) -> tuple[Floats, Doubles]:
        """Fields and their estimated errors, which are NaN where nothing can be said."""
        table, held = self._encodable(cases) if tolerance is None else self._encoded(cases)
        psi, ok, estimates = self._run(cases, table, held)
        if tolerance is None and not ok.all():
            estimates[~self._spec.contains(self._rows(table))] = np.nan
        return psi, estimates

    def _encoded(self, cases: Sequence[Case]) -> tuple[CaseTable, Flags]:
        """A row for each case, and whether the model's inputs hold all of it."""
        table, held = self._encode(cases)
        for name, value in self._spec.fixed.items():
            held &= table.column(name) == value
        return table, held

    def _encodable(self, cases: Sequence[Case]) -> tuple[CaseTable, Flags]:
        table, held = self._encoded(cases)
        if not held.all():
            fixed = "".join(f", {name} = {value:g}" for name, value in self._spec.fixed.items())
            kind = _ANY_SHAPE if self._any_shape else f"parametric cases{fixed}"
            raise InputError(
                f"This network takes only {kind}. Let the solver answer, or train on a wider space."
            )
        return table, held

    def _rows(self, table: CaseTable) -> Floats:
        return table.values.take(self._columns, 1).astype(np.float32)

    def _run(
        self, cases: Sequence[Case], table: CaseTable, held: Flags, out: Floats | None = None
    ) -> tuple[Floats, Flags, Doubles]:
        """ψ, the flags and the estimated errors, for the cases themselves and not their rows."""
        psi, ok, of_rows = self._results(self._rows(table), out)
        estimates = np.where(held, of_rows, _UNKNOWN)
        if isinstance(table, ShapeTable) and cases is not table:
            cases = list(cases)
            estimates[held] += table[held].sampling_errors(select(cases, held))
            for case, field in zip(cases, psi, strict=True):  # a row has a boundary only nearly
                clip(case.boundary.outline, case.boundary.symmetric, copysign(1, case.Ip), field)
        return psi, ok, estimates

    def _results(self, rows: Floats, out: Floats | None = None) -> Sequence[np.ndarray]:
        """ψ, the checked flags and the estimated errors, whatever the runtime gives."""
        results = self.runtime.results(rows, out)
        if self.runtime.gives_estimates:
            return results
        return results[0], *self._separate_check(rows, *results)

    @cached_property
    def _separate_check(self) -> SeparateCheck:
        return SeparateCheck(self._spec, self.files.encoding)

    def _is_plain_array(self, cases: Any) -> bool:
        return (
            type(cases) is np.ndarray
            and cases.dtype.kind == "f"
            and 0 < cases.ndim <= 2
            and cases.shape[-1] in self._plain_widths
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


def _with_sources(case: Case, solution: Equilibrium | None) -> Case:
    """The case in terms of p′ and FF′."""
    return (solution and solution.tabulated_case) or case


def _open_runtime(files: ModelFiles, name: str) -> Runtime:
    check_choice("runtime", name, RUNTIMES)
    if name == "onnx":
        return OnnxRuntime(checked_graph(files), files.spec, files.encoding)
    if name == "cuda":
        from psiforge._src.deploy.format.definition import restore  # torch is slow to import
        from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime

        return TorchCudaRuntime(restore(files), files.spec, compiled=True)
    if name not in files.card:
        raise InputError("This model has no engine. Run psiforge deploy with --target tensorrt.")
    from psiforge._src.deploy.runtimes.tensorrt import TensorRtRuntime

    return TensorRtRuntime(files.content[ARTIFACTS[name]], files.card[name]["library"], files.spec)
