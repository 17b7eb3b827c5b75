"""A finished dataset, and the one reader of it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from psiforge._base.arrays import Floats
from psiforge._base.checks import check_choice
from psiforge._base.errors import InputError
from psiforge._base.processes.threads import map_ahead
from psiforge._base.records import Record
from psiforge._base.storage.folders import read_versioned
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.indexed import IndexedCases
from psiforge._src.factory.dataset.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    Manifest,
    ShardInfo,
    TrainingData,
)
from psiforge._src.factory.dataset.rows import from_rows
from psiforge._src.factory.dataset.shard import intact_content
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.dataset.splits import SPLITS
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import Extent, Problem


class DatasetSummary(Record):
    """A dataset in figures. It also reads as a dictionary.

    Attributes:
        path: The dataset's folder.
        count: How many rows it has.
        splits: How many rows each split has.
        statuses: How many rows have each status. Only those that are "ok" have a flux map.
        mean_error_estimate: The mean estimated relative L2 error of our solver's labels. It is 0
            for imported ones.
        shards: How many Parquet files hold the rows.
        bytes: Their size in all.
        hash: The hash that identifies its content.
        skipped: The `file` and the `reason` of each file that was not imported.
    """

    path: str
    count: int
    splits: dict[str, int]
    statuses: dict[str, int]
    mean_error_estimate: float
    shards: int
    bytes: int
    hash: str
    skipped: list[dict[str, str]] | None = None


class Dataset:
    """Cases with their flux maps, in a folder of Parquet shards.

    Get one from `Dataset.open`, `generate`, `import_dataset` or `Dataset.from_arrays`. Indexed by a
    number, it gives a case's inputs and its field, so that a torch `DataLoader` takes it. That
    covers all the splits, and `split` gives one of them.

    Args:
        folder: Where the dataset is.
        manifest: The content of its `_manifest.json`.
    """

    def __init__(self, folder: Location, manifest: dict[str, Any]) -> None:
        self.folder, self.manifest = folder, Manifest(**manifest)

    @staticmethod
    def open(path: "PathLike | Location | Dataset") -> "Dataset":
        """Open a finished dataset.

        Args:
            path: Its folder, as a path or a URI. A Dataset is returned as it is.

        Returns:
            The dataset. Only its manifest has been read.

        Raises:
            InputError: If the folder holds no whole dataset, or one of a newer format.
        """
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
        return Dataset(folder, read_versioned(folder / MANIFEST, "dataset", FORMAT_VERSION))

    @staticmethod
    def from_arrays(
        cases: Any,
        psi: Any,
        out: PathLike | None = None,
        *,
        shots: Iterable[object] | None = None,
        splits: dict[str, float] | None = None,
        seed: int = 0,
    ) -> "Dataset":
        """Write a dataset whose labels are your own flux maps.

        Args:
            cases: Whatever `solve_many` takes: an (n, 9) array, named columns or a list of Cases.
            psi: An (n, nR, nZ) array [Wb/rad], which may be a memory map. Each map covers its
                boundary's bounding box, as those of `solve_many` do. It is 0 on the boundary and
                has the sign of Ip inside. Values outside the boundary are ignored. If the boundary
                is up-down symmetric, as that of the nine parameters is, the map must be too.
            out: The dataset's folder. By default it is in the workspace.
            shots: A label for each case. Cases with one label stay in one split.
            splits: The share of each split. By default 0.8 is for training, and 0.1 each for
                validation and testing.
            seed: Chooses the order of the cases, and with it the splits.

        Returns:
            The dataset. A row's `id` is the case's place in `cases`.

        Raises:
            InputError: If a case or a map breaks these rules. The message names the first.

        Example:
            >>> import numpy as np
            >>> import psiforge as pf
            >>> cases = [[1.25, 0.4, k, 0.3, 1.5e6, 2, 2, 2, 2] for k in np.linspace(1, 2, 20)]
            >>> psi = 1.02 * pf.solve_many(cases, grid=(33, 41)).psi
            >>> pf.Dataset.from_arrays(cases, psi, "mine").summary().splits
            {'train': 16, 'validation': 2, 'test': 2}
        """
        from psiforge._src.factory.dataset.from_arrays import import_arrays  # which imports this

        return import_arrays(cases, psi, out, shots, splits, seed)

    def __repr__(self) -> str:
        return f"<Dataset of {self.manifest.count} cases in {self}>"

    def __str__(self) -> str:
        return str(self.folder)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and (str(self), self.hash) == (str(other), other.hash)

    def __hash__(self) -> int:
        return hash(self.hash)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return self.summary().statuses.get("ok", 0)

    def __getitem__(self, index: int) -> tuple[Floats, Floats]:
        return self._indexed[index]

    @property
    def grid(self) -> tuple[int, int]:
        """The points of each field, in R and Z."""
        nR, nZ = self.manifest.grid
        return nR, nZ

    @cached_property
    def problem(self) -> Problem:
        """The kind of case that it holds, and where its labels come from."""
        return self.manifest.find_problem()

    @cached_property
    def space(self) -> Space | None:
        """The space that its cases were drawn from, or None if they were given."""
        return self.manifest.drawn_from()

    @cached_property
    def extent(self) -> Extent:
        """The lowest and the highest value of each parameter, among the training cases."""
        return self.manifest.training_extent()

    @property
    def inputs(self) -> list[str]:
        """The names of the columns that a model of this dataset takes."""
        return self.problem.inputs(self.extent)[0]

    @property
    def parts(self) -> Sequence["Dataset"]:
        """The stored datasets that this one consists of: itself, unless several were given."""
        return [self]

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the shards' hashes, in order."""
        joined = "".join(shard["sha256"] for shard in self.manifest.shards)
        return hashlib.sha256(joined.encode()).hexdigest()

    @property
    def identity(self) -> TrainingData:
        """What a model's card says of its training data."""
        manifest = self.manifest
        return TrainingData(
            hash=self.hash,
            count=manifest.count,
            seed=manifest.seed,
            tolerance=manifest.tolerance,
            space=manifest.space,
            problem=self.problem.name,
            extent=self.extent,
            name=(self.space and self.space.preset) or self.folder.name,
            training_cases=self.summary().splits.get("train", 0),
            **self.problem.stored(),
        )

    def summary(self) -> DatasetSummary:
        """Count its cases by split and by status, without reading them."""
        shards, skipped = self.manifest.shards, self.manifest.skipped
        statuses = sum((Counter(shard["statuses"]) for shard in shards), Counter[str]())
        splits = sum((Counter(shard["splits"]) for shard in shards), Counter[str]())
        estimates = sum(shard["error_estimate_sum"] for shard in shards)
        summary = DatasetSummary(
            path=str(self),
            count=self.manifest.count,
            splits={name: splits[name] for name in SPLITS if name in splits},
            statuses=dict(statuses),
            mean_error_estimate=estimates / max(statuses["ok"], 1),
            shards=len(shards),
            bytes=sum(shard["bytes"] for shard in shards),
            hash=self.hash,
        )
        return summary if skipped is None else summary.replace(skipped=skipped)

    def read(
        self, split: str, shards: list[ShardInfo] | None = None
    ) -> Iterator[tuple[CaseTable, Floats]]:
        """Read a split's solved cases with their fields, a few megabytes at a time.

        Args:
            split: train, validation or test.
            shards: Only these entries of the manifest's `shards`. By default it reads all.

        Yields:
            A sequence of n Cases, and their (n, nR, nZ) fields [Wb/rad].

        Raises:
            InputError: If the split is empty, or a shard does not have its hash.
        """
        for shard in self.shards_of(split) if shards is None else shards:
            yield from self._read_shard(split, shard)

    def split(self, name: str) -> IndexedCases:
        """One split as a sequence, for a torch `DataLoader`.

        The split is decoded now, into a scratch file in `TMPDIR`, so that any order is quick.

        Args:
            name: train, validation or test.

        Returns:
            A sequence of pairs of float32 arrays: a case's `inputs`, and its field [Wb/rad].
        """
        check_choice("split", name, SPLITS)
        return IndexedCases(self.read, [name], self.inputs)

    def examples(self, count: int) -> CaseTable:
        """The first training cases, repeated if there are fewer.

        Args:
            count: How many.
        """
        parts: list[CaseTable] = []
        for cases, _ in self.read("train"):
            parts.append(cases)
            if sum(map(len, parts)) >= count:
                break
        if not parts:
            raise InputError(f"No training case of {self} has a field.")
        known = {name: np.concatenate([x.known[name] for x in parts]) for name in parts[0].known}
        return self.problem.table(np.concatenate([x.values for x in parts]), known).repeated(count)

    def shards_of(self, split: str) -> list[ShardInfo]:
        """The manifest's entries of the shards that hold a split. Refuses an empty split.

        Args:
            split: train, validation or test.
        """
        shards = [shard for shard in self.manifest.shards if split in shard["splits"]]
        if not shards:
            held = ", ".join(self.summary().splits)
            raise InputError(f"{self} has no {split!r} cases. Its splits are: {held}.")
        return shards

    def check_sizes(self) -> None:
        """Refuse a missing or truncated shard at once. Any other change shows when it is read."""
        for part in self.parts:
            sizes = part.folder.sizes()
            for shard in part.manifest.shards:
                if sizes.get(shard["file"]) != shard["bytes"]:
                    raise part._damage(shard)

    def damaged_shards(self) -> list[int]:
        """The numbers of the shards that are missing, or do not have their hash."""
        whole = map_ahead(lambda s: bool(intact_content(self.folder, s)), self.manifest.shards)
        return [shard for shard, is_whole in enumerate(whole) if not is_whole]

    @cached_property
    def _indexed(self) -> IndexedCases:
        return IndexedCases(self.read, list(self.summary().splits), self.inputs)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_indexed"}

    def _read_shard(self, split: str, shard: ShardInfo) -> Iterator[tuple[CaseTable, Floats]]:
        if not (content := intact_content(self.folder, shard)):
            raise self._damage(shard)
        parquet = pq.ParquetFile(pa.BufferReader(content))
        for group in range(parquet.num_row_groups):
            rows = parquet.read_row_group(group, use_threads=False)
            if len(shard["splits"]) > 1:
                rows = rows.filter(pc.field("split") == split)
            if rows["psi"].null_count < len(rows):
                yield from_rows(rows, self.problem.table, self.grid)

    def _damage(self, shard: ShardInfo) -> InputError:
        command = "run psiforge generate" if self.problem.solver else "import it"
        return InputError(
            f"{self.folder / shard['file']} is missing or altered. To repair it, {command} as "
            "before."
        )
