"""A finished dataset, and the one reader of it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError
from psiforge._base.processes.threads import map_ahead
from psiforge._base.storage.folders import read_versioned
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.config import FORMAT_VERSION
from psiforge._src.factory.dataset.rows import from_rows
from psiforge._src.factory.dataset.shard import ShardInfo, intact_content
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.table import CaseTable

MANIFEST = "_manifest.json"


@dataclass(frozen=True, repr=False)
class Dataset:
    folder: Location
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: "PathLike | Location | Dataset") -> "Dataset":
        if isinstance(path, Dataset):
            return path
        folder = Location.of(path)
        if not folder.is_folder():
            raise InputError(
                f"There is no dataset folder {folder}. Check the path, or run psiforge generate."
            )
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} has no {MANIFEST}, so it is not a whole dataset. "
                "If psiforge generate was interrupted, run the same command again."
            )
        return cls(folder, read_versioned(folder / MANIFEST, "dataset", FORMAT_VERSION))

    def __repr__(self) -> str:
        return f"<Dataset of {self.manifest['count']} cases in {self.folder}>"

    @property
    def grid(self) -> tuple[int, int]:
        nR, nZ = self.manifest["grid"]
        return nR, nZ

    @cached_property
    def space(self) -> Space:
        return Space.from_dict(self.manifest["space"])

    @property
    def hash(self) -> str:
        """SHA-256 of the shards' hashes, in order."""
        return hashlib.sha256(
            "".join(shard["sha256"] for shard in self.manifest["shards"]).encode()
        ).hexdigest()

    @property
    def identity(self) -> dict[str, Any]:
        """What a model's card says of its training data."""
        made_with = ("count", "seed", "tolerance", "space")
        return {"hash": self.hash} | {key: self.manifest[key] for key in made_with}

    def summary(self) -> dict[str, Any]:
        shards: list[ShardInfo] = self.manifest["shards"]
        statuses = sum((Counter(shard["statuses"]) for shard in shards), Counter[str]())
        return {
            "path": str(self.folder),
            "count": self.manifest["count"],
            "splits": dict(sum((Counter(shard["splits"]) for shard in shards), Counter[str]())),
            "statuses": dict(statuses),
            "mean_error_estimate": sum(shard["error_estimate_sum"] for shard in shards)
            / max(statuses["ok"], 1),
            "shards": len(shards),
            "bytes": sum(shard["bytes"] for shard in shards),
            "hash": self.hash,
        }

    def shards_of(self, split: str) -> list[ShardInfo]:
        shards = [shard for shard in self.manifest["shards"] if split in shard["splits"]]
        if not shards:
            held = ", ".join(self.summary()["splits"])
            raise InputError(f"{self.folder} has no {split!r} cases. Its splits are: {held}.")
        return shards

    def check_sizes(self) -> None:
        """Refuse a missing or truncated shard at once. Any other change shows when it is read."""
        sizes = self.folder.sizes()
        for shard in self.manifest["shards"]:
            if sizes.get(shard["file"]) != shard["bytes"]:
                raise self._damage(shard)

    def damaged_shards(self) -> list[int]:
        whole = map_ahead(lambda s: bool(intact_content(self.folder, s)), self.manifest["shards"])
        return [shard for shard, is_whole in enumerate(whole) if not is_whole]

    def _damage(self, shard: ShardInfo) -> InputError:
        return InputError(
            f"{self.folder / shard['file']} is missing or altered. To repair it, run psiforge "
            "generate as before."
        )

    def read(
        self, split: str, shards: list[ShardInfo] | None = None
    ) -> Iterator[tuple[CaseTable, Floats]]:
        """A split's solved cases with their fields, a few megabytes at a time."""
        for shard in self.shards_of(split) if shards is None else shards:
            if not (content := intact_content(self.folder, shard)):
                raise self._damage(shard)
            parquet = pq.ParquetFile(pa.BufferReader(content))
            for group in range(parquet.num_row_groups):
                rows = parquet.read_row_group(group, use_threads=False)
                if len(shard["splits"]) > 1:
                    rows = rows.filter(pc.field("split") == split)
                if rows["psi"].null_count < len(rows):
                    yield from_rows(rows, self.space.table, self.grid)
