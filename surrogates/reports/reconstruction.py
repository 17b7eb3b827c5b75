"""The report of `reconstruct`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.plot import draw_machine
from psiforge._src.factory.solver.reconstruction.fit import CAUSES
from psiforge._src.surrogates.reports.charts import figure_of_panels, literal
from psiforge._src.surrogates.reports.discharge import Discharge
from psiforge._src.surrogates.reports.formatting import Cell, TextTable
from psiforge._src.surrogates.reports.page import render_template

_TRACES = {  # each one's label, and the size of its unit
    "Ip": ("Ip [MA]", 1e6),
    "R_axis": ("R of the axis [m]", 1),
    "Z_axis": ("Z of the axis [m]", 1),
    "elongation": ("elongation", 1),
    "q95": ("q95", 1),
    "beta_p": ("β_p", 1),
    "li1": ("l_i(1)", 1),
    "stored_energy": ("stored energy [MJ]", 1e6),
    "chi_squared": ("χ²", 1),
}
_KINDS = {"currents": "Ip and circuits", "flux_loops": "flux loops", "probes": "probes"}
_MOST_LABELS, _MOST_ROWS, _MOST_PAIRS = 120, 50, 8


def render_reconstruction(discharge: Discharge, notes: Sequence[str], model: str | None) -> str:
    return render_template(
        Path(__file__).with_name("reconstruction.html"),
        discharge=discharge,
        notes=notes,
        model=model,
        statuses=_statuses_table(discharge),
        channels=_channels_table(discharge),
        differences=_differences_table(discharge),
        pictures={"traces": _traces, "boundaries": _boundaries, "residuals": _residuals},
    )


def _statuses_table(discharge: Discharge) -> TextTable:
    answered = ", ".join(f"{n:,} by the {source}" for source, n in discharge.sources.items())
    rows = [
        [Cell(status, CAUSES.get(status, answered)), Cell(f"{count:,}")]
        for status, count in discharge.statuses.most_common()
    ]
    return TextTable(["status", "times"], rows)


def _channels_table(discharge: Discharge) -> TextTable:
    """The faulty channels, and the five with the largest residuals."""
    means, sizes = discharge.residuals
    order = [n for n in np.argsort(-sizes).tolist() if not math.isnan(sizes[n])]
    rows = [
        [Cell(name), *map(Cell, (f"{means[n]:+.1f}", f"{sizes[n]:.1f}", f"{faults:,}"))]
        for rank, n in enumerate(order)
        if (faults := discharge.faulty[name := discharge.names[n]]) or rank < 5
    ]
    return TextTable(["channel", "mean", "rms", "times faulty"], rows[:_MOST_ROWS])


def _differences_table(discharge: Discharge) -> TextTable:
    rows = []
    for each in discharge.references[:: math.ceil(len(discharge.references) / _MOST_ROWS) or 1]:
        if not each.ours:
            rows.append([Cell(each.name), Cell("no reconstruction at its time", span=5)])
            continue
        ours, theirs = each.ours, each.scalars
        axis = math.hypot(*(ours[key] - theirs[key] for key in ("R_axis", "Z_axis")))
        lengths = [f"{1e3 * length:.2f}" for length in (ours["distance"], axis)]
        pairs = [
            f"{ours[key]:.3f} / {theirs.get(key, math.nan):.3f}".replace("nan", "n/a")
            for key in ("q95", "beta_p", "li1")
        ]
        rows.append([Cell(text) for text in (each.name, *lengths, *pairs)])
    return TextTable(["file", "boundary [mm]", "axis [mm]", "q95", "β_p", "l_i(1)"], rows)


def _traces(discharge: Discharge) -> Figure:
    figure, panels = figure_of_panels(len(_TRACES), 3, 2.3)
    rows = sorted(discharge.traces.items, key=lambda row: row["place"])
    places, style = [row["place"] for row in rows], ".-" if len(rows) < 100 else "-"
    for ax, (key, (label, unit)) in zip(panels, _TRACES.items(), strict=True):
        values = np.array([row[key] for row in rows]) / unit
        errors = np.array([row.get(f"{key}_error", math.nan) for row in rows]) / unit
        ax.plot(places, values, style, color="C0", linewidth=1, label="psiforge")
        if len(rows) < 100:
            ax.vlines(places, values - errors, values + errors, color="C0", alpha=0.4)
        else:
            ax.fill_between(places, values - errors, values + errors, color="C0", alpha=0.25, lw=0)
        if paired := discharge.paired:
            theirs = [each.scalars.get(key, math.nan) / unit for each in paired]
            ax.plot([each.ours["place"] for each in paired], theirs, "C3x", label="the other code")
        ax.set(ylabel=label, xlabel="time [s]" if discharge.is_timed else "row")
        ax.ticklabel_format(useOffset=False)
        if ax is not panels[0]:
            ax.sharex(panels[0])
    panels[0].legend(frameon=False)
    return figure


def _boundaries(discharge: Discharge) -> Figure:
    figure = Figure((8, 7), layout="constrained")
    ax = draw_machine(discharge.machine, figure.add_subplot())
    paired = discharge.paired[:: math.ceil(len(discharge.paired) / _MOST_PAIRS) or 1]
    ours = [(each.ours["place"], each.our_outline) for each in paired] or discharge.outlines.items
    for n, (place, outline) in enumerate(ours):
        label = f"{place:.6g} s" if discharge.is_timed else f"row {place}"
        ax.plot(*np.asarray(outline), color=f"C{n}", linewidth=1.2, label=label)
    for n, each in enumerate(paired):
        ax.plot(*each.outline, "k:", linewidth=1, label=None if n else "the other code")
    if ours:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _residuals(discharge: Discharge) -> Figure:
    channels = channels_of(discharge.machine)
    parts = {label: getattr(channels, kind) for kind, label in _KINDS.items()}
    parts[_KINDS["currents"]] = slice(0, channels.currents.stop)
    parts = {label: part for label, part in parts.items() if part.stop > part.start}
    figure, panels = figure_of_panels(len(parts), 1, 2.8)
    means, sizes = discharge.residuals
    for ax, (label, part) in zip(panels, parts.items(), strict=True):
        _draw_residuals(ax, discharge, discharge.names[part], means[part], sizes[part])
        ax.set_title(label, loc="left")
    return figure


def _draw_residuals(
    ax: Axes, discharge: Discharge, names: Sequence[str], means: np.ndarray, sizes: np.ndarray
) -> None:
    places, scatter = np.arange(len(names)), np.sqrt(np.maximum(sizes**2 - means**2, 0))
    ax.bar(places, means, color=["C3" if name in discharge.faulty else "C0" for name in names])
    ax.vlines(places, means - scatter, means + scatter, color="k", linewidth=0.8)
    ax.plot(places[np.isnan(means)], np.zeros(np.isnan(means).sum()), "x", color="0.6")
    ax.axhspan(-1, 1, color="0.92", zorder=0)
    ax.set(ylabel="residual [σ]", xlim=(-1, len(names)))
    if np.nanmax(abs(np.append(means, 0))) > 10:
        ax.set_yscale("symlog", linthresh=3)
    if len(names) <= _MOST_LABELS:
        ax.set_xticks(places, [literal(name[:20]) for name in names], rotation=90, fontsize=6.5)
