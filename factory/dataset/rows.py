"""Results as Parquet rows. docs/datasets.md describes the columns."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from psiforge._base.arrays import Doubles, Flags, Floats, Integers
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.table import CaseTable

MOST_CASES = 100_000_000

GROUPS_PER_SHARD = 4
_DROPPED_BITS = 4  # of float32's 24: rounds by under 1e-6 of each value
_ORIGINS = {"file": pa.string(), "shot": pa.string(), "time": pa.float64()}  # of imported data
_TYPES = {float: pa.float64(), str: pa.string(), list: pa.list_(pa.float64())}
_GROUP_BYTES = 8 << 20  # of fields in a row group, which is solved, written and read in one piece


class Labels(NamedTuple):
    """The columns of a Batch that rows hold, for fields that were given and not solved."""

    psi: Floats
    ok: Flags
    status: np.ndarray
    source: np.ndarray
    error_estimate: Doubles
    psi_axis: Doubles
    R_axis: Doubles
    Z_axis: Doubles

    @classmethod
    def given(cls, psi: Floats, axes: Doubles) -> "Labels":
        """From the fields, and the three rows of `Batch.axes`."""
        ok, status, source, error = (np.full(len(psi), x) for x in (True, "ok", "file", np.nan))
        return cls(psi, ok, status, source, error, *axes)


def rows_per_group(grid: tuple[int, int]) -> int:
    return int(np.clip(_GROUP_BYTES // (4 * grid[0] * grid[1]), 1, 1024))


def rows_per_shard(grid: tuple[int, int]) -> int:
    return GROUPS_PER_SHARD * rows_per_group(grid)


def _schema(kind: type[CaseTable], grid: tuple[int, ...], extra: Iterable[str]) -> pa.Schema:
    types = (
        {"id": pa.int64(), "split": pa.string()}
        | {name: pa.bool_() if name == "hollow" else pa.float64() for name in kind.scalars}
        | {name: pa.list_(pa.float64()) for name in kind.vectors}
        | {name: _ORIGINS.get(name, _TYPES[list]) for name in extra}
        | {"status": pa.string(), "source": pa.string()}
        | {name: pa.float64() for name in ("error_estimate", "psi_axis", "R_axis", "Z_axis")}
        | {name: _TYPES[each] for name, each in kind.results.items()}
        | {"psi": pa.list_(pa.float32())}
    )
    return pa.schema(types, metadata={"psiforge.grid": f"{grid[0]}x{grid[1]}"})


def open_writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    """A writer of rows, such as those of `to_rows`."""
    # Splitting floats into byte planes is what lets zstd shrink a smooth field.
    scalars = [field.name for field in schema if not pa.types.is_list(field.type)]
    return pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        compression_level=1,
        write_batch_size=1 << 16,
        use_dictionary=["split", "status", "source"],
        column_encoding={"psi.list.element": "BYTE_STREAM_SPLIT"},
        write_statistics=scalars,
    )


def _rounded(psi: Floats) -> Floats:
    bits = psi.view(np.uint32) + np.uint32(1 << _DROPPED_BITS - 1)
    bits &= ~np.uint32(2**_DROPPED_BITS - 1)
    return bits.view(np.float32)


def _lists(values: np.ndarray, ok: Flags) -> pa.Array:
    """A list in each row that is ok, from the values of those rows alone, and null in the rest."""
    offsets = np.r_[0, np.cumsum(ok)].astype(np.int32) * math.prod(values.shape[1:])
    return pa.ListArray.from_arrays(offsets, values.ravel(), mask=pa.array(~ok))


def _column(values: np.ndarray, ok: Flags) -> pa.Array:
    return _lists(values[ok], ok) if values.ndim > 1 else pa.array(values, mask=~ok)


def to_rows(
    batch: Batch | Labels,
    cases: CaseTable,
    ids: Integers,
    splits: np.ndarray | None = None,
    extra: Mapping[str, list[Any]] = {},
    maps: bool = True,
) -> pa.Table:
    """A case that is not ok has nulls for its field and its results. So has a vector of NaN.

    `extra` has further columns: of vectors, or of an imported case's origin.
    """
    ok, grid = batch.ok, batch.psi.shape[1:]
    columns: dict[str, Any] = cases.by_name() | {
        "id": ids,
        "split": [None] * len(ids) if splits is None else splits,
    }
    columns |= extra
    columns |= {name: _column(each, ok) for name, each in cases.results_of(batch).items()}
    for name in cases.vectors:
        columns[name] = [None if np.isnan(row[0]) else row for row in columns[name]]
    schema = _schema(type(cases), grid, extra)
    if maps:
        columns["psi"] = _lists(_rounded(batch.psi if ok.all() else batch.psi[ok]), ok)
    else:
        schema = schema.remove(schema.names.index("psi")).remove_metadata()
    arrays = [
        pa.array(columns[name] if name in columns else getattr(batch, name), from_pandas=True)
        for name in schema.names
    ]
    return pa.Table.from_arrays(arrays, schema.names).cast(schema)


def from_rows(
    rows: pa.Table, kind: type[CaseTable], grid: tuple[int, int]
) -> tuple[CaseTable, Floats]:
    """The cases that have a field, and their fields."""
    columns = [rows[name].to_numpy() for name in kind.scalars]
    columns += [np.stack(rows[name].to_numpy()) for name in kind.vectors]
    fields = rows["psi"].combine_chunks()
    solved = fields.is_valid().to_numpy(zero_copy_only=False)
    psi = fields.flatten().to_numpy().reshape(-1, *grid)
    known = {
        name: rows[name].combine_chunks().flatten().to_numpy().reshape(len(psi), -1)
        for name, each in kind.results.items()
        if each is list
    }
    return kind(np.column_stack(columns)[solved], known), psi
