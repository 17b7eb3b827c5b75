"""Writing a dataset whose labels are given, as its cases arrive."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.checks import check_whole
from psiforge._base.errors import InputError
from psiforge._base.progress import progress_bar
from psiforge._base.storage.folders import check_folder, claimed
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import output_folder
from psiforge._src.factory.dataset.card import finish
from psiforge._src.factory.dataset.fields import axes_of_fields
from psiforge._src.factory.dataset.manifest import MANIFEST, ShardInfo
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.dataset.rows import (
    GROUPS_PER_SHARD,
    MOST_CASES,
    Labels,
    rows_per_group,
)
from psiforge._src.factory.dataset.sampling import shuffled
from psiforge._src.factory.dataset.shard import RowGroup, encoded_shard
from psiforge._src.factory.dataset.space_file import checked_splits
from psiforge._src.factory.dataset.splits import GroupSplitter
from psiforge._src.factory.problems.problem import Extent, Problem, union

_FORMAT_VERSION = 2  # the oldest that holds imported cases
# An archive's cases are precious, so more of them go to training than of those that we solve.
_SPLITS = {"train": 0.8, "validation": 0.1, "test": 0.1}


class Labelled(NamedTuple):
    """One case with its map."""

    id: int  # its place among those that were given
    row: Doubles
    psi: Floats  # [Wb/rad] on the boundary's box, and 0 outside the boundary
    shot: str | None = None  # cases that have the same one stay in one split
    file: str | None = None
    time: float | None = None  # [s]


class Skipped(NamedTuple):
    """A file, or one time of it, that could not be imported."""

    file: str
    reason: str


Reader = Callable[[list[int]], Iterable[Labelled | Skipped]]  # of the cases at those places


@dataclass
class Importer:
    """Imports `count` cases in a random order, so that any run of rows is a fair sample."""

    problem: Problem
    count: int
    grid: tuple[int, int]
    digest: str  # of what is imported, so that a folder is never taken for that of other data
    splits: dict[str, float] | None
    seed: int
    _extents: list[Extent] = field(default_factory=list)
    _skipped: list[Skipped] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_whole("the number of cases", self.count, 1, MOST_CASES)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        self._shares = checked_splits(_SPLITS if self.splits is None else self.splits)

    def write(self, read: Reader, out: PathLike | None) -> Dataset:
        """Write the dataset, unless the folder already has it whole."""
        plan: dict[str, Any] = {"kind": "dataset", "format_version": _FORMAT_VERSION}
        plan["imported"] = {"sha256": self.digest, "splits": self._shares}
        plan |= {"seed": int(self.seed), "grid": list(self.grid)}
        folder = output_folder(out, "datasets", "imported", plan)
        check_folder(folder, plan)
        if (folder / MANIFEST).is_file() and not (done := Dataset.open(folder)).damaged_shards():
            return done
        with claimed(folder, plan):
            shards = self._write_shards(read, folder)
            found = {"problem": self.problem.name, "count": self.count - len(self._skipped)}
            found |= {"extent": union(self._extents), "shards": shards}
            skipped = [each._asdict() for each in sorted(self._skipped)]
            return finish(folder, plan | found | {"skipped": skipped})

    def _write_shards(self, read: Reader, folder: Location) -> list[ShardInfo]:
        shards: list[ShardInfo] = []
        try:
            for number, groups in enumerate(batched(self._groups(read), GROUPS_PER_SHARD)):  # noqa: B911
                content, info = encoded_shard(number, groups)
                (folder / info["file"]).write_bytes(content)
                shards.append(info)
        except InputError:  # so that the folder is free for the corrected data
            for info in shards:
                (folder / info["file"]).delete()
            raise
        if not shards:
            raise InputError(f"No file could be imported. {min(self._skipped).reason}")
        return shards

    def _groups(self, read: Reader) -> Iterator[RowGroup]:
        splitter = GroupSplitter(self._shares)
        for group in batched(self._good_cases(read), rows_per_group(self.grid)):  # noqa: B911
            ids, rows, fields, shots, files, times = zip(*group, strict=True)
            cases, psi = self.problem.table(np.array(rows)), np.array(fields)
            splits = np.array([splitter.assign(shot) for shot in shots])
            trained = cases[splits == "train"] if self._shares["train"] else cases
            if len(trained):
                self._extents.append(self.problem.extent_of(trained))
            labels = Labels.given(psi, axes_of_fields(cases, psi))
            origins = {"file": [*files], "shot": [*shots], "time": [*times]}
            yield RowGroup(labels, cases, np.array(ids), splits, origins)

    def _good_cases(self, read: Reader) -> Iterator[Labelled]:
        order = shuffled(np.arange(self.count), self.count, self.seed).tolist()
        with progress_bar("Importing", self.count, "cases", delay=1) as bar:
            for each in read(order):
                bar.update()
                if isinstance(each, Skipped):
                    self._skipped.append(each)
                else:
                    yield each
