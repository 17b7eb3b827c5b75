"""What every task provides. docs/code_layout.md shows how to add one."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.maps import equilibrium_of
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import CaseSet, Problem
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.evaluation.metrics import case_errors
from psiforge._src.surrogates.inputs.spec import InputSpec

if TYPE_CHECKING:
    from torch import Tensor

    from psiforge._src.surrogates.encodings.encoding import Encoding
    from psiforge._src.surrogates.inputs.tensors import CaseTensors
    from psiforge._src.surrogates.models.architecture import Architecture


class Task(ABC):
    """What a network sees and predicts. Importing a task must not import torch."""

    name: ClassVar[str]  # in cards, and for `--task`

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(self.name)

    @abstractmethod
    def encodings(self, problem: Problem) -> tuple[str, ...]:
        """Those that a network may have, with the default first. Refuses data of no use to it."""

    @abstractmethod
    def spec_type(self, problem: Problem) -> type[InputSpec]:
        """The class that describes the inputs of that problem's models."""

    @abstractmethod
    def rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        """What the model is shown of those cases."""

    def scored_rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        """The rows on which a model is scored, with any noise that its users' rows would have."""
        return self.rows(spec, cases)

    def tensors(self, spec: InputSpec, rows: "Tensor") -> "CaseTensors":
        """Those rows as the encoding and the error check read them."""
        from psiforge._src.surrogates.inputs.families import tensors_of  # torch is slow to import

        return tensors_of(spec, rows)

    def input_spec(
        self, data: CaseSet, grid: Sequence[int], encoding: str, inputs: Sequence[str] = ()
    ) -> InputSpec:
        """What a model of those cases takes. A model that it starts from gives the `inputs`."""
        if encoding not in (allowed := self.encodings(data.problem)):
            raise InputError(
                f"The {encoding} encoding does not take {data.problem.description} in the "
                f"{self.name} task. Use {' or '.join(allowed)}."
            )
        return self.spec_type(data.problem).of(data, grid, encoding, inputs)

    def encoding(
        self, name: str, spec: InputSpec, architecture: "type[Architecture]"
    ) -> "Encoding":
        """The torch module round a network: from rows to features, to fields, and to the loss."""
        return pkgutil.resolve_name(ENCODINGS[name].module)(spec, architecture)

    def errors(self, predicted: Floats, label: Floats) -> Doubles:
        """A row for each of evaluation.metrics.METRICS, with the error of each case."""
        return case_errors(predicted, label)

    def equilibrium(
        self, case: Case, output: Floats, estimate: float, solution: Equilibrium | None
    ) -> Equilibrium:
        """One case's output as an equilibrium. `solution` is the solver's, if the row needed it."""
        if solution is None:
            return equilibrium_of(case, output, estimate, "surrogate")
        return replace(
            solution, psi=output, error_estimate=estimate, source="surrogate", known_map=None
        )
