"""Several models' errors on several datasets."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.surrogates.evaluation.metrics import SplitErrors, metrics_of, split_errors
from psiforge._src.surrogates.reports.formatting import SYMBOLS, distinct_endings
from psiforge._src.surrogates.reports.paper import PAPER, PAPER_SPACES, PaperRow

if TYPE_CHECKING:
    from psiforge._src.deploy.format.card import Card
    from psiforge._src.deploy.format.files import ModelFiles
    from psiforge._src.deploy.model import Model

_LONGEST_IN_CHARTS = 28  # characters of a name


@dataclass(frozen=True)
class ComparedModel:
    """A model as it was given."""

    model: "Model"
    names: list[str]  # each that was typed for its weights; none if it was given as an object
    ancestors: list["ModelFiles"]  # the model that it started from, and so on, as far as known

    @property
    def lineage(self) -> list["ModelFiles"]:
        """Its own files, and then its ancestors'."""
        return [self.model.files, *self.ancestors]

    @property
    def lineage_is_whole(self) -> bool:
        """Whether every training that shaped its weights is known."""
        return self.lineage[-1].card.init is None


@dataclass(frozen=True, eq=False)
class ModelGroup:
    """Models that differ only in their seed."""

    labels: list[str]  # of each member
    places: list[int]  # among the compared models
    members: list[ComparedModel]

    @property
    def label(self) -> str:
        """What the report calls the group."""
        return ", ".join(dict.fromkeys(self.labels))

    @property
    def cards(self) -> list["Card"]:
        """The card of each member."""
        return [member.model.card for member in self.members]

    @property
    def card(self) -> "Card":
        """The first member's card, for what they all share."""
        return self.cards[0]

    @cached_property
    def paper(self) -> PaperRow | None:
        """The paper's figures for this architecture, if it learned only the paper's iid space."""
        space = self.card.dataset.drawn_from()
        is_alike = space and space.preset == "iid" and self.card.init is None
        return PAPER.get(self.card.architecture) if is_alike else None

    @property
    def seconds(self) -> float:
        """The mean time of one member's training."""
        epochs = (epoch["seconds"] for card in self.cards for epoch in card.history)
        return sum(epochs) / len(self.cards)


@dataclass(frozen=True, eq=False)
class DatasetScores:
    """Every model's errors on one dataset's test split."""

    label: str
    dataset: Dataset
    results: SplitErrors
    refusals: dict[int, str]  # why a model has no score, by its place

    @classmethod
    def of(cls, label: str, dataset: Dataset, models: Sequence["Model"]) -> Self:
        """Score the models in one pass over the split."""
        refusals: dict[int, str] = {}
        if "test" not in dataset.summary().splits:
            table = dataset.problem.table
            nothing = table(np.empty((0, len(table.names))))
            refusals = dict.fromkeys(range(len(models)), "The dataset has no test cases.")
            return cls(label, dataset, SplitErrors("test", nothing, np.empty(0), 0), refusals)

        def errors(place: int, cases: CaseTable, labels: Floats) -> Doubles:
            try:
                if place not in refusals:
                    return models[place].errors(cases, labels)
            except InputError as error:  # its further sentences are advice for `predict`
                refusals[place] = str(error).partition(". ")[0].removesuffix(".") + "."
            return np.full((len(metrics_of(dataset.problem)), len(cases)), np.nan)

        scorers = [partial(errors, place) for place in range(len(models))]
        return cls(label, dataset, split_errors(scorers, dataset, "test"), refusals)

    @cached_property
    def paper_space(self) -> str | None:
        """Which of the paper's two spaces the dataset is drawn from, if either."""
        name = self.dataset.space.preset if self.dataset.space else None
        return name if name in PAPER_SPACES else None

    @cached_property
    def quantities(self) -> dict[str, Doubles]:
        """A column for each quantity by which a range of the scored cases is stated."""
        return self.dataset.problem.quantities(self.results.cases)

    @property
    def symbols(self) -> dict[str, str]:
        """What the report calls those of the quantities that it does not call by their names."""
        return SYMBOLS | self.dataset.problem.symbols()

    def refusal(self, group: ModelGroup) -> str | None:
        """Why the group has no score here, or None if it has one."""
        return self.refusals.get(group.places[0])

    def errors(self, group: ModelGroup, metric: str = "rel_l2") -> Doubles:
        """The group's errors, with a row for each seed and a column for each case."""
        return self.results.errors[group.places, self.results.metrics.index(metric)]


@dataclass(frozen=True)
class Comparison:
    """All that a report of `compare` is made from."""

    groups: list[ModelGroup]
    datasets: list[DatasetScores]

    def scored_on(self, scores: DatasetScores) -> list[ModelGroup]:
        """The groups that have a score on that dataset."""
        return [group for group in self.groups if not scores.refusal(group)]

    @property
    def scored_datasets(self) -> list[DatasetScores]:
        """The datasets on which any model has a score."""
        return [scores for scores in self.datasets if self.scored_on(scores)]

    def paper_beside(self, group: ModelGroup) -> PaperRow | None:
        """The paper's figures for a group, if it is also scored on one of the paper's spaces."""
        return group.paper if any(each.paper_space for each in self.scored_datasets) else None

    @property
    def shows_paper(self) -> bool:
        """Whether any of the paper's figures stands in the report."""
        return any(map(self.paper_beside, self.groups))

    @cached_property
    def short_labels(self) -> dict[ModelGroup, str]:
        """What the charts call each group, since a long path would not fit in them."""
        labels = [group.labels[0] for group in self.groups]
        return {
            group: (label if len(label) <= _LONGEST_IN_CHARTS else ending)
            + (f" ({len(group.members)} seeds)" if len(group.members) > 1 else "")
            for group, label, ending in zip(
                self.groups, labels, distinct_endings(labels), strict=True
            )
        }


def group_by_seed(models: Sequence[ComparedModel]) -> list[ModelGroup]:
    """Put together the models that were trained alike, but from different seeds."""
    places, repeats = defaultdict(list), Counter[tuple[str, int]]()
    for place, card in enumerate(each.model.card for each in models):
        start = card.init and card.init.weights_sha256
        network = card.architecture, card.code, card.width, card.task
        training = repr((network, card.dataset.hash, card.recipe.replace(seed=0), start, card.loss))
        repeats[training, card.recipe.seed] += 1  # one seed twice is no sample of the spread
        places[training, repeats[training, card.recipe.seed]].append(place)
    members = [[models[place] for place in group] for group in places.values()]
    descriptions = _descriptions(members, [group[0] for group in places.values()])
    return [
        ModelGroup([each.names[0] if each.names else description for each in group], where, group)
        for description, where, group in zip(descriptions, places.values(), members, strict=True)
    ]


def _descriptions(groups: list[list[ComparedModel]], places: list[int]) -> list[str]:
    """What to call each group's models if they were given as objects, which have no typed name."""
    typed = [name for group in groups for each in group for name in each.names]
    described = [_description(group[0].model.card) for group in groups]
    unnamed = [not all(each.names for each in group) for group in groups]
    uses = Counter([*typed, *compress(described, unnamed)])
    return [
        text if uses[text] == 1 else f"{text}, model {place + 1} of the list"
        for text, place in zip(described, places, strict=True)
    ]


def _description(card: "Card") -> str:
    is_usual = card.recipe.name in ("tuned", "machine+soap")
    return card.architecture + ("" if is_usual else f" ({card.recipe.name})")
