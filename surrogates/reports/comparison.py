"""Several models' errors on several datasets, and what follows from them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.surrogates.evaluation.metrics import METRICS, SplitErrors
from psiforge._src.surrogates.reports.coverage import PROFILE, SHAPE, trained_on, within
from psiforge._src.surrogates.reports.paper import PAPER, PaperRow

Card = dict[str, Any]


@dataclass(frozen=True)
class ModelGroup:
    """Models that differ only in their seed."""

    label: str
    places: list[int]  # among the compared models
    cards: list[Card]

    @property
    def card(self) -> Card:
        return self.cards[0]

    @cached_property
    def space(self) -> Space:
        return Space.from_dict(self.card["dataset"]["space"])

    @property
    def paper(self) -> PaperRow | None:
        return PAPER.get(self.card["architecture"])

    @property
    def seconds(self) -> float:
        """Of one training, in the mean."""
        return sum(e["seconds"] for card in self.cards for e in card["history"]) / len(self.cards)


@dataclass(frozen=True)
class Trial:
    """Every model's errors on one dataset's test split."""

    label: str
    dataset: Dataset
    results: SplitErrors

    @cached_property
    def preset(self) -> str | None:
        """Which of the paper's spaces this is, if either."""
        name = self.dataset.space and self.dataset.space.preset
        return name if name in ("iid", "ood") else None

    def errors(self, contender: ModelGroup, metric: str = "rel_l2") -> Doubles:
        """(seeds, cases)."""
        return self.results.errors[contender.places, METRICS.index(metric)]

    def covered_by(self, space: Space) -> Flags:
        return within(self.results.cases, space, SHAPE + PROFILE)


@dataclass(frozen=True)
class Comparison:
    contenders: list[ModelGroup]
    trials: list[Trial]
    predict: Callable[[int, Case], Equilibrium]  # by the network at a place

    @cached_property
    def flags(self) -> list[str]:
        return [flag for trial in self.trials for flag in self._flags(trial)]

    def _flags(self, trial: Trial) -> list[str]:
        """A score is flattered by cases that were trained on, and by a range that was trained on
        while the paper's models, or others here, must extrapolate to it."""
        rivals = {contender.label: contender.space for contender in self.contenders}
        rivals |= {"the paper's models": Space.load("iid")} if trial.preset == "ood" else {}
        shares = {label: trial.covered_by(space).mean() for label, space in rivals.items()}
        narrowest, cases, flags = min(shares, key=shares.__getitem__), trial.results.cases, []
        for contender in self.contenders:
            if seen := trained_on(cases, contender.card["dataset"]).sum():
                flags.append(
                    f"{contender.label} trained on {seen:,} of the {len(cases):,} cases of "
                    f"{trial.label} that it is scored on."
                )
            if shares[contender.label] > shares[narrowest]:
                flags.append(
                    f"{contender.label} trained on the range of {trial.label}: on the shapes and "
                    f"profiles of {shares[contender.label]:.1%} of its cases, against "
                    f"{shares[narrowest]:.1%} for {narrowest}."
                )
        return flags


def group_by_seed(cards: Sequence[Card]) -> list[ModelGroup]:
    groups = defaultdict(list)
    for place, card in enumerate(cards):
        facts = card["architecture"], card["code"], card["width"], card["dataset"]["hash"]
        groups[facts, str(card["recipe"] | {"seed": None})].append(place)
    members = [[cards[place] for place in places] for places in groups.values()]
    labels = numbered([_label(group[0]) for group in members])
    return [*map(ModelGroup, labels, groups.values(), members, strict=False)]


def _label(card: Card) -> str:
    recipe = card["recipe"]["name"]
    return card["architecture"] + ("" if recipe == "tuned" else f" ({recipe})")


def numbered(labels: list[str]) -> list[str]:
    """Labels made distinct."""
    return [
        f"{label} #{labels[: place + 1].count(label)}" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


def mean_and_spread(by_seed: Sequence[float] | Doubles) -> tuple[float, float | None]:
    """The spread is the sample standard deviation."""
    return float(np.mean(by_seed)), float(np.std(by_seed, ddof=1)) if len(by_seed) > 1 else None
