"""A trained model, as users call it."""

import pkgutil
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.errors import InputError, SolveError
from psiforge._src.deploy.batch import GuardedBatch, PredictedBatch, refusal
from psiforge._src.deploy.case_rows import CaseRows
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.guarded import guarded, solver_tolerance
from psiforge._src.deploy.machine_batch import GuardedMachineBatch, MachineBatch
from psiforge._src.deploy.network import Network
from psiforge._src.deploy.outputs.results import Outputs
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.factory.dataset.fields import regridded
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import EXAMPLE
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.settings import PREDICT_TOLERANCE, check_tolerance
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.evaluation.metrics import Score, split_errors
from psiforge._src.surrogates.tasks.reconstruction import Reconstruction

if TYPE_CHECKING:
    from psiforge._src.deploy.differentiable import FluxAtPoints
    from psiforge._src.deploy.outputs.compiled import CompiledOutputs
    from psiforge._src.surrogates.models.architecture import Architecture

_UNKNOWN = np.float64(np.nan)
_BATCHES: tuple[type[PredictedBatch], type[GuardedBatch]] = PredictedBatch, GuardedBatch
_MACHINE_BATCHES = MachineBatch, GuardedMachineBatch
_SUBCLASSES = {Reconstruction.name: "psiforge._src.deploy.sensor_model:SensorModel"}  # by task


class Model:
    """A trained surrogate. Get one from `load`. It can be pickled, and so sent to other processes.

    Args:
        files: The model as it is stored.
        runtime: onnx, tensorrt or cuda. One that misses the model's stored answers is refused.
            By default the graph runs as machine code, which the first call makes.

    Attributes:
        card: What the model is, how it was trained and how good it is.
        grid: The points of each field, in R and Z.
    """

    def __new__(cls, files: ModelFiles, runtime: str | None = None) -> "Model":
        """A task that takes no cases has a subclass, as `Path` gives a `PosixPath`."""
        subclass = _SUBCLASSES.get(files.task.name)
        return super().__new__(pkgutil.resolve_name(subclass) if subclass else cls)

    def __init__(self, files: ModelFiles, runtime: str | None = None) -> None:
        self.files, self.card, self._spec = files, files.card, files.spec
        self.grid = (self._spec.grid[0], self._spec.grid[1])
        self._network, self._rows = Network(files, runtime), CaseRows(files.spec, files.task)
        self.runtime = self._network.runtime
        self._kind = self._problem, self._task = self._spec.problem, files.task
        self._batch, self._guarded_batch = _MACHINE_BATCHES if self.machine else _BATCHES

    def __repr__(self) -> str:
        return f"<Model {self.card.architecture}, for a {self.grid[0]} x {self.grid[1]} grid>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (ModelFiles(self.card, self.files.content), self._network.name)

    @property
    def machine(self) -> Machine | None:
        """The machine whose free-boundary cases it takes, or None if it takes fixed boundaries."""
        return self._spec.machine

    @cached_property
    def error_estimate(self) -> float:
        """The relative L2 error that 99% of the validation cases stayed within."""
        return float(self.card.scores["validation"].rel_l2.p99 + self._network.rounding)

    def predict(self, case: Case, tolerance: float | None = PREDICT_TOLERANCE) -> Equilibrium:
        """Answer one case with the network if that is accurate enough, and otherwise solve it.

        With a tolerance, only `psi` is the network's: q, the fields and all else that is derived
        from ψ come from a solve on first use. A model of imported maps never uses the solver's ψ:
        it derives those from the network's, and refuses a case that the network can't answer.

        Args:
            case: The case. One from `Case.from_profiles` is first solved for its p′ and FF′.
            tolerance: On the estimated relative L2 error of ψ. With None, the network answers all.

        Returns:
            The equilibrium. Its `source` is "surrogate" or "solver".

        Raises:
            InputError: If the network must answer, and can't.
            SolveError: If the solver must answer, and can't.

        Example:
            >>> import psiforge as pf
            >>> case = pf.Case.parametric(
            ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2
            ... )
            >>> pf.load().predict(case).source
            'surrogate'
        """
        if not isinstance(case, Case | FreeBoundaryCase):
            raise InputError(
                f"predict takes a Case, not a {type(case).__name__}. For many, call predict_many."
            )
        if tolerance is not None:
            check_tolerance(tolerance)
        solution, solver = self._solution(case, tolerance), self._problem.solver
        asked = [_with_sources(case, solution)]
        psi, estimates = self._estimated(asked, tolerance)
        estimate = float(estimates[0])
        if tolerance is None or estimate <= tolerance:
            answer = self._task.equilibrium(case, psi[0], estimate, solution)
            if tolerance is None or solver is None:
                return answer
            return guarded(answer, solver, tolerance, solution)
        if solver is None:
            status = "inaccurate" if self._rows.in_trained_range(asked)[0] else "out of range"
            raise refusal("This case", status, self._problem)
        return solution or solver.one(case, self.grid, solver_tolerance(tolerance))

    def predict_many(self, cases: Any, tolerance: float | None = PREDICT_TOLERANCE) -> Batch:
        """Answer many cases as `predict` does.

        Args:
            cases: Whatever `solve_many` takes, or rows of the model's inputs.
            tolerance: On the estimated relative L2 error of ψ. With None, the network answers all.

        Returns:
            The batch. Its `source` says who answered each case. A case that nobody answers has a
            field of NaN, and its `status` says why.
        """
        if tolerance is not None:
            check_tolerance(tolerance)
        given = asked = self._rows.checked(cases)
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
        if self._problem.solver:
            results = psi, estimates, accepted
            return self._guarded_batch(self._kind, given, *results, tolerance, solutions)
        deferred = lambda: estimates, lambda: self._rows.in_trained_range(asked)
        return self._batch(self._kind, lambda: given, psi, accepted, *deferred, solutions)

    @overload
    def flux(self, cases: Any, out: Floats | None = None) -> Batch: ...
    @overload
    def flux(
        self, cases: Any, *, outputs: Any = None, points: Any = None, jacobian: bool = False
    ) -> Outputs: ...
    def flux(
        self,
        cases: Any,
        out: Floats | None = None,
        *,
        outputs: str | Sequence[str] | None = None,
        points: Any = None,
        jacobian: bool = False,
    ) -> Batch | Outputs:
        """Run the network alone, in a fixed time on one thread, as a control loop needs.

        The first call for each choice of outputs compiles it, which takes up to a few seconds.

        Args:
            cases: Whatever `predict_many` takes. An array of floats is the quickest. For q95,
                q_axis or beta_N, its rows are the model's inputs and then B0, or F_vacuum.
            out: A float32 array of (n, *grid) that becomes the result's `psi`.
            outputs: What to give in place of a batch, as `deploy` takes it.
            points: Rows of R and Z [m], or a file of them, at which to give psi_at, B_R and B_Z.
            jacobian: Whether to give each output's derivatives by the inputs too.

        Returns:
            The batch, or with any of the last three arguments the Outputs. A case is ok if it is in
            the trained range and its estimated error is within 0.5%, or for a reconstruction if
            its misfit is within 4%. All of any other is NaN.

        Example:
            >>> import psiforge as pf
            >>> case = pf.Case.parametric(
            ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
            ... )
            >>> found = pf.load().flux(case, outputs=["q95", "li3"])
            >>> bool(found.ok[0]), round(float(found.q95[0] / pf.solve(case).q(0.95)), 2)
            (True, 1.0)
        """
        if outputs is not None or points is not None or jacobian:
            if out is not None:
                raise InputError("out holds only a batch's psi. With outputs, leave it out.")
            return self._outputs(cases, Selection.of(outputs, points, jacobian)).blanked()
        return self._fields(cases, out)

    def _fields(self, cases: Any, out: Floats | None) -> Batch:
        if not self._rows.is_plain_array(cases):
            given = self._rows.unchecked(cases)
            table, held = self._rows.encoded(given)
            psi, ok, estimates = self._run(given, table, held, out)
            return self._batch(
                self._kind,
                lambda: given,
                psi,
                ok & (estimates <= PREDICT_TOLERANCE),
                lambda: estimates,
                lambda: held & self._spec.contains(self._rows.of(table)),
            )
        array = np.array(cases, ndmin=2)
        rows = self._rows.completed(array)
        psi, ok, *known = self._network.quick_results(rows, out)
        return self._batch(
            self._kind,
            lambda: self._rows.unchecked(array),
            psi,
            ok,
            lambda: known[0] if known else self._network.results(rows)[2],
            lambda: self._spec.contains(rows),
        )

    def inputs(self, cases: Any) -> Floats:
        """Make the rows that `flux` and an exported artifact take.

        Args:
            cases: Whatever `solve_many` takes.

        Returns:
            A float32 array with a row for each case, and the columns `card.inputs`, in SI units.
        """
        given = self._rows.checked(cases)
        if not isinstance(given, CaseTable):
            given = [_with_sources(case, self._solution(case, None)) for case in given]
        return self._rows.of(self._rows.encodable(given)[0])

    def torch(self, architecture: "str | type[Architecture] | None" = None) -> "FluxAtPoints":
        """Get a model of the nine parameters, or of a machine, as a differentiable torch module.

        Args:
            architecture: The model's class again, if it is one of your own.

        Returns:
            A function of (parameters, R, Z) that gives ψ [Wb/rad] at those points [m]. A machine's
            also has `flux` and `shape` for rows of inputs, and `response` for a case.
        """
        from psiforge._src.deploy.differentiable import ParametricFlux  # torch is slow to import
        from psiforge._src.deploy.format.definition import restore

        surrogate = restore(self.files, architecture)
        if self.machine is None:
            return ParametricFlux(surrogate)
        from psiforge._src.deploy.responses import MachineFlux

        return MachineFlux(surrogate, self.inputs)

    def score(self, dataset: Dataset, split: str, cases: int | None = None) -> Score:
        """Measure the network's errors on a dataset, as `evaluate` does.

        Args:
            dataset: The dataset.
            split: train, validation or test.
            cases: Score only so many of the split's first cases.
        """
        return split_errors([self.errors], dataset, split, cases).summary(0)

    def errors(self, cases: CaseTable, labels: Floats) -> Doubles:
        """Measure the network's errors on some cases, in or out of its trained range.

        Args:
            cases: The cases, as `Dataset.read` gives them.
            labels: Their fields [Wb/rad], on any grid over their boxes.

        Returns:
            Three rows: each case's relative L1 error, its relative L2 error, and its MAE [Wb/rad].
            A machine's model adds two, which a Score calls `in_plasma` and `boundary`.

        Raises:
            InputError: If the network does not take such cases.
        """
        psi = self.runtime(self._task.scored_rows(self._spec, self._rows.encodable(cases)[0]))[0]
        psi = regridded(cases, psi, labels.shape[1:])
        return np.vstack(
            [self._task.errors(psi, labels), *self._problem.errors(cases, psi, labels)]
        )

    def _solution(self, case: Case, tolerance: float | None) -> Equilibrium | None:
        """The solver's answer, if the network needs it for the case's p′ and FF′."""
        if self._problem.needs_solution(case):
            return solve(case, self.grid, solver_tolerance(tolerance))
        return None

    def _estimated(self, cases: Sequence[Case], tolerance: float | None) -> tuple[Floats, Doubles]:
        """Fields and their estimated errors, which are NaN where nothing can be said."""
        table, held = (
            self._rows.encodable(cases) if tolerance is None else self._rows.encoded(cases)
        )
        psi, ok, estimates = self._run(cases, table, held)
        # Only an equation can vouch for a field beyond the trained range.
        if (tolerance is None or self._problem.solver is None) and not ok.all():
            estimates[~self._spec.contains(self._rows.of(table))] = np.nan
        return psi, estimates

    def _run(
        self, cases: Sequence[Case], table: CaseTable, held: Flags, out: Floats | None = None
    ) -> tuple[Floats, Flags, Doubles]:
        """ψ, the flags and the estimated errors, for the cases themselves and not their rows."""
        psi, ok, of_rows = self._network.results(self._rows.of(table), out)
        estimates = np.where(held, of_rows, _UNKNOWN)
        if cases is not table:
            self._problem.adapt(cases, table, held, psi, estimates)
        return psi, ok, estimates

    def _outputs(self, cases: Any, selection: Selection) -> Outputs:
        program = self._network.program(selection)
        is_array = type(cases) is np.ndarray and cases.dtype.kind in "fiu" and 0 < cases.ndim <= 2
        if is_array and cases.shape[-1] == len(program.inputs) and self._rows.takes_arrays:
            return program.for_rows(np.atleast_2d(cases))
        return self._outputs_of_cases(program, cases)

    def _outputs_of_cases(self, program: "CompiledOutputs", cases: Any) -> Outputs:
        given = self._rows.unchecked(cases)
        table, held = self._rows.encoded(given)
        found = program.for_cases(self._rows.of(table), given)
        if given is not table:  # what a row misses of its case adds to the error
            estimates = found.error_estimate.astype(np.float64)
            psi = found.get("psi", np.zeros((len(table), 9, 9), np.float32))  # the least grid
            self._problem.adapt(given, table, held, psi, estimates)
            held &= (estimates <= PREDICT_TOLERANCE) | (estimates == found.error_estimate)
            found.error_estimate[:] = estimates
        found.ok[~held] = False
        return found


def _with_sources(case: Case, solution: Equilibrium | None) -> Case:
    """The case in terms of p′ and FF′."""
    return (solution and solution.settled_case) or case
