"""Reading cases from users' TOML, JSON, CSV, Parquet and G-EQDSK files."""

import json
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_whole, unique_keys
from psiforge._base.errors import InputError, ServiceError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.rows import MOST_CASES
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.headings import match_headings, spelt_out
from psiforge._src.factory.equilibrium.table import ParametricTable
from psiforge._src.factory.io.delimited.reading import read_delimited
from psiforge._src.factory.io.geqdsk.reading import looks_like_geqdsk, read_geqdsk
from psiforge._src.factory.io.machine_cases import free_boundary_cases
from psiforge._src.factory.io.omissions import Omissions
from psiforge._src.factory.io.text_files import naming, read_text
from psiforge._src.factory.problems import problem_of, table_for

_PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": tomllib.loads,
    ".json": partial(json.loads, object_pairs_hook=unique_keys),
}
_PART_ROWS = 16_384
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


class CaseStream(NamedTuple):
    """A file's cases, which have been checked, and can be read a part at a time."""

    length: int
    parts: Callable[[], Iterator[Sequence[Case]]]
    unused_columns: list[str]
    grid: tuple[int, int]  # that suits their results


def read_cases(path: PathLike | Location, cocos: int | None = None) -> Sequence[Case]:
    """Read a file of cases, and check every one.

    Columns and rows that were not used are named in a note, which goes to the logger "psiforge".

    Args:
        path: The path or URI of a table (.csv, .tsv, .txt or .parquet), with a column for each
            argument of `Case.parametric`, in its units; of a .toml or .json file with one case or
            many, which are FreeBoundaryCases if it names a `machine`; or of a G-EQDSK file, by any
            name, which holds one case.
        cocos: The convention of a G-EQDSK file; see `read_geqdsk`.

    Returns:
        The cases in the file's order, as a sequence that `solve_many` takes.

    Raises:
        InputError: The file is missing or invalid. The message names the row and the column.

    Example:
        >>> import psiforge as pf
        >>> with open("cases.csv", "w", encoding="utf-8") as file:
        ...     print("R0;a;κ;δ;Ip [A];n_p;m_p;n_f;m_f", file=file)
        ...     print("1,25;0,4;1,7;0,3;1,5e6;2;2;2;2", file=file)
        >>> pf.read_cases("cases.csv")[0].boundary
        MillerBoundary(R0=1.25, a=0.4, kappa=1.7, delta=0.3)
    """
    file, omissions = Location.of(path), Omissions()
    parts: list[Any] = list(_parts(file, cocos, omissions))
    _tell(file, omissions.notes())
    return (
        parts[0] if len(parts) == 1 else ParametricTable(np.concatenate([p.values for p in parts]))
    )


def stream_cases(path: PathLike | Location, cocos: int | None = None) -> CaseStream:
    """Check all the cases of a file now. A long file is read again later, to keep memory flat."""
    file, omissions = Location.of(path), Omissions()
    parts = _parts(file, cocos, omissions)
    first, rest = next(parts), sum(map(len, parts))
    _tell(file, omissions.notes())
    return CaseStream(
        len(first) + rest,
        lambda: _parts(file, cocos, Omissions()) if rest else iter([first]),
        omissions.columns,
        problem_of([table_for(first[0])], solved=True).grid,
    )


def _tell(file: PathLike | Location, notes: list[str]) -> None:
    for note in notes:
        announce(f"{file}: {note}")


def _parts(file: Location, cocos: int | None, omissions: Omissions) -> Iterator[Sequence[Case]]:
    """Yield a file's checked cases a part at a time, with the reader that its format needs."""
    if looks_like_geqdsk(file):
        yield [case_of_geqdsk(file, cocos)]
        return
    tables: Iterator[Sequence[Case]]
    with naming(file):
        if file.suffix in (".csv", ".tsv", ".txt"):
            tables = _joined(read_delimited(file, omissions))
        elif file.suffix in _PARSERS:
            tables = iter([_from_document(_PARSERS[file.suffix](read_text(file)), file)])
        elif file.suffix == ".parquet":
            tables = _from_parquet(file, omissions)
        elif file.suffix in _SPREADSHEETS:
            raise InputError(
                "a spreadsheet cannot be read. Save it as CSV in UTF-8, and give that."
            )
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
    """Read a G-EQDSK file's case, and announce what was not taken as the file has it."""
    measured = read_geqdsk(file, cocos)
    _tell(file, measured.notes)
    return measured.case


def _joined(tables: Iterator[ParametricTable]) -> Iterator[ParametricTable]:
    """The same cases in long parts, so that a table of a usual length is read only once."""
    waiting: list[Doubles] = []
    for table in tables:
        waiting.append(table.values)
        if sum(map(len, waiting)) >= _PART_ROWS:
            yield ParametricTable(np.concatenate(waiting))
            waiting.clear()
    if waiting:
        yield ParametricTable(np.concatenate(waiting))


def _from_document(document: Any, file: Location) -> Sequence[Any]:
    """One case, a list of them (bare, or under `cases`), or a list for each parameter."""
    if isinstance(document, dict) and "machine" in document:
        return free_boundary_cases(document, file)
    if isinstance(document, dict) and "circuits" in document:
        raise InputError(
            "it describes a machine, and holds no case. Name it as the `machine` of a file of "
            "cases, or sample its plasmas with psiforge generate."
        )
    if isinstance(document, dict) and list(document) == ["cases"]:
        document = document["cases"]
    if isinstance(document, dict) and any(isinstance(value, list) for value in document.values()):
        table = ParametricTable.from_columns(spelt_out(document))
        return table.checked(range(1, len(table) + 1), "case")
    rows: list[Any] = []
    forms = set()
    for number, entry in enumerate(document if isinstance(document, list) else [document], 1):
        try:
            if not isinstance(entry, dict):
                raise InputError(f"{entry!r:.40} must name its parameters, as in R0 = 1.25.")
            rows.append(row := spelt_out(entry))
            # One case checks these keys and types. The table checks all the values, and faster.
            if (form := (*row, *map(type, row.values()))) not in forms:
                Case.parametric(**row)
                forms.add(form)
        except InputError as error:
            raise InputError(f"case {number}: {error}") from None
    return ParametricTable.from_rows(rows).checked(range(1, len(rows) + 1), "case")


def _from_parquet(file: Location, omissions: Omissions) -> Iterator[ParametricTable]:
    with file.open() as stream, _naming_damage():
        parquet = pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
        count, headings, done = parquet.metadata.num_rows, parquet.schema_arrow.names, 0
        check_whole("its number of rows", count, 0, MOST_CASES)
        if "currents" in headings:
            raise InputError(
                "its free-boundary cases lack their machine. In Python, Dataset.open(folder).read "
                "gives them with it."
            )
        columns = match_headings(headings)
        omissions.columns += columns.unused.values()
        found = {name: headings[at] for name, at in columns.positions.items()}
        for rows in parquet.iter_batches(_PART_ROWS, columns=list(found.values())):
            table = ParametricTable.from_columns(
                {name: rows[heading].to_numpy(False) for name, heading in found.items()}
            )
            columns.check_minor_radius(table.column("a"))
            yield table.checked(range(done + 1, done + 1 + len(rows)))
            done += len(rows)
        if done != count:
            raise pa.ArrowInvalid(f"{done:,} of its {count:,} rows could be read")


@contextmanager
def _naming_damage() -> Iterator[None]:
    """Turn pyarrow's complaints about a Parquet file into an InputError."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # pyarrow reports some damage as an OSError. One that a disk raised has a number.
        if isinstance(error, ServiceError) or getattr(error, "errno", None):
            raise
        cause = str(error).partition("\n")[0].rstrip(". ")
        raise InputError(
            f"it is damaged, or is not Parquet ({cause}). Copy it or write it again."
        ) from None
