"""The forward task: from a case to its flux map."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.maps import equilibrium_of
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import CaseSet
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.evaluation.metrics import case_errors
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.tasks.task import Task

if TYPE_CHECKING:
    from psiforge._src.surrogates.encodings.encoding import Encoding
    from psiforge._src.surrogates.models.architecture import Architecture


class Forward(Task):
    """The network does the solver's job."""

    name = "forward"

    def input_spec(
        self, data: CaseSet, grid: Sequence[int], encoding: str, inputs: Sequence[str] = ()
    ) -> InputSpec:
        return InputSpec.of(data, grid, encoding, inputs)

    def rows(self, spec: InputSpec, cases: CaseTable) -> Floats:
        return cases.values.take(spec.columns, 1).astype(np.float32)

    def encoding(
        self, name: str, spec: InputSpec, architecture: "type[Architecture]"
    ) -> "Encoding":
        return pkgutil.resolve_name(ENCODINGS[name].module)(spec, architecture)

    def errors(self, predicted: Floats, label: Floats) -> Doubles:
        return case_errors(predicted, label)

    def equilibrium(
        self, case: Case, output: Floats, estimate: float, solution: Equilibrium | None
    ) -> Equilibrium:
        if solution is None:
            return equilibrium_of(case, output, estimate, "surrogate")
        scale, tabulated = solution.profile_scale, solution.settled_case
        return Equilibrium(case, output, estimate, "surrogate", scale, settled_case=tabulated)
