"""Writing Arrow tables, one after another, into one CSV or Parquet file."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import batched
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.rows import open_writer
from psiforge._src.factory.io.results.row_groups import write_joined

TEXT_SUFFIXES = {".csv": ",", ".tsv": "\t"}  # with their separators

_BLOCK_ROWS = 1024
# A spreadsheet runs a cell that begins so, unless it is a plain number or follows an apostrophe.
_FORMULA = r"^\s*[=+\-@＝＋－＠]"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


def encode(table: pa.Table, out: Location) -> pa.Buffer:
    """The table as a whole file of the format of `out`. Many threads may call this at once."""
    sink = pa.BufferOutputStream()
    if out.suffix in TEXT_SUFFIXES:
        columns = [_inert(each) if each.type == pa.string() else each for each in table.columns]
        headings = pa.array([" ".join(name.splitlines()) for name in table.column_names])
        options = csv.WriteOptions(delimiter=TEXT_SUFFIXES[out.suffix])
        csv.write_csv(pa.table(columns, _inert(headings).to_pylist()), sink, options)
    else:
        with open_writer(sink, table.schema) as writer:
            writer.write_table(table)
    return sink.getvalue()


def write_encoded(files: Iterable[pa.Buffer], out: Location) -> None:
    """Write the rows of some results of `encode`, which have the same columns, as one file."""
    with out.writing() as stream:
        if out.suffix not in TEXT_SUFFIXES:
            write_joined(files, stream)
            return
        for number, text in enumerate(each.to_pybytes() for each in files):
            stream.write(text.partition(b"\n")[2] if number else text)


def write_rows(rows: Iterable[dict[str, Any]], schema: pa.Schema, out: Location) -> None:
    """Write rows as they come. A NaN, and a name that a row lacks, become an empty cell."""

    def table(block: Sequence[dict[str, Any]]) -> pa.Table:
        cells = [[row.get(name) for row in block] for name in schema.names]
        columns = map(partial(pa.array, from_pandas=True), cells, schema.types, strict=True)
        return pa.table([*columns], schema=schema)

    blocks = batched(rows, _BLOCK_ROWS, strict=False)
    write_encoded((encode(table(block), out) for block in blocks), out)


def _inert(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """The same text, with an apostrophe before whatever a spreadsheet would run."""
    runs = pc.and_not(*(pc.match_substring_regex(cells, each) for each in (_FORMULA, _NUMBER)))
    return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
