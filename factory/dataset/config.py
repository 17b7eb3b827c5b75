"""Everything that decides the rows of a dataset that we solve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from psiforge._base.arrays import Integers
from psiforge._base.checks import check_whole
from psiforge._src.factory.dataset.rows import MOST_CASES, rows_per_shard
from psiforge._src.factory.dataset.source import CaseSource
from psiforge._src.factory.solver.settings import Settings

_MOST_SHARDS = 1_000_000


@dataclass(frozen=True)
class DatasetConfig:
    """A source of cases, how many to take from it, and how to solve them."""

    source: CaseSource
    count: int
    seed: int
    settings: Settings

    def __post_init__(self) -> None:
        check_whole("count", self.count, 1, min(MOST_CASES, _MOST_SHARDS * self.shard_rows))
        check_whole("seed", self.seed, 0, 2**32 - 1)

    @classmethod
    def of(
        cls,
        source: CaseSource,
        count: int,
        seed: int,
        grid: tuple[int, int] | None = None,
        tolerance: float | None = None,
    ) -> "DatasetConfig":
        """A config with the problem's own grid and tolerance, unless others are given."""
        assert source.problem.solver
        tolerance = source.problem.solver.label_tolerance if tolerance is None else tolerance
        return cls(
            source, count, seed, Settings(source.problem.grid if grid is None else grid, tolerance)
        )

    @property
    def shard_rows(self) -> int:
        return rows_per_shard(self.settings.grid)

    @property
    def shard_count(self) -> int:
        return -(-self.count // self.shard_rows)

    def places_of(self, shard: int) -> Integers:
        """Where that shard's cases stand in the dataset."""
        return np.arange(shard * self.shard_rows, min((shard + 1) * self.shard_rows, self.count))

    def to_dict(self) -> dict[str, Any]:
        """The plan that marks the dataset's folder."""
        return {
            "kind": "dataset",
            "format_version": max(self.source.format_version, self.source.problem.format_version),
            **self.source.description(),
            **self.source.problem.stored(),
            "count": int(self.count),
            "seed": int(self.seed),
            "grid": list(self.settings.grid),
            "tolerance": float(self.settings.tolerance),
            "method": self.settings.method,
        }
