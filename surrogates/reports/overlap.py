"""Which of a test split's cases a model was trained on."""

from collections.abc import Iterable, Iterator

import numpy as np

from psiforge._base.arrays import Flags
from psiforge._src.factory.dataset.manifest import TrainingData
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.sampling import Hypercube
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.dataset.splits import split_sizes
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.surrogates.reports.comparison import ComparedModel, DatasetScores
from psiforge._src.surrogates.reports.coverage import known, within

_IDS_AT_ONCE = 1 << 16
_EXAMPLES = 64  # of its training cases, which a model stores


class OverlapFinder:
    """Looks for one dataset's test cases among the cases that models were trained on.

    Training cases from a space are drawn anew. Others can be read only if their dataset is one of
    `at_hand`, and otherwise the few that the model stores are all that is known of them.
    """

    def __init__(self, scores: DatasetScores, at_hand: Iterable[Dataset]) -> None:
        problem, cases = scores.dataset.problem, scores.results.cases
        inputs, fixed = problem.inputs(problem.extent_of(cases))
        self._columns, self._table = [*inputs, *fixed], problem.table  # those that decide ψ
        self._quantities, self._wanted = scores.quantities, self._keys(cases)
        self._at_hand = {dataset.hash: dataset for dataset in at_hand}
        self._found: dict[tuple[str, int], Flags | None] = {}

    def count(self, model: ComparedModel) -> tuple[int, bool]:
        """How many cases it or an ancestor trained on, and whether every training was searched."""
        seen, is_exact = self._among([]), model.lineage_is_whole
        for files in model.lineage:
            card = files.card
            for data in card.dataset.parts or [card.dataset]:
                key = data.hash, card.recipe.subset or data.count_trained()
                if key not in self._found:
                    self._found[key] = self._search(data, key[1])
                if (found := self._found[key]) is None:
                    found = self._among([files.examples(min(card.training_cases, _EXAMPLES))])
                    is_exact = False
                seen |= found
        return int(seen.sum()), is_exact

    def _search(self, data: TrainingData, count: int) -> Flags | None:
        """Which cases are among the first `count` that the data trains on. None if unknown."""
        in_range = within(self._quantities, data.training_extent(), self._quantities)
        if data.find_problem().table is not self._table or not in_range.any():
            return self._among([])
        if space := data.drawn_from():
            return self._among(self._drawn_again(space, data, count))
        if data.hash in self._at_hand:
            return self._among(_first_training_cases(self._at_hand[data.hash], count))
        return None

    def _drawn_again(self, space: Space, data: TrainingData, count: int) -> Iterator[CaseTable]:
        """Those of the first training cases that could be among ours, by their drawn quantities."""
        count = min(count, split_sizes(space.splits, data.count)["train"])  # they come first
        for start in range(0, count, _IDS_AT_ONCE):
            ids = np.arange(start, min(start + _IDS_AT_ONCE, count))
            # A whole shape takes 0.1 ms to draw, and so most are ruled out by a single number.
            for name in known(self._quantities, space.extent, space.ranges):
                draws = Hypercube(data.count, data.seed, ids).column(name, space.ranges[name])
                ids = ids[np.isin(np.float32(draws), np.float32(self._quantities[name]))]
            if len(ids):
                yield space.draw(data.count, data.seed, ids)

    def _among(self, tables: Iterable[CaseTable]) -> Flags:
        found = np.zeros(len(self._wanted), np.bool_)
        for cases in tables:
            if isinstance(cases, self._table):
                found |= np.isin(self._wanted, self._keys(cases))
        return found

    def _keys(self, cases: CaseTable) -> np.ndarray:
        """Each case as one value. It is rounded as a model's stored cases are."""
        values = np.ascontiguousarray(cases.columns(self._columns), np.float32)
        return values.view(f"V{values.itemsize * values.shape[1]}")[:, 0]


def _first_training_cases(dataset: Dataset, count: int) -> Iterator[CaseTable]:
    for cases, _ in dataset.read("train"):
        yield cases[:count]
        if (count := count - len(cases)) <= 0:
            return
