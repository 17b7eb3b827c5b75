"""The test cases whose flux surfaces a comparison draws."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.surrogates.reports.comparison import Comparison, DatasetScores
from psiforge._src.surrogates.reports.coverage import PROFILE, SHAPE, within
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
    """Draw the roundest of the candidates, and a tall one."""
    titles = {place: title for title, place in _chosen(comparison, scores).items()}
    drawn, start = {}, 0
    for cases, labels in scores.dataset.read("test"):
        for place in titles.keys() & range(start, start + len(cases)):
            case, label = cases[place - start], labels[place - start].copy()
            predictions = {
                comparison.short_labels[group]: group.members[0].model.predict(case, None)
                for group in comparison.scored_on(scores)
            }
            drawn[place] = contours(Equilibrium(case, label, math.nan, "file"), predictions)
        if (start := start + len(cases)) > max(titles):
            break
    return [
        Example(title, case_in_words(scores.quantities, place), drawn[place])
        for place, title in titles.items()
    ]


def _chosen(comparison: Comparison, scores: DatasetScores) -> dict[str, int]:
    """Choose by shape, never by error. The cases lie outside the trained ranges if most do."""
    quantities = scores.quantities
    extents = [group.card.dataset.training_extent() for group in comparison.scored_on(scores)]
    covered = np.any([within(quantities, each, SHAPE + PROFILE) for each in extents], axis=0)
    covered = covered[:_CANDIDATES]
    places = np.flatnonzero(covered == (covered.mean() >= 0.5))
    names = [name for name in _CIRCLE if name in quantities]
    shapes = np.transpose([quantities[name][places] for name in names])
    wanted = {
        "The roundest case": np.array([_CIRCLE[name] for name in names]),
        "A tall case": np.quantile(shapes, _TALL, axis=0),
    }
    return {
        title: int(places[np.square(shapes - shape).sum(1).argmin()])
        for title, shape in wanted.items()
    }
