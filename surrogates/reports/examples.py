"""The test cases whose flux surfaces a comparison draws."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.maps import equilibrium_of
from psiforge._src.surrogates.reports.comparison import Comparison, DatasetScores
from psiforge._src.surrogates.reports.coverage import PROFILE, shaping, within
from psiforge._src.surrogates.reports.flux_pictures import contours
from psiforge._src.surrogates.reports.formatting import case_in_words

_CANDIDATES = 1_000  # the first test cases, so that little of the split is read again
_CIRCLE = {"kappa": 1, "delta": 0}
_TALL = 0.88  # the quantile of each of those quantities


class Example(NamedTuple):
    """One case, with each model's map beside the dataset's own."""

    title: str
    caption: str
    picture: Figure


def examples(comparison: Comparison, scores: DatasetScores) -> list[Example]:
    """Draw two of the candidates: an easy one and a harder one."""
    titles = {place: title for title, place in _chosen(comparison, scores).items()}
    drawn, start = {}, 0
    for cases, labels in scores.dataset.read("test"):
        for place in titles.keys() & range(start, start + len(cases)):
            case, label = cases[place - start], labels[place - start].copy()
            predictions = {
                comparison.short_labels[group]: group.members[0].model.predict(case, None)
                for group in comparison.scored_on(scores)
            }
            drawn[place] = contours(equilibrium_of(case, label, math.nan, "file"), predictions)
        if (start := start + len(cases)) > max(titles):
            break
    return [
        Example(title, case_in_words(scores.quantities, place, scores.symbols), drawn[place])
        for place, title in titles.items()
    ]


def _chosen(comparison: Comparison, scores: DatasetScores) -> dict[str, int]:
    """Choose by shape, never by error. The cases lie outside the trained ranges if most do."""
    quantities, names = scores.quantities, shaping(scores.quantities)
    extents = [group.card.dataset.training_extent() for group in comparison.scored_on(scores)]
    covered = np.any([within(quantities, each, names + PROFILE) for each in extents], axis=0)
    covered = covered[:_CANDIDATES]
    places = np.flatnonzero(covered == (covered.mean() >= 0.5))
    columns = {name: quantities[name][places] for name in names if name in quantities}
    choose = _by_shape if _CIRCLE.keys() & columns.keys() else _by_currents
    return {title: int(places[place]) for title, place in choose(columns).items()}


def _by_shape(columns: dict[str, Doubles]) -> dict[str, np.intp]:
    names = [name for name in _CIRCLE if name in columns]
    shapes = np.transpose([columns[name] for name in names])
    wanted = {
        "The roundest case": np.array([_CIRCLE[name] for name in names]),
        "A tall case": np.quantile(shapes, _TALL, axis=0),
    }
    return {title: np.square(shapes - shape).sum(1).argmin() for title, shape in wanted.items()}


def _by_currents(columns: dict[str, Doubles]) -> dict[str, np.intp]:
    """A free boundary's shape is no part of its case."""
    currents = np.transpose(list(columns.values()))
    distances = np.square((currents - currents.mean(0)) / (currents.std(0) + 1e-12)).sum(1)
    order = distances.argsort()
    return {"A typical case": order[0], "An unusual case": order[int(_TALL * len(order))]}
