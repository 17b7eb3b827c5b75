"""The work of one task: solve a shard's cases and write them."""

import hashlib
from collections import Counter
from typing import TypedDict

import numpy as np
import pyarrow as pa

from factory.dataset.plan import DatasetPlan
from factory.dataset.rows import open_writer, rows_per_group, to_rows
from factory.dataset.sampling import draw_cases, split_of
from factory.errors import InputError
from factory.protection import PLAN
from factory.solver.solve import solve_many
from factory.storage import Location

RECEIPTS = "_receipts"


class Receipt(TypedDict):
    """A shard's entry in the manifest."""

    file: str
    sha256: str
    bytes: int
    splits: dict[str, int]  # rows in each
    statuses: dict[str, int]
    error_estimate_sum: float


def intact_content(folder: Location, receipt: Receipt) -> bytes | None:
    file = folder / receipt["file"]
    content = file.read_bytes() if file.is_file() else b""
    return content if hashlib.sha256(content).hexdigest() == receipt["sha256"] else None


def write_shard(plan: DatasetPlan, folder: Location, shard: int) -> Receipt:
    """Unless it is there already. It is safe to run twice at once, as Ray may."""
    if not (folder / PLAN).is_file():  # as on a node that joined late
        raise InputError(f"A node cannot see {folder}. Choose a folder that all nodes share.")
    noted = folder / RECEIPTS / f"{shard:06d}.json"
    if noted.is_file() and intact_content(folder, receipt := noted.read_json()):
        return receipt
    content, receipt = _solved(plan, shard)
    # The receipt goes first, so that no finished shard is ever without one and solved again.
    noted.write_json(receipt)
    (folder / receipt["file"]).write_bytes(content)
    return receipt


def _solved(plan: DatasetPlan, shard: int) -> tuple[pa.Buffer, Receipt]:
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
    return content, Receipt(
        file=f"shard-{shard:06d}.parquet",
        sha256=hashlib.sha256(content).hexdigest(),
        bytes=content.size,
        splits=dict(Counter(splits.tolist())),
        statuses=dict(statuses),
        error_estimate_sum=estimate_sum,
    )
