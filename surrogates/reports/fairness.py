"""Whether a comparison's scores are like for like."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.problems.problem import Extent
from psiforge._src.surrogates.reports.comparison import Comparison, DatasetScores, ModelGroup
from psiforge._src.surrogates.reports.coverage import PROFILE, SHAPE, known, shaping, within
from psiforge._src.surrogates.reports.overlap import OverlapFinder

# A range that is measured on a sample leaves out a few fresh cases by chance.
_LEAST_ADVANTAGE = 0.05  # as a share of the scored cases


class Fairness(NamedTuple):
    """Sentences for the reader of a comparison."""

    flags: list[str]  # each names a model whose score is flattered
    notes: list[str]  # each says what could not be checked


class _TrainedRange(NamedTuple):
    label: str
    extents: list[Extent]  # of each training that is known to have shaped the weights
    is_whole: bool = True  # whether there was no other training


def check_fairness(comparison: Comparison) -> Fairness:
    """Find the scores that are flattered by cases, or by a range, that a model trained on."""
    flags, unchecked = [], defaultdict(list)
    at_hand = [scores.dataset for scores in comparison.datasets]
    for scores in comparison.scored_datasets:
        groups, finder = comparison.scored_on(scores), OverlapFinder(scores, at_hand)
        for group in groups:
            seen, is_exact = finder.count(group.members[0])
            if seen:
                count = f"{seen:,}" if is_exact else f"at least {seen:,}"
                flags.append(
                    f"{_subject(group)} trained on {count} of the "
                    f"{len(scores.results.cases):,} cases of {scores.label} that it is scored on."
                )
            elif not is_exact:
                unchecked[group].append(scores.label)
        flags += _range_flags(scores, groups)
    return Fairness(flags, [_unchecked_note(*each) for each in unchecked.items()])


def _subject(group: ModelGroup) -> str:
    return group.label + (", or the model that it started from," if group.card.init else "")


def _unchecked_note(group: ModelGroup, datasets: list[str]) -> str:
    cards = [files.card for files in group.members[0].lineage]
    if start := cards[-1].init:
        missing = f"the model that it started from, {start.source}"
    else:
        parts = (part for card in cards for part in card.dataset.parts or [card.dataset])
        missing = f"its training data, {' and '.join(p.label for p in parts if not p.space)}"
    return (
        f"It is not known whether {group.label} trained on cases of {' or '.join(datasets)}. "
        f"To check that, add {missing}, to the comparison."
    )


def _range_flags(scores: DatasetScores, groups: list[ModelGroup]) -> Iterator[str]:
    """Name each model that trained on a range to which another must extrapolate."""
    ranges = [
        _TrainedRange(
            group.label,
            [files.card.dataset.training_extent() for files in group.members[0].lineage],
            group.members[0].lineage_is_whole,
        )
        for group in groups
    ]
    if scores.paper_space == "ood":
        ranges.append(_TrainedRange("the paper's models", [Space.load("iid").extent]))

    @cache
    def share(place: int, names: tuple[str, ...]) -> float:
        inside = [within(scores.quantities, extent, names) for extent in ranges[place].extents]
        return float(np.any(inside, axis=0).mean())

    def shares(one: int, other: int) -> tuple[float, float, tuple[str, ...]]:
        """The share of the cases that each covers, in the quantities that both ranges state."""
        names = shaping(scores.quantities) + PROFILE
        for extent in ranges[one].extents + ranges[other].extents:
            names = known(scores.quantities, extent, names)
        return share(one, names), share(other, names), names

    whole = [place for place, each in enumerate(ranges) if each.is_whole]
    for place, group in enumerate(groups):
        pairs = {other: shares(place, other) for other in [place, *whole]}
        narrowest = max(pairs, key=lambda other: pairs[other][0] - pairs[other][1])
        own, theirs, names = pairs[narrowest]
        if own - theirs > _LEAST_ADVANTAGE:
            what = " and ".join(scores.symbols.get(name, name) for name in names)
            yield (
                f"{_subject(group)} trained on the range of {scores.label}: on the "
                f"{'shapes and profiles' if names == SHAPE + PROFILE else what} of {own:.1%} of "
                f"its cases, against {theirs:.1%} for {ranges[narrowest].label}."
            )
