"""Cases whose labels are a user's own flux maps."""

import math
from collections.abc import Sequence

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.noisy_maps import smoothed
from psiforge._src.factory.problems.problem import Extent, Problem


class Imported(Problem):
    """The rows of another problem, with labels whose physics we do not know.

    It has no sampler and no solver, so a model of it is judged by its own data alone.
    """

    def __init__(self, rows: Problem) -> None:
        self._rows, self.table, self.encodings = rows, rows.table, rows.encodings
        self.name = f"imported-{rows.name}"
        self.description = f"{rows.description}, with imported flux maps"

    def quantities(self, cases: CaseTable) -> dict[str, Doubles]:
        return self._rows.quantities(cases)

    def inputs(
        self, extent: Extent, kept: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, float]]:
        return self._rows.inputs(extent, kept)

    def bounded(self, inputs: Sequence[str], scaled: bool) -> list[str]:
        # Size and current scale out of our equation, but need not out of the user's physics.
        return list(dict.fromkeys([*self._rows.bounded(inputs, scaled), "R0", "Ip"]))

    def error_check(self, extent: Extent, scaled: bool) -> str:
        return "fitted"

    def requirement(self, fixed: dict[str, float]) -> str:
        return self._rows.requirement(fixed)

    def needs_solution(self, case: Case) -> bool:
        return self._rows.needs_solution(case)

    def adapt(
        self, cases: Sequence[Case], rows: CaseTable, held: Flags, psi: Floats, estimates: Doubles
    ) -> None:
        self._rows.adapt(cases, rows, held, psi, estimates)
        if self.table.symmetric:
            return
        # Inside a symmetric boundary, q and the axis are read off the upper half alone.
        for n in np.flatnonzero(held).tolist():
            if cases[n].boundary.symmetric and (size := np.linalg.norm(psi[n])):
                asymmetry = np.linalg.norm(psi[n] - psi[n, :, ::-1]) / (math.sqrt(2) * size)
                estimates[n] = np.maximum(estimates[n], asymmetry)

    def reference(self, case: Case, label: Floats) -> Equilibrium:
        """q takes derivatives of a label, so its noise would pass for the network's error."""
        return Equilibrium(case, smoothed(case.boundary, label), math.nan, "file")
