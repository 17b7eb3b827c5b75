"""Everything that decides a dataset's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from psiforge._base.arrays import Integers
from psiforge._base.checks import check_whole
from psiforge._src.factory.dataset.rows import rows_per_group
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.solver.settings import Settings

FORMAT_VERSION = 1
_GROUPS_PER_SHARD = 4
MOST_CASES, _MOST_SHARDS = 100_000_000, 1_000_000


@dataclass(frozen=True)
class DatasetConfig:
    space: Space
    count: int
    seed: int
    settings: Settings

    def __post_init__(self) -> None:
        check_whole("count", self.count, 1, min(MOST_CASES, _MOST_SHARDS * self.shard_rows))
        check_whole("seed", self.seed, 0, 2**32 - 1)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "DatasetConfig":
        settings = Settings(content["grid"], content["tolerance"], content["method"])
        return cls(Space.from_dict(content["space"]), content["count"], content["seed"], settings)

    @property
    def shard_rows(self) -> int:
        return _GROUPS_PER_SHARD * rows_per_group(self.settings.grid)

    @property
    def shard_count(self) -> int:
        return -(-self.count // self.shard_rows)

    def ids_of(self, shard: int) -> Integers:
        return np.arange(shard * self.shard_rows, min((shard + 1) * self.shard_rows, self.count))

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": "dataset",
            "format_version": FORMAT_VERSION,
            "space": self.space.to_dict(),
            "count": int(self.count),
            "seed": int(self.seed),
            "grid": list(self.settings.grid),
            "tolerance": float(self.settings.tolerance),
            "method": self.settings.method,
        }
