"""Pictures that set surrogates beside the solver."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.plot import draw_flux, draw_map
from surrogates.metrics import relative_l2
from surrogates.reports.charts import literal
from surrogates.reports.tables import percent

_MODELS_IN_A_ROW = 3


def _draw_difference(ax: Axes, solved: Equilibrium, predicted: Equilibrium) -> str:
    """Returns the error, in words."""
    difference = 100 * (predicted.psi - solved.psi) / np.float32(abs(solved.psi_axis))
    levels = np.abs(difference).max() * np.linspace(-1, 1, 22)
    draw_map(ax, solved, difference, levels, "RdBu_r", "% of ψ on the axis")
    ax.set_title("surrogate − solver")
    return f"relative L2 {percent(relative_l2(predicted.psi[None], solved.psi[None])[0])}"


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
    levels = np.sort(np.linspace(0.02, 0.95, 8) * solved.psi_axis)
    for panel, (label, predicted) in zip(panels, predictions.items(), strict=False):
        left, right = panel.subplots(1, 2, sharex=True, sharey=True)
        for eq, colour, style, width in ((solved, "0.7", "-", 2.5), (predicted, "C3", "--", 1)):
            left.contour(
                eq.R, eq.Z, eq.psi.T, levels, colors=colour, linestyles=style, linewidths=width
            )
        left.use_sticky_edges = False
        left.set(aspect="equal", xlabel="R [m]", ylabel="Z [m]")
        panel.suptitle(f"{literal(label)}: {_draw_difference(right, solved, predicted)}")
        right.set(title="", ylabel="")
    return figure
