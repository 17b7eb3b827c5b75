"""One shard of a dataset: encoding its rows, and the task that solves and writes them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from psiforge._base.arrays import Integers
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._base.storage.protection import PLAN
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.manifest import ShardInfo
from psiforge._src.factory.dataset.rows import Labels, open_writer, rows_per_group, to_rows
from psiforge._src.factory.dataset.splits import split_of
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import Extent, union

SHARD_INFOS = "_receipts"  # the folder that has each finished shard's entry, until all are done


def intact_content(folder: Location, info: ShardInfo) -> bytes | None:
    """The shard's bytes, or None if it is missing or does not have its hash."""
    file = folder / info["file"]
    content = file.read_bytes() if file.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == info["sha256"] else None


def compile_kernels(config: DatasetConfig) -> None:
    """Compile what draws and solves such cases, or load its machine code from the disk cache."""
    assert config.source.problem.solver
    _, cases = config.source.take(config.count, config.seed, np.zeros(1, np.int64))
    config.source.problem.solver.many(cases, (9, 9), threads=1)


def write_shard(config: DatasetConfig, folder: Location, shard: int) -> ShardInfo:
    """Solve and write a shard that is not there yet. It is safe to run twice, as Ray may."""
    if not (folder / PLAN).is_file():  # as on a node that joined late
        raise InputError(f"A node cannot see {folder}. Choose a folder that all nodes share.")
    entry = folder / SHARD_INFOS / f"{shard:06d}.json"
    if entry.is_file() and intact_content(folder, info := entry.read_json()):
        return info
    extents: list[Extent] = []
    content, info = encoded_shard(shard, _solved(config, shard, extents))
    if any(extents):
        info["extent"] = union(extents)
    # Its entry goes first, so that no finished shard is ever without one and solved again.
    entry.write_json(info)
    (folder / info["file"]).write_bytes(content)
    return info


class RowGroup(NamedTuple):
    """The arguments of `to_rows`."""

    batch: Batch | Labels
    cases: CaseTable
    ids: Integers
    splits: np.ndarray
    extra: Mapping[str, list[Any]] = {}


def _solved(config: DatasetConfig, shard: int, extents: list[Extent]) -> Iterator[RowGroup]:
    """Solve a shard's row groups, and add to `extents` that of each one's solved training cases."""
    places, source, size = (
        config.places_of(shard),
        config.source,
        rows_per_group(config.settings.grid),
    )
    assert source.problem.solver
    ids, cases = source.take(config.count, config.seed, places)
    splits = split_of(source.splits, config.count, places)
    (first_split,) = split_of(source.splits, config.count, np.zeros(1, int))  # train, if it has any
    for start in range(0, len(ids), size):
        group = slice(start, start + size)
        batch = source.problem.solver.many(cases[group], **vars(config.settings), threads=1)
        if (counted := batch.ok & (splits[group] == first_split)).any():
            extents.append(source.measured_extent(cases[group][counted]))
        yield RowGroup(batch, cases[group], ids[group], splits[group])


def encoded_shard(shard: int, groups: Iterable[RowGroup]) -> tuple[pa.Buffer, ShardInfo]:
    """The Parquet file of a shard with that number, and its entry in the manifest."""
    statuses, splits, estimate_sum = Counter[str](), Counter[str](), 0.0
    sink, writer = pa.BufferOutputStream(), None
    for group in groups:
        rows = to_rows(*group)
        writer = writer or open_writer(sink, rows.schema)
        writer.write_table(rows)
        statuses.update(group.batch.status.tolist())
        splits.update(group.splits.tolist())
        estimate_sum += float(np.nansum(group.batch.error_estimate))
    assert writer
    writer.close()
    content = sink.getvalue()
    return content, ShardInfo(
        file=f"shard-{shard:06d}.parquet",
        sha256=hashlib.sha256(content).hexdigest(),
        bytes=content.size,
        splits=dict(splits),
        statuses=dict(statuses),
        error_estimate_sum=estimate_sum,
    )
