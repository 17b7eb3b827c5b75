"""What a model takes as input, and where it has been trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Integers
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems.problem import CaseSet, Extent, Problem
from psiforge._src.surrogates.encodings.traits import ENCODINGS

_SLACK = 1e-6  # float32's rounding must not put the ends of a range outside it
_LEAST_STEP = 1e-5  # of a current over Ip, to leave a range that has no width
_FINE_GRID = 80  # points each way


def is_coarse(grid: Sequence[int]) -> bool:
    """Whether linear interpolation on the grid errs by a good part of the tolerance."""
    return min(grid) < _FINE_GRID


@dataclass(frozen=True)
class InputSpec:
    """A model's inputs, its trained range and its grid. This class is for fixed boundaries."""

    problem: Problem
    inputs: list[str]  # the columns of the problem's table that the model takes
    fixed: dict[str, float]  # the value that each other column which affects ψ must have
    trained_range: Extent  # of inputs, or of epsilon = a / R0
    grid: list[int]  # of the output

    @classmethod
    def of(
        cls, data: CaseSet, grid: Sequence[int], encoding: str, inputs: Sequence[str] = ()
    ) -> "InputSpec":
        """The spec of a model of those cases. It takes the `inputs` even if they were fixed."""
        problem, extent = data.problem, data.extent
        names, fixed = problem.inputs(extent, inputs)
        bounded = problem.bounded(names, ENCODINGS[encoding].scaled)
        ranges = {name: extent[name] for name in bounded}
        return cls(problem, names, fixed, ranges, list(grid))

    def check(self, encoding: str) -> str:
        """The name of the error check that a model with that encoding needs."""
        extent = {name: [value, value] for name, value in self.fixed.items()} | self.trained_range
        return self.problem.error_check(extent, ENCODINGS[encoding].scaled)

    @property
    def machine(self) -> Machine | None:
        """The machine whose cases the model takes, if their boundaries are free."""
        return None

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
            values = self._bounded_of(rows)
        low, high = self.bounds
        return np.all((values >= low) & (values <= high), axis=1)

    def check_kind(self, cases: Sequence[Any]) -> None:
        """Refuse cases that could never be this model's, whatever their values."""
        if machines := [each for each in _machines(cases) if each]:
            raise InputError(
                f"This model takes only fixed boundaries, and was given free-boundary cases of "
                f"{machines[0].name!r}. Call solve, or train a model on that machine's dataset."
            )

    def move_out_of_range(self, row: Floats) -> None:
        """Change a row of inputs so that it lies just outside the trained range."""
        row[self.inputs.index("kappa")] = 1.01 * self.trained_range["kappa"][1]

    def _bounded_of(self, rows: Floats) -> Floats:
        return np.transpose(self.bounded(dict(zip(self.inputs, rows.T, strict=True))))

    @property
    def _ends(self) -> Extent:
        """The trained range, and limits that keep out a current in MA or a size in mm."""
        return {"R0": [*LIMITS["R0"][:2]], "|Ip|": [*LIMITS["Ip"][:2]]} | self.trained_range


class MachineSpec(InputSpec):
    """A row starts with Ip and the currents, and the range limits each current over Ip."""

    @property
    def machine(self) -> Machine:
        assert issubclass(self.problem.table, MachineTable)
        return self.problem.table.machine

    def check_kind(self, cases: Sequence[Any]) -> None:
        for other in (each for each in _machines(cases) if each != self.machine):
            given = "a fixed boundary"
            if other:
                given = f"a case of {other.name!r}, whose coils, limiter or sensors differ"
            raise InputError(
                f"This model takes only free-boundary cases of the machine {self.machine.name!r}, "
                f"and was given {given}. Make the case with model.machine, or call solve."
            )

    def move_out_of_range(self, row: Floats) -> None:
        low, high = self.bounds[:, 0]
        row[1] = row[0] * (high + max(0.01 * (high - low), _LEAST_STEP))

    def _bounded_of(self, rows: Floats) -> Floats:
        return rows[:, 1 : 1 + len(self.machine.circuits)] / rows[:, :1]

    @property
    def _ends(self) -> Extent:
        return {name: self.trained_range[name] for name in self.problem.bounded(self.inputs, True)}


class SensorSpec(MachineSpec):
    """A row has Ip, the currents, the flux loops and the probes, and any of them may be NaN.

    Only the size of Ip is limited here, since the check judges the plasma that the sensors see.
    """

    @classmethod
    def of(
        cls, data: CaseSet, grid: Sequence[int], encoding: str, inputs: Sequence[str] = ()
    ) -> InputSpec:
        assert issubclass(data.problem.table, MachineTable)
        names = channels_of(data.problem.table.machine).names
        return cls(data.problem, list(names), {}, {}, list(grid))

    def check(self, encoding: str) -> str:
        return "misfit"

    @property
    def usual_current(self) -> float:
        """A size of Ip [A] that is in range, and stands in if its channel is dead."""
        return float(self.bounds.mean())

    def move_out_of_range(self, row: Floats) -> None:
        row[0] = 0

    def _bounded_of(self, rows: Floats) -> Floats:
        return np.where(np.isnan(rows[:, :1]), self.usual_current, abs(rows[:, :1]))

    @property
    def _ends(self) -> Extent:
        return {"|Ip|": [*LIMITS["Ip"][:2]]}


def _machines(cases: Sequence[Any]) -> list[Machine | None]:
    """The machine of each case, or the one of a whole table. It is None for a fixed boundary."""
    holders = [cases] if isinstance(cases, CaseTable) else cases
    return [getattr(each, "machine", None) for each in holders]
