"""What a model takes as input, and where it has been trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Integers
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.factory.problems.problem import CaseSet, Extent, Problem
from psiforge._src.surrogates.encodings.traits import ENCODINGS

_SLACK = 1e-6  # float32's rounding must not put the ends of a range outside it
_FINE_GRID = 80  # points each way


def is_coarse(grid: Sequence[int]) -> bool:
    """Whether linear interpolation on the grid errs by a good part of the tolerance."""
    return min(grid) < _FINE_GRID


@dataclass(frozen=True)
class InputSpec:
    problem: Problem
    inputs: list[str]  # the columns of the problem's table that the model takes
    fixed: dict[str, float]  # the value that each other column which affects ψ must have
    trained_range: Extent  # of inputs, or of epsilon = a / R0
    grid: list[int]  # of the output

    @classmethod
    def of(
        cls, data: CaseSet, grid: Sequence[int], encoding: str, inputs: Sequence[str] = ()
    ) -> "InputSpec":
        """For a model of those cases. It takes the `inputs` too, even if they did not vary."""
        problem, extent = data.problem, data.extent
        if encoding not in problem.encodings:
            raise InputError(
                f"The {encoding} encoding does not take {problem.description}. "
                f"Use {' or '.join(problem.encodings)}."
            )
        names, fixed = problem.inputs(extent, inputs)
        bounded = problem.bounded(names, ENCODINGS[encoding].scaled)
        return cls(problem, names, fixed, {name: extent[name] for name in bounded}, list(grid))

    def check(self, encoding: str) -> str:
        """The name of the error check that a model with that encoding needs."""
        extent = {name: [value, value] for name, value in self.fixed.items()} | self.trained_range
        return self.problem.error_check(extent, ENCODINGS[encoding].scaled)

    @cached_property
    def columns(self) -> Integers:
        """Where the inputs stand in the problem's table."""
        return self.problem.table.positions(*self.inputs)

    @property
    def bounds(self) -> Doubles:
        """(2, len(bounded)): the ends that a row in range is within."""
        low, high = np.transpose(list(self._ends.values()))
        return np.array([low - _SLACK * abs(low), high + _SLACK * abs(high)])

    def bounded[Array: Any](self, column: Mapping[str, Array]) -> list[Array]:
        """The quantities that have bounds, from columns of the inputs in numpy or in torch."""
        known = {**column, "epsilon": column["a"] / column["R0"], "|Ip|": abs(column["Ip"])}
        return [known[name] for name in self._ends]

    def contains(self, rows: Floats) -> Flags:
        """Whether each row of inputs is in the trained range, whatever the network makes of it."""
        with np.errstate(all="ignore"):
            values = np.transpose(self.bounded(dict(zip(self.inputs, rows.T, strict=True))))
        low, high = self.bounds
        return np.all((values >= low) & (values <= high), axis=1)

    @property
    def _ends(self) -> Extent:
        """The trained range, and limits that keep out a current in MA or a size in mm."""
        return {"R0": [*LIMITS["R0"][:2]], "|Ip|": [*LIMITS["Ip"][:2]]} | self.trained_range
