"""What a model takes as input, and where it has been trained."""

from dataclasses import dataclass

from factory.dataset.space import Space
from factory.equilibrium.limits import DEFAULTS, EXPONENTS, LIMITS, PARAMETERS
from factory.equilibrium.shapes import ShapeTable
from factory.equilibrium.table import CaseTable, Table
from factory.errors import InputError
from surrogates.encodings.traits import ENCODINGS

_OPTIONAL = ("beta0", "hollow")  # B0 does not affect ψ
SHAPE_SCALARS = ("R0", "a", "kappa", "Ip")
_SHAPE_INPUTS = [*SHAPE_SCALARS, *ShapeTable.names[len(ShapeTable.scalars) :]]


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


@dataclass(frozen=True)
class Domain:
    inputs: list[str]  # the nine parameters, then each optional one that varied; or a shape's
    fixed: dict[str, float]  # the other optional ones
    trained_range: dict[str, list[float]]  # of inputs, or of epsilon = a / R0
    grid: list[int]

    @classmethod
    def of(cls, space: Space, grid: tuple[int, int], encoding: str) -> "Domain":
        ends = extent(space)
        if space.family == "shapes":
            if encoding != "lean":
                raise InputError(
                    f"The {encoding} encoding takes only the paper's family. For shapes, use lean."
                )
            limited = {name: ends[name] for name in ("epsilon", "kappa")}
            return cls(_SHAPE_INPUTS, {}, limited, list(grid))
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
    def table(self) -> type[Table]:
        """The kind whose columns the inputs are."""
        return ShapeTable if self.any_shape else CaseTable

    @property
    def any_shape(self) -> bool:
        return self.inputs[-1] == _SHAPE_INPUTS[-1]

    @property
    def bounds(self) -> dict[str, list[float]]:
        """What a row must meet to be in range. It also keeps out a current given in MA."""
        return {"R0": [*LIMITS["R0"][:2]], "|Ip|": [*LIMITS["Ip"][:2]]} | self.trained_range
