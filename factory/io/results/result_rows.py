"""Answered cases as the rows of a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from psiforge._src.factory.dataset.rows import to_rows
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.limits import COLUMNS
from psiforge._src.factory.equilibrium.scalars import SCALARS
from psiforge._src.factory.equilibrium.table import ParametricTable
from psiforge._src.factory.io.case_streams import CaseStream, Part
from psiforge._src.factory.io.equilibrium_files import ORIGIN
from psiforge._src.factory.io.results.case_columns import case_columns

OUTCOME = ("status", "source", "error_estimate", "psi_axis", "R_axis", "Z_axis")


def flat_rows(stream: CaseStream, part: Part, batch: Batch, scalars: bool) -> pa.Table:
    """Rows for a spreadsheet, in which each cell is one number or one text."""
    columns = _inputs(stream, part.cases) | {name: getattr(batch, name) for name in OUTCOME}
    if stream.is_free:
        columns["topology"] = np.where(batch.ok, batch.topology, None)  # type: ignore[attr-defined]
    rows = pa.table({name: pa.array(each, from_pandas=True) for name, each in columns.items()})
    return _for_every_row(part, _with_scalars(rows, batch) if scalars else rows)


def dataset_rows(part: Part, batch: Batch, scalars: bool, maps: bool) -> pa.Table:
    """Rows that have a dataset's columns, and so hold each case whole."""
    table, in_full = case_columns(part.cases)
    rows = to_rows(batch, table, part.rows, extra=in_full, maps=maps).drop_columns("id")
    return _for_every_row(part, _with_scalars(rows, batch) if scalars else rows)


def own_columns(part: Part, taken: Sequence[str]) -> dict[str, pa.Array]:
    """Where each row came from, and its table's own cells, under names that are not `taken`."""
    columns = {
        name: pa.array(cells, ORIGIN.field(name).type) for name, cells in part.origins.items()
    }
    for heading, cells in part.labels.items():
        name = heading
        while name in taken or name in columns or (name != heading and name in part.labels):
            name = f"input_{name}"
        columns[name] = cells
    return columns


def _inputs(stream: CaseStream, cases: Sequence[Any]) -> dict[str, Any]:
    if isinstance(cases, ParametricTable):
        return cases.by_name()
    if stream.is_free:
        rows = [
            {"Ip": case.Ip, "F_vacuum": case.F_vacuum}
            | {f"current {name}": current for name, current in case.currents.items()}
            for case in cases
        ]
    else:
        blank = dict.fromkeys(COLUMNS if stream.is_mixed else (), math.nan)
        rows = [case.parameters or blank | {"Ip": case.Ip, "B0": case.B0} for case in cases]
    return {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}


def _with_scalars(rows: pa.Table, batch: Batch) -> pa.Table:
    """Add the scalars that the rows lack, before the flux maps."""
    scalars, names = batch.scalars(), rows.column_names
    at = names.index("psi") if "psi" in names else len(names)
    for name in reversed([name for name in scalars.column_names if name not in names]):
        rows = rows.add_column(at, name, pa.array(scalars[name].to_numpy(), from_pandas=True))
    return rows


def _for_every_row(part: Part, rows: pa.Table) -> pa.Table:
    """Add a blank row for each that gave no case, and the input's columns."""
    if len(rows) < len(part):
        has_case = np.array([fault is None for fault in part.faults])
        rows = rows.take(pa.array(has_case.cumsum() - 1, mask=~has_case))
        pairs = zip(part.faults, rows["status"].to_pylist(), strict=True)
        statuses = pa.array([fault or status for fault, status in pairs])
        rows = rows.set_column(rows.column_names.index("status"), "status", statuses)
    first = {"id": pa.array(part.start + np.arange(len(part)))}
    first |= own_columns(part, ["id", "psi", *SCALARS, *rows.column_names])
    columns, names = [*first.values(), *rows.columns], [*first, *rows.column_names]
    return pa.table(columns, names, metadata=rows.schema.metadata)
