"""Results as Parquet rows. docs/datasets.md describes the columns."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from factory.arrays import Floats, Integers
from factory.equilibrium.batch import Batch
from factory.equilibrium.limits import COLUMNS
from factory.equilibrium.table import CaseTable

_DROPPED_BITS = 4  # of float32's 24: rounds by under 1e-6 of each value
_GROUP_BYTES = 8 << 20  # of fields in a row group, which is solved, written and read in one piece

_TYPES = (
    {"id": pa.int64(), "split": pa.string()}
    | {name: pa.bool_() if name == "hollow" else pa.float64() for name in COLUMNS}
    | {"status": pa.string(), "source": pa.string()}
    | {name: pa.float64() for name in ("error_estimate", "psi_axis", "R_axis", "Z_axis")}
    | {"psi": pa.list_(pa.float32())}
)


def rows_per_group(grid: tuple[int, int]) -> int:
    return int(np.clip(_GROUP_BYTES // (4 * grid[0] * grid[1]), 1, 1024))


def _schema(grid: tuple[int, ...]) -> pa.Schema:
    return pa.schema(_TYPES, metadata={"psiforge.grid": f"{grid[0]}x{grid[1]}"})


def open_writer(sink: pa.NativeFile, grid: tuple[int, int]) -> pq.ParquetWriter:
    # Splitting floats into byte planes is what lets zstd shrink a smooth field.
    scalars = [name for name in _TYPES if name != "psi"]
    return pq.ParquetWriter(
        sink,
        _schema(grid),
        compression="zstd",
        compression_level=1,
        use_dictionary=["split", "status", "source"],
        column_encoding={"psi.list.element": "BYTE_STREAM_SPLIT"},
        write_statistics=scalars,
    )


def _rounded(psi: Floats) -> Floats:
    bits = psi.view(np.uint32) + np.uint32(1 << _DROPPED_BITS - 1)
    bits &= ~np.uint32(2**_DROPPED_BITS - 1)
    return bits.view(np.float32)


def to_rows(batch: Batch, ids: Integers, splits: np.ndarray | None = None) -> pa.Table:
    """A case that is not ok has nulls for its field and its results."""
    assert isinstance(batch.cases, CaseTable)
    ok, grid = batch.ok, batch.psi.shape[1:]
    offsets = np.r_[0, np.cumsum(ok)].astype(np.int32) * (grid[0] * grid[1])
    fields = _rounded(batch.psi if ok.all() else batch.psi[ok]).ravel()
    columns = {name: batch.cases.column(name) for name in COLUMNS} | {
        "id": ids,
        "split": [None] * len(ids) if splits is None else splits,
        "hollow": batch.cases.column("hollow").astype(np.bool_),
        "psi": pa.ListArray.from_arrays(offsets, fields, mask=pa.array(~ok)),
    }
    arrays = [
        pa.array(columns[name] if name in columns else getattr(batch, name), kind, from_pandas=True)
        for name, kind in _TYPES.items()
    ]
    return pa.Table.from_arrays(arrays, schema=_schema(grid))


def from_rows(rows: pa.Table, grid: tuple[int, int]) -> tuple[CaseTable, Floats]:
    """The cases that have a field, and their fields."""
    values = np.column_stack([rows[name].to_numpy() for name in COLUMNS])
    fields = rows["psi"].combine_chunks()
    solved = fields.is_valid().to_numpy(zero_copy_only=False)
    return CaseTable(values[solved]), fields.flatten().to_numpy().reshape(-1, *grid)
