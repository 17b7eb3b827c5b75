"""Pictures that set surrogates beside the solver."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.plot import draw_flux, draw_map
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.reports.charts import literal
from psiforge._src.surrogates.reports.tables import percent

_MODELS_IN_A_ROW = 3
_LINES: tuple[tuple[str, Any, float], ...] = (("0.7", "-", 2.5), ("C3", "--", 1), ("C0", ":", 1.5))


def _draw_map_of(ax: Axes, solved: Equilibrium, one: np.ndarray, other: np.ndarray) -> str:
    """The difference of two fields on the solver's grid. Returns the error, in words."""
    difference = 100 * (one - other) / abs(solved.psi_axis)
    levels = max(np.abs(difference).max(), 1e-9) * np.linspace(-1, 1, 22)
    draw_map(ax, solved, difference, levels, "RdBu_r", "% of ψ on the axis")
    return f"relative L2 {percent(relative_l2(one[None], other[None])[0])}"


def _draw_difference(ax: Axes, solved: Equilibrium, predicted: Equilibrium) -> str:
    ax.set_title("surrogate − solver")
    return _draw_map_of(ax, solved, predicted.psi, solved.psi)


def _draw_surfaces(ax: Axes, solved: Equilibrium, fields: Iterable[np.ndarray]) -> None:
    levels = np.sort(np.linspace(0.02, 0.95, 8) * solved.psi_axis)
    for psi, (colour, style, width) in zip(fields, _LINES, strict=False):
        ax.contour(
            solved.R, solved.Z, psi.T, levels, colors=colour, linestyles=style, linewidths=width
        )
    ax.use_sticky_edges = False
    ax.set(aspect="equal", xlabel="R [m]", ylabel="Z [m]")


def chain_picture(
    solved: Equilibrium, fields: Mapping[str, np.ndarray], pairs: Iterable[tuple[str, str]]
) -> Figure:
    """Named fields' flux surfaces over each other, and the difference of each pair that exists."""
    figure = Figure((13, 4.6), layout="constrained")
    overlay, *others = figure.subplots(1, 4, sharex=True, sharey=True)
    _draw_surfaces(overlay, solved, fields.values())
    lines = [Line2D([], [], color=c, linestyle=style, linewidth=w) for c, style, w in _LINES]
    figure.legend(
        lines[: len(fields)], list(fields), loc="outside upper left", ncols=3, frameon=False
    )
    for ax, (one, other) in zip(others, pairs, strict=True):
        if one in fields:
            ax.set_title(f"{one} − {other}\n{_draw_map_of(ax, solved, fields[one], fields[other])}")
        else:
            ax.set_axis_off()
    return figure


def comparison_picture(rows: Mapping[str, tuple[Equilibrium, Equilibrium]]) -> Figure:
    """A row of solver, surrogate and difference for each labelled pair."""
    figure = Figure((11, 4.2 * len(rows)), layout="constrained")
    panels = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for panel, (label, (solved, predicted)) in zip(panels, rows.items(), strict=True):
        left, middle, right = panel.subplots(1, 3)
        draw_flux(solved, left)
        draw_flux(predicted, middle)
        panel.suptitle(f"{label}: {_draw_difference(right, solved, predicted)}")
    return figure


def contours(solved: Equilibrium, predictions: Mapping[str, Equilibrium]) -> Figure:
    """For each model, its flux surfaces over the solver's, and the difference."""
    rows = math.ceil(len(predictions) / _MODELS_IN_A_ROW)
    height = float(np.clip(1.4 * np.ptp(solved.Z) / np.ptp(solved.R), 1.4, 3)) + 1
    figure = Figure((14, height * rows), layout="constrained")
    panels = figure.subfigures(rows, _MODELS_IN_A_ROW, squeeze=False).flat
    for panel, (label, predicted) in zip(panels, predictions.items(), strict=False):
        left, right = panel.subplots(1, 2, sharex=True, sharey=True)
        _draw_surfaces(left, solved, (solved.psi, predicted.psi))
        panel.suptitle(f"{literal(label)}: {_draw_difference(right, solved, predicted)}")
        right.set(title="", ylabel="")
    return figure
