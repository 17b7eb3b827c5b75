"""The work of one task: solve a shard's cases and write them."""

import hashlib
from collections import Counter
from typing import TypedDict

import numpy as np
import pyarrow as pa

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._base.storage.protection import PLAN
from psiforge._src.factory.dataset.config import DatasetConfig
from psiforge._src.factory.dataset.rows import open_writer, rows_per_group, to_rows
from psiforge._src.factory.dataset.sampling import draw_cases, split_of
from psiforge._src.factory.solver.solve import solve_many

SHARD_INFOS = "_receipts"


class ShardInfo(TypedDict):
    """A shard's entry in the manifest."""

    file: str
    sha256: str
    bytes: int
    splits: dict[str, int]  # rows in each
    statuses: dict[str, int]
    error_estimate_sum: float


def intact_content(folder: Location, info: ShardInfo) -> bytes | None:
    file = folder / info["file"]
    content = file.read_bytes() if file.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == info["sha256"] else None


def write_shard(plan: DatasetConfig, folder: Location, shard: int) -> ShardInfo:
    """Unless it is there already. It is safe to run twice at once, as Ray may."""
    if not (folder / PLAN).is_file():  # as on a node that joined late
        raise InputError(f"A node cannot see {folder}. Choose a folder that all nodes share.")
    noted = folder / SHARD_INFOS / f"{shard:06d}.json"
    if noted.is_file() and intact_content(folder, info := noted.read_json()):
        return info
    content, info = _solved(plan, shard)
    # The receipt goes first, so that no finished shard is ever without one and solved again.
    noted.write_json(info)
    (folder / info["file"]).write_bytes(content)
    return info


def _solved(plan: DatasetConfig, shard: int) -> tuple[pa.Buffer, ShardInfo]:
    ids, settings = plan.ids_of(shard), plan.settings
    cases, splits = (
        draw_cases(plan.space, plan.count, plan.seed, ids),
        split_of(plan.space, plan.count, ids),
    )
    statuses: Counter[str] = Counter()
    estimate_sum, size = 0.0, rows_per_group(settings.grid)
    sink = pa.BufferOutputStream()
    with open_writer(sink, type(cases), settings.grid) as writer:
        for start in range(0, len(ids), size):
            group = slice(start, start + size)
            batch = solve_many(cases[group], **vars(settings), threads=1)
            writer.write_table(to_rows(batch, cases[group], ids[group], splits[group]))
            statuses.update(batch.status.tolist())
            estimate_sum += float(np.nansum(batch.error_estimate))
    content = sink.getvalue()
    return content, ShardInfo(
        file=f"shard-{shard:06d}.parquet",
        sha256=hashlib.sha256(content).hexdigest(),
        bytes=content.size,
        splits=dict(Counter(splits.tolist())),
        statuses=dict(statuses),
        error_estimate_sum=estimate_sum,
    )
