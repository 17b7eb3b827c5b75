"""Charts of losses and errors. A model has the same colour in each."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from psiforge._src.factory.equilibrium.limits import EXPONENTS
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.reports.comparison import Comparison, Trial
from psiforge._src.surrogates.reports.coverage import SCALE, SHAPE, parameter

_WIDTH = 12  # [inch]
_BINS = 16
_NORMS = {"rel_l1": "relative L1 [%]", "rel_l2": "relative L2 [%]"}
_AXIS_LABELS = {
    "epsilon": "a / R0",
    "kappa": "κ",
    "delta": "δ",
    "R0": "R0 [m]",
    "a": "a [m]",
    "Ip": "Ip [A]",
}


def literal(text: str) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return text.replace("$", r"\$")


def figure_of_panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Figure((_WIDTH, rows * height + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def _legend_of_models(figure: Figure, comparison: Comparison) -> None:
    labels = [literal(contender.label) for contender in comparison.contenders]
    lines = [Line2D([], [], color=f"C{n}") for n in range(len(labels))]
    figure.legend(lines, labels, loc="outside upper center", ncols=6, frameon=False)


def loss_curves(comparison: Comparison) -> Figure:
    figure, panels = figure_of_panels(len(comparison.contenders), 3, 2.8)
    for n, (ax, contender) in enumerate(zip(panels, comparison.contenders, strict=True)):
        for card in contender.cards:
            epochs = np.arange(len(card["history"])) + 1
            for key, colour in (("train_loss", "0.55"), ("validation_loss", f"C{n}")):
                losses = [entry[key] for entry in card["history"]]
                ax.semilogy(epochs, losses, ".-", color=colour, markersize=3, linewidth=1)
        loss = ENCODINGS[contender.card["recipe"]["encoding"]].loss
        ax.set(title=literal(contender.label), xlabel="epoch", ylabel=loss)
        ax.legend(["training", "validation"], frameon=False)
    return figure


def histograms(comparison: Comparison, trial: Trial) -> Figure:
    """The two norms side by side, each above its cumulative distribution."""
    figure, panels = figure_of_panels(4, 2, 2.8)
    for above, below, (metric, label) in zip(panels, panels[2:], _NORMS.items(), strict=False):
        errors = [100 * trial.errors(each, metric).ravel() for each in comparison.contenders]
        decades = np.log10(np.concatenate(errors))
        edges = np.logspace(np.floor(decades.min()), np.ceil(decades.max()), 81)
        for n, values in enumerate(errors):
            shares = np.histogram(values, edges)[0] / len(values)
            above.stairs(shares, edges, color=f"C{n}")
            below.ecdf(values, color=f"C{n}", linewidth=1)
        above.set(xscale="log", ylabel="share of cases")
        below.set(xscale="log", xlim=above.get_xlim(), xlabel=label, ylabel="cumulative share")
        below.grid(alpha=0.3)
    _legend_of_models(figure, comparison)
    return figure


def box_plots(comparison: Comparison) -> Figure:
    figure, panels = figure_of_panels(2, 1, 3.2)
    trials, places = comparison.trials, np.arange(len(comparison.contenders))
    shades = [str(grey) for grey in np.linspace(0.95, 0.6, len(trials))]
    for ax, (metric, label) in zip(panels, _NORMS.items(), strict=True):
        for n, (trial, shade) in enumerate(zip(trials, shades, strict=True)):
            ax.boxplot(
                [100 * trial.errors(each, metric).ravel() for each in comparison.contenders],
                positions=places + 0.8 * ((n + 0.5) / len(trials) - 0.5),
                widths=0.65 / len(trials),
                whis=(1, 99),
                showfliers=False,
                patch_artist=True,
                boxprops={"facecolor": shade},
                medianprops={"color": "black"},
            )
        ax.set_xticks(places, [literal(each.label) for each in comparison.contenders])
        ax.set(yscale="log", ylabel=label)
        ax.grid(axis="y", alpha=0.3)
    patches = [Patch(facecolor=shade, edgecolor="black") for shade in shades]
    labels = [literal(trial.label) for trial in trials]
    figure.legend(patches, labels, loc="outside upper center", ncols=6, frameon=False)
    return figure


def worst_by_parameter(comparison: Comparison, trial: Trial) -> Figure:
    cases = trial.results.cases
    names = [*SHAPE, *SCALE, *EXPONENTS]
    names += [name for name in ("beta0", "hollow") if np.ptp(cases.column(name))]
    figure, panels = figure_of_panels(len(names), 5, 2.6)
    trained = [contender.space.extent for contender in comparison.contenders]
    for ax, name in zip(panels, names, strict=True):
        values = parameter(cases, name)
        bins = np.digitize(values, np.linspace(values.min(), values.max(), _BINS + 1)[1:-1])
        members = [bins == index for index in np.unique(bins)]
        centres = [values[member].mean() for member in members]
        for n, contender in enumerate(comparison.contenders):
            errors = 100 * trial.errors(contender).max(0)
            worst = [errors[member].max() for member in members]
            ax.semilogy(centres, worst, ".-", color=f"C{n}", markersize=3, linewidth=1)
        low, high = max(ends[name][0] for ends in trained), min(ends[name][1] for ends in trained)
        if low < high:
            ax.axvspan(low, high, color="0.92", zorder=0)
        ax.set_xlabel(_AXIS_LABELS.get(name, name))
        if ax is not panels[0]:
            ax.sharey(panels[0])
    for ax in panels[::5]:
        ax.set_ylabel(f"worst {_NORMS['rel_l2']}")
    _legend_of_models(figure, comparison)
    return figure
