"""A real equilibrium beside the solver's and a surrogate's: section 4.5 of the paper."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.reports.flux_pictures import differences_picture
from psiforge._src.surrogates.reports.formatting import Cell, TextTable, percent
from psiforge._src.surrogates.reports.page import render_template
from psiforge._src.surrogates.reports.results import ValidatedFile

SOURCES = ("file", "solver", "surrogate")
PAIRS = {
    "surrogate_vs_file": ("surrogate", "file"),
    "surrogate_vs_solver": ("surrogate", "solver"),
    "solver_vs_file": ("solver", "file"),
}


@dataclass
class FileComparison:
    """One file's equilibria, as far as they could be had, and what was measured of them."""

    result: ValidatedFile
    equilibria: dict[str, Equilibrium] = field(default_factory=dict)  # by their source

    @property
    def _on_our_grid(self) -> Equilibrium:
        return self.equilibria.get("solver") or self.equilibria["surrogate"]

    @cached_property
    def _fields(self) -> dict[str, np.ndarray]:
        R, Z = self._on_our_grid.R[:, None], self._on_our_grid.Z
        return {source: eq.psi_at(R, Z) for source, eq in self.equilibria.items()}

    @property
    def _pairs(self) -> dict[str, tuple[str, str]]:
        return {key: pair for key, pair in PAIRS.items() if set(pair) <= self.equilibria.keys()}

    def measure(self) -> None:
        """Fill in the result's errors and figures. It needs the file's and one other map."""
        result, equilibria = self.result, self.equilibria
        for key, pair in self._pairs.items():
            result[key] = float(relative_l2(*(self._fields[each][None] for each in pair))[0])
        if "solver" in equilibria:
            result.profile_scale = equilibria["solver"].profile_scale
        result.li3 = {source: eq.li3 for source, eq in equilibria.items()}
        if equilibria["file"].case.B0:
            result.q95 = {source: float(eq.q(0.95)) for source, eq in equilibria.items()}

    def picture(self) -> Figure:
        """The flux surfaces of all the maps, and the difference of each pair."""
        return differences_picture(self._on_our_grid, self._fields, self._pairs.values())


def render_validation(files: list[FileComparison], model: str, follows_solver: bool) -> str:
    """The report of `validate`. A model of imported maps does not follow our solver."""
    results = [each.result for each in files]
    return render_template(
        Path(__file__).with_name("validation.html"),
        files=files,
        model=model,
        follows_solver=follows_solver,
        errors=_errors_table(results),
        figures=_figures_table(results),
    )


def _errors_table(results: list[ValidatedFile]) -> TextTable:
    rows = [
        [Cell(result.name), Cell("failed", span=len(PAIRS) + 1)]
        if result.error
        else [
            Cell(result.name),
            *(Cell("n/a" if result[key] is None else percent(result[key], 2)) for key in PAIRS),
            Cell(result.answered_by or "refuses"),
        ]
        for result in results
    ]
    return TextTable(["file", *(" − ".join(pair) for pair in PAIRS.values()), "predict"], rows)


def _figures_table(results: list[ValidatedFile]) -> TextTable:
    def number(value: float | None, digits: int = 3) -> Cell:
        return Cell("n/a" if value is None else f"{value:#.{digits}g}")

    rows = [
        [
            Cell(result.name),
            *(number((each or {}).get(s)) for each in (result.q95, result.li3) for s in SOURCES),
            number(result.profile_scale, 4),
        ]
        for result in results
        if not result.error
    ]
    groups = [Cell(name, span=len(SOURCES)) for name in ("q95", "l_i(3)")]
    return TextTable(["", *SOURCES * len(groups), "profile scale"], rows, groups)
