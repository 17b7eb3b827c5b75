"""The paper's family: a Miller boundary and power-law profiles, in nine parameters."""

from collections.abc import Sequence
from typing import Any

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_keys, ends_of
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import (
    COLUMNS,
    DEFAULTS,
    EXPONENTS,
    PARAMETERS,
    check_clearance,
)
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.factory.problems.problem import Draws, Extent, Problem, Sampler, Solver
from psiforge._src.factory.solver.settings import LABEL_TOLERANCE

_OPTIONAL = ("beta0", "hollow")  # B0 is optional too, but it does not affect ψ


class _ParametricSampler(Sampler):
    def ranges(self, given: dict[str, Any], has_references: bool) -> dict[str, list[Any]]:
        check_keys(given, COLUMNS, PARAMETERS)
        ranges = {name: ends_of(name, given[name]) for name in COLUMNS if name in given}
        for end in range(2):
            Case.parametric(**{name: ends[end] for name, ends in ranges.items()})
        check_clearance(ranges["R0"][0], ranges["a"][1])
        return ranges

    def extent(self, ranges: Extent) -> Extent:
        (a_low, a_high), (R_low, R_high) = ranges["a"], ranges["R0"]
        defaults = {name: [DEFAULTS[name]] * 2 for name in _OPTIONAL}
        return defaults | ranges | {"epsilon": [a_low / R_high, a_high / R_low]}

    def cases(self, draws: Draws, references: Doubles) -> CaseTable:
        return ParametricTable.from_columns(next(draws.columns))


class Parametric(Problem):
    """Cases of the paper's family, with our solver's labels."""

    name = "parametric"
    description = "the nine-parameter family of arXiv 2608.23217"
    table = ParametricTable
    encodings = ("tuned", "lean", "paper")
    sampler = _ParametricSampler()
    solver = Solver(LABEL_TOLERANCE)

    def quantities(self, cases: CaseTable) -> dict[str, Doubles]:
        columns = {name: cases.column(name) for name in (*PARAMETERS, *_OPTIONAL)}
        return columns | {"epsilon": columns["a"] / columns["R0"]}

    def inputs(
        self, extent: Extent, kept: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, float]]:
        unvaried = [name for name in _OPTIONAL if len(set(extent[name])) == 1]
        fixed = {name: extent[name][0] for name in unvaried if name not in kept}
        return [*PARAMETERS, *(name for name in _OPTIONAL if name not in fixed)], fixed

    def bounded(self, inputs: Sequence[str], scaled: bool) -> list[str]:
        names = ("epsilon", "kappa", "delta", *EXPONENTS) if scaled else PARAMETERS
        return [*names, *inputs[len(PARAMETERS) :]]

    def error_check(self, extent: Extent, scaled: bool) -> str:
        # The plain check is the quickest. It needs a field that is symmetric and 0 on the boundary,
        # and a current that falls from the axis to the edge.
        falling = max(extent["hollow"]) == 0 and max(extent["beta0"]) <= 1
        return "plain" if falling and scaled else "general"

    def requirement(self, fixed: dict[str, float]) -> str:
        return "parametric cases" + "".join(f", {name} = {x:g}" for name, x in fixed.items())
