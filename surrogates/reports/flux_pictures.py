"""Pictures that set a surrogate's flux map beside a reference: the solver's, or the data's own."""

import math
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.plot import draw_map
from psiforge._src.surrogates.evaluation.metrics import relative_l2
from psiforge._src.surrogates.reports.charts import literal
from psiforge._src.surrogates.reports.formatting import percent

_MODELS_IN_A_ROW = 3
_SURFACES = np.linspace(0.02, 0.95, 8)  # as shares of the way from the boundary to the axis
_LINES: tuple[tuple[str, Any, float], ...] = (("0.7", "-", 2.5), ("C3", "--", 1), ("C0", ":", 1.5))


def field_on_grid_of(reference: Equilibrium, eq: Equilibrium) -> np.ndarray:
    """An equilibrium's ψ [Wb/rad] at the grid points of another of the same case."""
    if np.array_equal(eq.R, reference.R) and np.array_equal(eq.Z, reference.Z):
        return eq.psi
    return eq.psi_at(reference.R[:, None], reference.Z)


def _draw_difference(ax: Axes, reference: Equilibrium, one: np.ndarray, other: np.ndarray) -> str:
    """Draw the difference of two fields on the reference's grid. Returns the error, in words."""
    difference = 100 * (one - other) / abs(reference.psi_axis - reference.psi_boundary)
    levels = max(np.abs(np.nan_to_num(difference)).max(), 1e-9) * np.linspace(-1, 1, 22)
    label = "% of |ψ_axis − ψ_boundary|" if reference.psi_boundary else "% of ψ on the axis"
    draw_map(ax, reference, difference, levels, "RdBu_r", label)
    return f"relative L2 {percent(relative_l2(one[None], other[None])[0])}"


def _draw_surfaces(ax: Axes, reference: Equilibrium, fields: Iterable[np.ndarray]) -> None:
    R, Z, edge = reference.R, reference.Z, reference.psi_boundary
    levels = np.sort(edge + _SURFACES * (reference.psi_axis - edge))
    for psi, (colour, style, width) in zip(fields, _LINES, strict=False):
        ax.contour(R, Z, psi.T, levels, colors=colour, linestyles=style, linewidths=width)
    if isinstance(reference, FreeBoundaryEquilibrium):  # the same flux also circles some coils
        wall = ax.add_patch(Polygon(reference.case.machine.limiter.T, fill=False, linewidth=0.8))
        for lines in ax.collections:
            lines.set_clip_path(wall)
    ax.use_sticky_edges = False
    ax.set(aspect="equal", xlabel="R [m]", ylabel="Z [m]")


def differences_picture(
    reference: Equilibrium, fields: Mapping[str, np.ndarray], pairs: Iterable[tuple[str, str]]
) -> Figure:
    """The flux surfaces of up to three named fields, and the difference of up to three pairs."""
    figure = Figure((13, 4.6), layout="constrained")
    overlay, *others = figure.subplots(1, 4, sharex=True, sharey=True)
    _draw_surfaces(overlay, reference, fields.values())
    lines = [Line2D([], [], color=c, linestyle=style, linewidth=w) for c, style, w in _LINES]
    figure.legend(
        lines[: len(fields)], list(fields), loc="outside upper left", ncols=3, frameon=False
    )
    for ax, pair in zip_longest(others, pairs):
        if pair:
            error = _draw_difference(ax, reference, *(fields[name] for name in pair))
            ax.set_title(f"{' − '.join(pair)}\n{error}")
        else:
            ax.set_axis_off()
    return figure


def comparison_picture(rows: Mapping[str, tuple[Equilibrium, Equilibrium]]) -> Figure:
    """A row of reference, surrogate and difference for each titled pair.

    A reference is the solver's answer, or a dataset's label, and may have a grid of its own.
    """
    figure = Figure((11, 4.2 * len(rows)), layout="constrained")
    panels = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for panel, (title, (reference, predicted)) in zip(panels, rows.items(), strict=True):
        left, middle, right = panel.subplots(1, 3)
        name = "solver" if reference.source == "solver" else "data"
        reference.plot(left).set_title(name)
        predicted.plot(middle)
        right.set_title(f"surrogate − {name}")
        field = field_on_grid_of(reference, predicted)
        panel.suptitle(f"{title}: {_draw_difference(right, reference, field, reference.psi)}")
    return figure


def contours(reference: Equilibrium, predictions: Mapping[str, Equilibrium]) -> Figure:
    """For each model, its flux surfaces over the reference's, and the difference."""
    columns = _MODELS_IN_A_ROW if len(predictions) > 4 else 2
    rows = math.ceil(len(predictions) / columns)
    height = float(np.clip(1.4 * np.ptp(reference.Z) / np.ptp(reference.R), 1.4, 3)) + 1.2
    figure = Figure((4.7 * columns, height * rows), layout="constrained")
    panels = figure.subfigures(rows, columns, squeeze=False).flat
    for panel, (name, predicted) in zip(panels, predictions.items(), strict=False):
        left, right = panel.subplots(1, 2, sharex=True, sharey=True)
        field = field_on_grid_of(reference, predicted)
        _draw_surfaces(left, reference, (reference.psi, field))
        error = _draw_difference(right, reference, field, reference.psi)
        panel.suptitle(f"{literal(name)}\n{error}")
        right.set(ylabel="")
    return figure
