"""Charts of losses and errors. A model has the same colour in each."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator, NullFormatter

from psiforge._base.arrays import Doubles
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.reports.comparison import Comparison, DatasetScores, ModelGroup
from psiforge._src.surrogates.reports.formatting import UNITS
from psiforge._src.surrogates.training.history import epochs_of

_WIDTH = 12  # [inch]
_LINE = 110  # characters that fit across a figure
_BINS = 16
_NORMS = {"rel_l2": "L2 [%]", "rel_l1": "L1 [%]"}
_DRAWN_ERRORS = (1e-9, 1e6)  # a logarithmic axis can't show an error of 0, or an infinite one


def literal(text: str, width: int = 36) -> str:
    """A user's text, wrapped, and escaped so that matplotlib reads no mathematics in it."""
    return textwrap.fill(text.encode(errors="replace").decode(), width).replace("$", r"\$")


def figure_of_panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """A figure as wide as a report, with so many panels of that height [inch]."""
    rows = math.ceil(count / columns)
    figure = Figure((_WIDTH, rows * height + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def label_plainly(axis: Axis, formatter: Formatter | str = "{x:g}") -> None:
    """Label a finished logarithmic axis with a few ordinary numbers, however long it is."""
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high < 1000 * low else (1,)
    evenly = MaxNLocator(7, steps=[1, 2, 5, 10])
    axis.set_major_locator(LogLocator(subs=steps) if high > 10 * low else evenly)
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())


def _colour(comparison: Comparison, group: ModelGroup) -> str:
    return f"C{comparison.groups.index(group)}"


def _percentages(scores: DatasetScores, group: ModelGroup, metric: str = "rel_l2") -> Doubles:
    errors = np.nan_to_num(scores.errors(group, metric), nan=np.inf)
    return 100 * np.clip(errors, *_DRAWN_ERRORS)


def _legend(figure: Figure, keys: list[Line2D] | list[Patch], labels: list[str]) -> None:
    """Put a legend above the panels, and make the figure taller by as much as it takes."""
    columns = max(_LINE // (max(map(len, labels)) + 6), 3)
    legend = [literal(label) for label in labels]
    figure.legend(keys, legend, loc="outside upper center", ncols=columns, frameon=False)
    figure.set_figheight(figure.get_figheight() + 0.25 * (len(labels) // columns))


def _legend_of_models(figure: Figure, comparison: Comparison, groups: list[ModelGroup]) -> None:
    lines = [Line2D([], [], color=_colour(comparison, group)) for group in groups]
    _legend(figure, lines, [comparison.short_labels[group] for group in groups])


def loss_curves(comparison: Comparison) -> Figure:
    """A panel for each model, with its training and validation losses by epoch."""
    figure, panels = figure_of_panels(len(comparison.groups), 3, 2.8)
    for ax, group in zip(panels, comparison.groups, strict=True):
        colours = {"train_loss": "0.55", "validation_loss": _colour(comparison, group)}
        for card in group.cards:
            epochs = epochs_of(card.history)
            for key, colour in colours.items():
                losses = [entry[key] for entry in card.history]
                ax.plot(epochs, losses, ".-", color=colour, markersize=3, linewidth=1)
        loss = literal(group.card.loss or ENCODINGS[group.card.recipe.encoding].loss)
        title = literal(comparison.short_labels[group])
        ax.set(title=title, xlabel="epoch", ylabel=loss, yscale="log")
        label_plainly(ax.yaxis)
        ax.legend(["training", "validation"], frameon=False)
    return figure


def histograms(comparison: Comparison, scores: DatasetScores) -> Figure:
    """The two norms side by side, each above its cumulative distribution."""
    (figure, panels), groups = figure_of_panels(4, 2, 2.8), comparison.scored_on(scores)
    for above, below, (metric, label) in zip(panels, panels[2:], _NORMS.items(), strict=False):
        errors = [_percentages(scores, group, metric).ravel() for group in groups]
        decades = np.floor(np.log10(np.concatenate(errors)))
        edges = np.logspace(decades.min(), decades.max() + 1, 81)
        for group, values in zip(groups, errors, strict=True):
            shares = np.histogram(values, edges)[0] / len(values)
            above.stairs(shares, edges, color=_colour(comparison, group))
            below.ecdf(values, color=_colour(comparison, group), linewidth=1)
        above.set(xscale="log", ylabel="share of cases")
        below.set(xscale="log", xlim=above.get_xlim(), xlabel=label, ylabel="cumulative share")
        below.grid(alpha=0.3)
    _legend_of_models(figure, comparison, groups)
    return figure


def box_plots(comparison: Comparison) -> Figure:
    """A row for each model, with a box for each dataset on which it has a score."""
    datasets, groups = comparison.scored_datasets, comparison.groups
    figure, panels = figure_of_panels(2, 2, 1 + len(groups) * (0.25 + 0.15 * len(datasets)))
    shades = [str(grey) for grey in np.linspace(0.95, 0.4, len(datasets))]
    for ax, (metric, label) in zip(panels, _NORMS.items(), strict=True):
        for n, (scores, shade) in enumerate(zip(datasets, shades, strict=True)):
            scored, offset = comparison.scored_on(scores), 0.8 * ((n + 0.5) / len(datasets) - 0.5)
            ax.boxplot(
                [_percentages(scores, group, metric).ravel() for group in scored],
                orientation="horizontal",
                positions=[groups.index(group) + offset for group in scored],
                widths=0.65 / len(datasets),
                whis=(1, 99),
                showfliers=False,
                manage_ticks=False,
                patch_artist=True,
                boxprops={"facecolor": shade},
                medianprops={"color": "black"},
            )
        ax.set(xscale="log", xlabel=label, ylim=(len(groups) - 0.5, -0.5), yticks=[])
        ax.hlines(np.arange(1, len(groups)) - 0.5, 0, 1, "0.8", transform=ax.get_yaxis_transform())
        ax.grid(axis="x", alpha=0.3)
    names = [literal(comparison.short_labels[group]) for group in groups]
    panels[0].set_yticks(range(len(groups)), names)
    patches = [Patch(facecolor=shade, edgecolor="black") for shade in shades]
    _legend(figure, patches, [scores.label for scores in datasets])
    return figure


def worst_by_parameter(comparison: Comparison, scores: DatasetScores) -> Figure:
    """A panel for each quantity that varies, with the largest error in each of its bins."""
    groups, quantities = comparison.scored_on(scores), scores.quantities
    varied = {name: values for name, values in quantities.items() if np.ptp(values)} or quantities
    columns = min(len(varied), 5)
    figure, panels = figure_of_panels(len(varied), columns, 2.6)
    extents = [group.card.dataset.training_extent() for group in groups]
    for ax, (name, values) in zip(panels, varied.items(), strict=True):
        unit, size = UNITS.get(name, ("", 1))
        bins = np.digitize(values, np.linspace(values.min(), values.max(), _BINS + 1)[1:-1])
        members = [bins == index for index in np.unique(bins)]
        centres = [values[member].mean() / size for member in members]
        for group in groups:
            errors, colour = _percentages(scores, group).max(0), _colour(comparison, group)
            worst = [errors[member].max() for member in members]
            ax.semilogy(centres, worst, ".-", color=colour, markersize=3, linewidth=1)
        if all(name in extent for extent in extents):
            lows, highs = np.transpose([extent[name] for extent in extents]) / size
            if lows.max() < highs.min():
                ax.axvspan(lows.max(), highs.min(), color="0.92", zorder=0)
        ax.set_xlabel(literal(scores.symbols.get(name, name)) + (unit and f" [{unit}]"))
        if ax is not panels[0]:
            ax.sharey(panels[0])
    label_plainly(panels[0].yaxis)
    for ax in panels[::columns]:
        ax.set_ylabel(f"worst {_NORMS['rel_l2']}")
    _legend_of_models(figure, comparison, groups)
    return figure
