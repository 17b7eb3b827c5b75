"""Any boundary that each horizontal line crosses twice, with any p′ and FF′."""

from collections.abc import Sequence
from math import copysign
from typing import Any

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.checks import check_keys, ends_of
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.arguments import select
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import check_value
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles
from psiforge._src.factory.mesh.fitting import clip
from psiforge._src.factory.problems.problem import Draws, Extent, Problem, Sampler, Solver
from psiforge._src.factory.problems.synthetic_shapes import reference_vectors, synthetic_shapes

SHAPE_SCALARS = ("R0", "a", "kappa", "Ip")
SHAPE_INPUTS = [*SHAPE_SCALARS, *ShapeTable.names[len(ShapeTable.scalars) :]]

_KEYS = ("R0", "epsilon", "kappa", "Ip", "spread")
_SYNTHETIC_KEYS = ("delta", "beta0", "variety")  # where there are no reference cases
_MARGINS = {"R0": 0.05, "epsilon": 0.08, "kappa": 0.1, "Ip": 0.3}  # round a user's cases


class _ShapeSampler(Sampler):
    def ranges(self, given: dict[str, Any], has_references: bool) -> dict[str, list[Any]]:
        names = _KEYS + (() if has_references else _SYNTHETIC_KEYS)
        check_keys(given, names, names)
        ranges = {name: ends_of(name, given[name]) for name in names}
        for name, ends in ranges.items():
            for end in ends:
                check_value(name, end)
        return ranges

    def extent(self, ranges: Extent) -> Extent:
        return {name: ranges[name] for name in _MARGINS}

    def cases(self, draws: Draws, references: Doubles) -> CaseTable:
        columns = {name: column[:, None] for name, column in next(draws.columns).items()}
        return synthetic_shapes(columns, references, lambda: draws.uniform()[:, None])


class Shapes(Problem):
    """Cases of any shape and profiles, with our solver's labels."""

    name = "shapes"
    description = "boundaries and profiles of any shape"
    table = ShapeTable
    encodings = ("lean",)
    sampler = _ShapeSampler()
    solver = Solver(label_tolerance=1e-4)  # corners converge slowly

    def quantities(self, cases: CaseTable) -> dict[str, Doubles]:
        R0, a, kappa, Ip = cases.columns(SHAPE_SCALARS).T
        return {"R0": R0, "epsilon": a / R0, "kappa": kappa, "Ip": Ip}

    def inputs(
        self, extent: Extent, kept: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, float]]:
        return SHAPE_INPUTS, {}

    def bounded(self, inputs: Sequence[str], scaled: bool) -> list[str]:
        return ["epsilon", "kappa"]

    def error_check(self, extent: Extent, scaled: bool) -> str:
        return "shapes"

    def requirement(self, fixed: dict[str, float]) -> str:
        return "p′ and FF′, in a boundary that no horizontal line crosses more than twice"

    def needs_solution(self, case: Case) -> bool:
        return isinstance(case.profiles, TransportProfiles)  # whose p′ and FF′ depend on ψ

    def adapt(
        self, cases: Sequence[Case], rows: CaseTable, held: Flags, psi: Floats, estimates: Doubles
    ) -> None:
        assert isinstance(rows, ShapeTable)
        cases = list(cases)
        if held.all():  # which spares a single case the time of choosing
            estimates += rows.sampling_errors(cases)
        else:
            estimates[held] += rows[held].sampling_errors(select(cases, held))
        for case, field in zip(cases, psi, strict=True):
            clip(case.boundary.outline, case.boundary.symmetric, copysign(1, case.Ip), field)


def space_around(cases: dict[str, Case]) -> dict[str, Any]:
    """The content of a space of shapes and profiles near some cases, given by their names."""
    table, representable = ShapeTable.encoding(list(cases.values()))
    if not representable.all():
        raise InputError(
            f"{list(cases)[representable.argmin()]} has a boundary that a network can't take: "
            "a horizontal line must cross it only twice. Leave it out."
        )
    sizes = {name: abs(column) for name, column in Shapes().quantities(table).items()}
    ranges = {
        name: [sizes[name].min() * (1 - margin), sizes[name].max() * (1 + margin)]
        for name, margin in _MARGINS.items()
    }
    ranges["epsilon"][1] = min(ranges["epsilon"][1], (1 + sizes["epsilon"].max()) / 2)
    references = reference_vectors(table).round(6).tolist()
    return ranges | {"family": Shapes.name, "spread": [0, 0.6], "anchors": references}
