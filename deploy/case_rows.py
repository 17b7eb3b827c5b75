"""Users' cases as the rows that one model's network takes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from psiforge._base.arrays import Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.arguments import as_cases, unchecked_cases
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import DEFAULTS, EXAMPLE, PARAMETERS
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.tasks.task import Task


class CaseRows:
    """Cases become a table of their problem, and then the task chooses what the network sees."""

    def __init__(self, spec: InputSpec, task: Task) -> None:
        self._spec, self._task = spec, task
        # As methods, these would move a warning off the user's own line.
        self.checked = partial(as_cases, names=spec.inputs, table=spec.problem.table)
        self.unchecked = partial(unchecked_cases, names=spec.inputs, table=spec.problem.table)
        # The nine parameters alone describe a case whose other parameters have their defaults.
        defaults = EXAMPLE | DEFAULTS
        self._default_row = np.array([[defaults.get(name, 0) for name in spec.inputs]], np.float32)
        self.takes_arrays = spec.fixed.items() <= DEFAULTS.items()
        self._plain_widths = {len(spec.inputs)}
        if tuple(spec.inputs[: len(PARAMETERS)]) == PARAMETERS:
            self._plain_widths.add(len(PARAMETERS))

    def encoded(self, cases: Sequence[Case]) -> tuple[CaseTable, Flags]:
        """A row for each case, and whether the model's inputs hold all of it."""
        self._spec.check_kind(cases)
        table, held = self._spec.problem.table.encoding(cases)
        for name, value in self._spec.fixed.items():
            held &= table.column(name) == value
        return table, held

    def encodable(self, cases: Sequence[Case]) -> tuple[CaseTable, Flags]:
        """The same. Raises InputError unless the inputs hold every case."""
        table, held = self.encoded(cases)
        if not held.all():
            kind = self._spec.problem.requirement(self._spec.fixed)
            raise InputError(
                f"This network takes only {kind}. Let the solver answer, or train on a wider space."
            )
        return table, held

    def of(self, table: CaseTable) -> Floats:
        return self._task.rows(self._spec, table)

    def in_trained_range(self, cases: Sequence[Case]) -> Flags:
        table, held = self.encoded(cases)
        return held & self._spec.contains(self.of(table))

    def is_plain_array(self, cases: Any) -> bool:
        """Whether they can go to the network with no table, for which a control loop can't wait."""
        return (
            type(cases) is np.ndarray
            and self.takes_arrays
            and cases.dtype.kind == "f"
            and 0 < cases.ndim <= 2
            and cases.shape[-1] in self._plain_widths
        )

    def completed(self, array: np.ndarray) -> Floats:
        """Whole rows of inputs from a plain array with two axes."""
        rows = self._default_row.repeat(len(array), 0)
        rows[:, : array.shape[1]] = array
        return rows
