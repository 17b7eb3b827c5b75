"""What every task provides. docs/architecture.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from psiforge._base.arrays import Doubles, Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import CaseSet
from psiforge._src.surrogates.inputs.spec import InputSpec

if TYPE_CHECKING:
    from psiforge._src.surrogates.encodings.encoding import Encoding
    from psiforge._src.surrogates.models.architecture import Architecture


class Task(ABC):
    """What a network sees and predicts. Importing a task must not import torch."""

    name: ClassVar[str]  # in cards, and for `--task`

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(self.name)

    @abstractmethod
    def input_spec(
        self, data: CaseSet, grid: Sequence[int], encoding: str, inputs: Sequence[str] = ()
    ) -> InputSpec:
        """What a model of those cases takes. A model that it starts from gives the `inputs`."""

    @abstractmethod
    def rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        """What the model is shown of those cases."""

    @abstractmethod
    def encoding(
        self, name: str, spec: InputSpec, architecture: "type[Architecture]"
    ) -> "Encoding":
        """The torch module round a network: from rows to features, to fields, and to the loss."""

    @abstractmethod
    def errors(self, predicted: Floats, label: Floats) -> Doubles:
        """A row for each of evaluation.metrics.METRICS, with the error of each case."""

    @abstractmethod
    def equilibrium(
        self, case: Case, output: Floats, estimate: float, solution: Equilibrium | None
    ) -> Equilibrium:
        """One case's output as an equilibrium. `solution` is the solver's, if the row needed it."""
