"""Where the cases of a dataset that is to be solved come from."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from psiforge._base.arrays import Integers
from psiforge._src.factory.dataset.sampling import shuffled
from psiforge._src.factory.dataset.splits import DEFAULT_SPLITS, split_sizes
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems import problem_of
from psiforge._src.factory.problems.problem import Extent, Problem


class CaseSource(ABC):
    """A dataset's cases in a random order, so that runs of them make fair splits."""

    format_version: ClassVar[int]  # the oldest format of dataset that can hold its cases
    problem: Problem
    splits: dict[str, float]  # each split's share of the cases

    @abstractmethod
    def take(self, count: int, seed: int, places: Integers) -> tuple[Integers, CaseTable]:
        """The ids and the cases at these places, in a dataset of `count` cases."""

    @abstractmethod
    def training_extent(self, count: int, seed: int) -> Extent:
        """The range of such a dataset's training cases, as far as it is known beforehand."""

    def measured_extent(self, cases: CaseTable) -> Extent:
        """The extent of some of its cases, in the quantities that `training_extent` leaves out."""
        return {}

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The entries of a dataset's plan that say which cases it has."""


@dataclass(frozen=True, eq=False)
class CaseList(CaseSource):
    """A user's table of cases. A case's id is its row in the table."""

    format_version = 2

    cases: CaseTable

    @cached_property
    def problem(self) -> Problem:  # type: ignore[override]
        return problem_of([type(self.cases)], solved=True)

    @property
    def splits(self) -> dict[str, float]:  # type: ignore[override]
        return DEFAULT_SPLITS

    def take(self, count: int, seed: int, places: Integers) -> tuple[Integers, CaseTable]:
        ids = shuffled(places, count, seed)
        return ids, self.cases[ids]

    def training_extent(self, count: int, seed: int) -> Extent:
        places = np.arange(max(split_sizes(self.splits, count)["train"], 1))
        return self.problem.extent_of(self.take(count, seed, places)[1])

    def description(self) -> dict[str, Any]:
        return {"cases": {"sha256": self._digest, "splits": self.splits}}

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.cases.values).data).hexdigest()
