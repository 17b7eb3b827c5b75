"""What a model takes as input, and where it has been trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import DEFAULTS, EXPONENTS, LIMITS, PARAMETERS
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.surrogates.encodings.traits import ENCODINGS

Array = TypeVar("Array", bound=Any)  # numpy's or torch's

_SLACK = 1e-6  # float32's rounding must not put the ends of a range outside it
_OPTIONAL = ("beta0", "hollow")  # B0 does not affect ψ
_FINE_GRID = 80  # points each way
SHAPE_SCALARS = ("R0", "a", "kappa", "Ip")
SHAPE_INPUTS = [*SHAPE_SCALARS, *ShapeTable.names[len(ShapeTable.scalars) :]]


def extent(space: Space) -> dict[str, list[float]]:
    """The lowest and highest of each parameter, and of epsilon = a / R0."""
    ends = {name: [DEFAULTS[name]] * 2 for name in _OPTIONAL}
    ends |= {name: [each.low, each.high] for name, each in space.ranges.items()}
    return (
        ends
        if "epsilon" in ends
        else ends | {"epsilon": [ends["a"][0] / ends["R0"][1], ends["a"][1] / ends["R0"][0]]}
    )


def best_encoding(space: Space) -> str:
    return "lean" if space.family == "shapes" else "tuned"


def is_coarse(grid: Sequence[int]) -> bool:
    """Whether linear interpolation on the grid errs by a good part of the tolerance."""
    return min(grid) < _FINE_GRID


@dataclass(frozen=True)
class InputSpec:
    inputs: list[str]  # the nine parameters, then each optional one that varied; or a shape's
    fixed: dict[str, float]  # the other optional ones
    trained_range: dict[str, list[float]]  # of inputs, or of epsilon = a / R0
    grid: list[int]

    @classmethod
    def of(cls, space: Space, grid: tuple[int, int], encoding: str) -> "InputSpec":
        ends = extent(space)
        if space.family == "shapes":
            if encoding != "lean":
                raise InputError(
                    f"The {encoding} encoding takes only the paper's family. For shapes, use lean."
                )
            limited = {name: ends[name] for name in ("epsilon", "kappa")}
            return cls(SHAPE_INPUTS, {}, limited, list(grid))
        varied = [name for name in _OPTIONAL if ends[name][0] < ends[name][1]]
        dimensionless = ("epsilon", "kappa", "delta", *EXPONENTS)
        names = dimensionless if ENCODINGS[encoding].scaled else PARAMETERS
        return cls(
            [*PARAMETERS, *varied],
            {name: ends[name][0] for name in _OPTIONAL if name not in varied},
            {name: ends[name] for name in (*names, *varied)},
            list(grid),
        )

    @property
    def table(self) -> type[CaseTable]:
        """The kind whose columns the inputs are."""
        return ShapeTable if self.any_shape else ParametricTable

    @property
    def any_shape(self) -> bool:
        return self.inputs[-1] == SHAPE_INPUTS[-1]

    def check(self, encoding: str) -> str:
        """The kind of error check that a model needs: shapes, plain or general.

        The plain one is the quickest. It takes a field that is symmetric and 0 on the boundary,
        and a current that falls from the axis to the edge.
        """
        if self.any_shape:
            return "shapes"
        ends = {name: [value] for name, value in self.fixed.items()} | self.trained_range
        falling = max(ends["hollow"]) == 0 and max(ends["beta0"]) <= 1
        return "plain" if falling and ENCODINGS[encoding].scaled else "general"

    @property
    def bounds(self) -> Doubles:
        """(2, len(bounded)): the ends that a row in range is within."""
        low, high = np.transpose(list(self._ends.values()))
        return np.array([low - _SLACK * abs(low), high + _SLACK * abs(high)])

    def bounded(self, column: Mapping[str, Array]) -> list[Array]:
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
    def _ends(self) -> dict[str, list[float]]:
        """They also keep out a current that is given in MA."""
        return {"R0": [*LIMITS["R0"][:2]], "|Ip|": [*LIMITS["Ip"][:2]]} | self.trained_range
