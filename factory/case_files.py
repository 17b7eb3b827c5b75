"""Reading cases from users' TOML, JSON, CSV, Parquet and G-EQDSK files."""

import json
import tomllib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from factory.checks import check_whole
from factory.dataset.plan import MOST_CASES
from factory.delimited import PART_ROWS, read_delimited
from factory.equilibrium.case import Case
from factory.equilibrium.geqdsk.reading import looks_like_geqdsk, read_geqdsk
from factory.equilibrium.headings import match_headings
from factory.equilibrium.table import CaseTable
from factory.errors import InputError
from factory.progress import announce
from factory.storage import Location, PathLike
from factory.text_files import naming, read_text


class CaseStream(NamedTuple):
    length: int
    parts: Callable[[], Iterator[Sequence[Case]]]


def read_cases(path: PathLike | Location, cocos: int | None = None) -> Sequence[Case]:
    """The cases in a file, by its suffix; or the one of a G-EQDSK file, by any name."""
    parts: list[Any] = list(_parts(Location.of(path), cocos))
    return parts[0] if len(parts) == 1 else CaseTable(np.concatenate([p.values for p in parts]))


def stream_cases(path: PathLike | Location, cocos: int | None = None) -> CaseStream:
    """The same, all checked now. A long file is then read again, so that memory stays flat."""
    file = Location.of(path)
    parts = _parts(file, cocos)
    first, rest = next(parts), sum(map(len, parts))
    return CaseStream(len(first) + rest, lambda: _parts(file, cocos) if rest else iter([first]))


def _parts(file: Location, cocos: int | None) -> Iterator[Sequence[Case]]:
    if looks_like_geqdsk(file):
        yield [case_of_geqdsk(file, cocos)]
        return
    with naming(file):
        if file.suffix in (".csv", ".tsv", ".txt"):
            tables = read_delimited(file)
        elif file.suffix in (".toml", ".json"):
            parser = tomllib if file.suffix == ".toml" else json
            tables = iter([_from_document(parser.loads(read_text(file)))])
        elif file.suffix == ".parquet":
            tables = _from_parquet(file)
        else:
            raise InputError(
                "a file of cases must end in .toml, .json, .csv, .tsv, .txt or .parquet, or be a "
                "G-EQDSK file."
            )
        tables = filter(len, tables)
        if (first := next(tables, None)) is None:
            raise InputError("it holds no cases. Add at least one.")
        yield first
        yield from tables


def case_of_geqdsk(file: PathLike | Location, cocos: int | None = None) -> Case:
    """Says on standard error what was not taken as the file has it."""
    measured = read_geqdsk(file, cocos)
    for note in measured.notes:
        announce(f"{file}: {note}")
    return measured.case


def _from_document(document: Any) -> CaseTable:
    """One case, a list of them (bare, or under `cases`), or a list for each parameter."""
    if isinstance(document, dict) and list(document) == ["cases"]:
        document = document["cases"]
    if isinstance(document, dict) and any(isinstance(value, list) for value in document.values()):
        table = CaseTable.from_columns(document)
        return table.checked(range(1, len(table) + 1), "case")
    entries = document if isinstance(document, list) else [document]
    for number, entry in enumerate(entries, 1):
        try:
            if not isinstance(entry, dict):
                raise InputError(f"{entry!r:.40} must name its parameters, as in R0 = 1.25.")
            Case.parametric(**entry)
        except InputError as error:
            raise InputError(f"case {number}: {error}") from None
    return CaseTable.from_rows(entries)


def _from_parquet(file: Location) -> Iterator[CaseTable]:
    with pq.ParquetFile(file.path, filesystem=file.filesystem, pre_buffer=False) as parquet:
        check_whole("its number of rows", parquet.metadata.num_rows, 0, MOST_CASES)
        names, done = parquet.schema_arrow.names, 0
        found = {name: names[at] for name, at in match_headings(names).items()}
        for rows in parquet.iter_batches(PART_ROWS, columns=list(found.values())):
            columns = {name: rows[heading].to_numpy(False) for name, heading in found.items()}
            yield CaseTable.from_columns(columns).checked(range(done + 1, done + 1 + len(rows)))
            done += len(rows)
