"""A report as one HTML file that needs nothing else."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from psiforge._src.factory.equilibrium.plot import png_bytes
from psiforge._src.surrogates.reports import charts, tables
from psiforge._src.surrogates.reports.comparison import Comparison
from psiforge._src.surrogates.reports.examples import examples
from psiforge._src.surrogates.reports.fairness import Fairness

_FOLDER = Path(__file__).parent


def render_comparison(comparison: Comparison, fairness: Fairness) -> str:
    """The report of `compare`."""
    parts = {"charts": charts, "tables": tables, "examples": examples}
    template = _FOLDER / "comparison.html"
    return render_template(template, comparison=comparison, fairness=fairness, **parts)


def render_template(template: Path, **values: Any) -> str:
    """Fill in any report's template. It may extend layout.html, and import from parts.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _FOLDER]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["data_uri"] = _data_uri
    return environment.get_template(template.name).render(**values)


def _data_uri(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(png_bytes(figure)).decode()}"
