"""Figure 13 of the paper, and a search's Pareto front."""

import math
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from psiforge._src.surrogates.reports.charts import figure_of_panels, label_plainly
from psiforge._src.tune.report.findings import Curve, Findings
from psiforge._src.tune.trials import COMPLETE

_AXES = {"cases": "training cases", "parameters": "parameters, as counted"}
_TITLES = {"iid": "Test set, in distribution", "ood": "Out of distribution"}
_NORMS = {"rel_l1": ("L1", "o", "-"), "rel_l2": ("L2", "s", "--")}  # with a marker and a line


def scaling(findings: Findings) -> Figure:
    """A panel for each axis and test set, with the winners' errors and their power laws."""
    axes = dict.fromkeys(curve.axis for curve in findings.curves)
    views = list(product(axes, findings.tests))
    figure, panels = figure_of_panels(len(views), min(len(views), 2), 4.6)
    colours = {name: f"C{n}" for n, name in enumerate(findings.study.architectures)}
    paper = [value for value in findings.paper if value.architecture in colours]
    for ax, (axis, test) in zip(panels, views, strict=True):
        for norm, (_, marker, _) in _NORMS.items():
            for curve in (curve for curve in findings.curves if curve.axis == axis):
                _draw_curve(ax, curve, test, norm, colours[curve.architecture])
            for each in paper:
                if (each.axis, each.error) == (axis, f"{test}_{norm}"):
                    colour = colours[each.architecture]
                    ax.plot(each.size, 100 * each.value, marker, color=colour, mfc="none", ms=9)
        for match in findings.matches:
            if (axis, match.error) == ("cases", f"{test}_rel_l2"):
                colour = colours[match.curve.architecture]
                ax.axhline(100 * match.paper_value, color=colour, linestyle=":", linewidth=1.2)
        ax.set(title=_TITLES[test], xlabel=_AXES[axis], ylabel="mean error [%]")
        _logarithmic(ax)
    keys = {name: Line2D([], [], color=colour) for name, colour in colours.items()}
    for label, marker, line in _NORMS.values():
        keys[f"{label} and its power law"] = Line2D([], [], color="0.3", marker=marker, ls=line)
    if paper:
        keys["the paper's"] = Line2D([], [], color="0.3", marker="o", ls="", mfc="none", ms=9)
    if findings.matches:
        keys["the paper's L2 with 60,000 cases"] = Line2D([], [], color="0.3", ls=":")
    columns = len(keys) if len(keys) < 8 else math.ceil(len(keys) / 2)
    figure.legend(
        list(keys.values()), list(keys), loc="outside upper center", ncols=columns, frameon=False
    )
    return figure


def _draw_curve(ax: Axes, curve: Curve, test: str, norm: str, colour: str) -> None:
    (_, marker, line), name = _NORMS[norm], f"{test}_{norm}"
    ax.plot(curve.sizes, 100 * np.array(curve.errors(name)), marker, color=colour, markersize=4)
    if law := curve.law(name):
        knee = curve.knee(name)
        sizes = np.array([min(curve.sizes), *([knee.size] if knee else []), max(curve.sizes)])
        errors = np.maximum(law.at(sizes), knee.floor if knee else 0)
        ax.plot(sizes, 100 * errors, line, color=colour, linewidth=1)


def pareto(findings: Findings) -> Figure:
    """Each complete trial's error against its latency, with a line through the winners."""
    figure, (ax,) = figure_of_panels(1, 1, 5)
    for n, point in enumerate(findings.networks.points):
        trials = [t for t in findings.trials if t.point == point.name and t.state == COMPLETE]
        front = [trial for trial in findings.winners if trial.point == point.name]
        for shown, style in ((trials, {"ls": "", "alpha": 0.35}), (front, {"label": point.name})):
            latencies = [trial.latency_us or 0 for trial in shown]
            errors = [100 * (trial.validation_error or 0) for trial in shown]
            ax.step(latencies, errors, where="post", marker="o", color=f"C{n}", **style)
        for trial in front:
            place = trial.latency_us or 0, 100 * (trial.validation_error or 0)
            ax.annotate(str(trial.number), place, (-5, -11), textcoords="offset points", ha="right")
    ax.set(xlabel="latency of one case [µs]", ylabel="validation error [%]")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    _logarithmic(ax)
    return figure


def _logarithmic(ax: Axes) -> None:
    ax.set(xscale="log", yscale="log")
    label_plainly(ax.xaxis, EngFormatter(sep=""))
    label_plainly(ax.yaxis)
    ax.grid(alpha=0.3)
