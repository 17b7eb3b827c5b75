"""The comparison as one HTML file that needs nothing else."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.equilibrium.plot import png_bytes
from psiforge._src.factory.solver.solve import solve
from psiforge._src.surrogates.reports import charts, tables
from psiforge._src.surrogates.reports.comparison import Comparison, Trial
from psiforge._src.surrogates.reports.flux_pictures import contours

_FOLDER = Path(__file__).parent


def render(comparison: Comparison) -> str:
    template = _FOLDER / "comparison.html"
    return render_template(
        template, comparison=comparison, charts=charts, tables=tables, examples=_examples
    )


def render_template(template: Path, **values: Any) -> str:
    """Any report: it may extend layout.html, and import from parts.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _FOLDER]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["data_uri"] = _data_uri
    return environment.get_template(template.name).render(**values)


def _data_uri(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(png_bytes(figure)).decode()}"


def _examples(comparison: Comparison, trial: Trial) -> list[tuple[str, str, Figure]]:
    """The name, the parameters and the picture of a circular and of a D-shaped test case."""
    examples = []
    for name, case in _example_cases(comparison, trial).items():
        solved = solve(case, trial.dataset.grid, trial.dataset.manifest["tolerance"])
        predictions = {
            each.label: comparison.predict(each.places[0], case) for each in comparison.contenders
        }
        values = case.parameters or {}
        caption = ", ".join(f"{key} = {values[key]:.3g}" for key in PARAMETERS)
        examples.append((name, caption, contours(solved, predictions)))
    return examples


def _example_cases(comparison: Comparison, trial: Trial) -> dict[str, Case]:
    """Chosen by shape, never by error. They lie outside the trained ranges if most cases do."""
    covered = np.any([trial.covered_by(each.space) for each in comparison.contenders], axis=0)
    cases = trial.results.cases[np.flatnonzero(covered == (covered.mean() >= 0.5))]
    shapes = cases.columns(("kappa", "delta"))
    wanted = {"Circular": np.array([1, 0]), "D-shaped": np.quantile(shapes, 0.88, axis=0)}
    return {
        name: cases[int(np.square(shapes - shape).sum(1).argmin())]
        for name, shape in wanted.items()
    }
