"""A study's report and its figure, as files."""

from pathlib import Path

from psiforge._src.factory.equilibrium.plot import png_bytes
from psiforge._src.surrogates.reports.page import render_template
from psiforge._src.tune.report import charts, tables
from psiforge._src.tune.report.findings import Findings
from psiforge._src.tune.rounds import LEAST_GAIN

REPORT, FIGURE = "report.html", "figure.png"


def files_of(findings: Findings) -> dict[str, bytes]:
    """The content of each file, by its name. A study without a winner has no figure."""
    draw = charts.pareto if findings.study.kind == "search" else charts.scaling
    figure = draw(findings) if findings.winners else None
    template = Path(__file__).with_name("study.html")
    page = render_template(
        template, findings=findings, figure=figure, tables=tables, least_gain=LEAST_GAIN
    )
    return {REPORT: page.encode()} | ({FIGURE: png_bytes(figure)} if figure else {})
