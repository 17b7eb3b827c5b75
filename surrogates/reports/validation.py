"""A real equilibrium beside the solver's and a surrogate's: section 4.5 of the paper."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.reports.flux_pictures import differences_picture
from psiforge._src.surrogates.reports.formatting import Cell, percent
from psiforge._src.surrogates.reports.formatting import TextTable as Table
from psiforge._src.surrogates.reports.page import render_template

LINKS = {
    "solver_vs_file": ("solver", "file"),
    "surrogate_vs_solver": ("surrogate", "solver"),
    "surrogate_vs_file": ("surrogate", "file"),
}


@dataclass
class Chain:
    """As far as it got for one file."""

    file: str
    stages: dict[str, Equilibrium] = field(default_factory=dict)  # by their source
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None

    @cached_property
    def fields(self) -> dict[str, np.ndarray]:
        """On the solver's grid."""
        solved = self.stages["solver"]
        return {name: eq.psi_at(solved.R[:, None], solved.Z) for name, eq in self.stages.items()}

    def measure(self) -> None:
        fields = self.fields
        for link, (one, other) in LINKS.items():
            if one in fields:
                self.facts[link] = float(relative_l2(fields[one][None], fields[other][None])[0])
        self.facts["profile_scale"] = self.stages["solver"].profile_scale
        self.facts["li3"] = {name: eq.li3 for name, eq in self.stages.items()}
        if self.stages["file"].case.B0:
            self.facts["q95"] = {name: float(eq.q(0.95)) for name, eq in self.stages.items()}

    def picture(self) -> Figure:
        return differences_picture(
            self.stages["solver"], self.fields, [p for p in LINKS.values() if p[0] in self.fields]
        )

    def summary(self) -> dict[str, Any]:
        status = {"status": "failed" if self.error else "ok", "error": self.error}
        blank = dict.fromkeys((*LINKS, "profile_scale", "guard_passes", "li3", "q95"))
        return {"file": self.file} | status | blank | self.facts | {"notes": self.notes}


def render(chains: list[Chain], model: str) -> str:
    template = Path(__file__).with_name("validation.html")
    return render_template(template, chains=chains, model=model, errors=_table(chains))


def _table(chains: list[Chain]) -> Table:
    def each_stage(values: dict[str, float] | None) -> Cell:
        return Cell(" / ".join(f"{value:.3f}" for value in (values or {}).values()))

    rows = [
        [
            Cell(Path(row["file"]).name, "failed" if row["error"] else ""),
            *(Cell(percent(row[link], 2) if row[link] is not None else "") for link in LINKS),
            Cell({True: "network", False: "solver", None: ""}[row["guard_passes"]]),
            Cell(f"{row['profile_scale']:.4f}" if row["profile_scale"] else ""),
            each_stage(row["q95"]),
            each_stage(row["li3"]),
        ]
        for row in (chain.summary() for chain in chains)
    ]
    links = [" − ".join(pair) for pair in LINKS.values()]
    return Table(["file", *links, "predict uses", "profile scale", "q95", "l_i(3)"], rows)
