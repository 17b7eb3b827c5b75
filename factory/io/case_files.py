"""Reading cases from users' TOML, JSON, CSV and Parquet files, and from files of equilibria."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from psiforge._base.checks import check_whole, unique_keys
from psiforge._base.errors import InputError, ServiceError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location
from psiforge._src.factory.dataset.rows import MOST_CASES
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.headings import count_parameters, match_headings, spelt_out
from psiforge._src.factory.equilibrium.table import ParametricTable
from psiforge._src.factory.io.delimited.reading import read_delimited
from psiforge._src.factory.io.equilibrium_files import entries_of, holds_equilibria
from psiforge._src.factory.io.folders import Paths, files_in
from psiforge._src.factory.io.labelled import LabelledCases, label_names
from psiforge._src.factory.io.machine_cases import free_boundary_cases
from psiforge._src.factory.io.omissions import Omissions
from psiforge._src.factory.io.text_files import naming, read_text

_PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": tomllib.loads,
    ".json": partial(json.loads, object_pairs_hook=unique_keys),
}
_DELIMITED = (".csv", ".tsv", ".txt")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_PART_ROWS = 16_384
_NAMES_A_MACHINE = re.compile(r'\bmachine"?\s*[=:]\s*["\']')
_SEEN_BYTES, _FEWEST_PARAMETERS = 1_000_000, 5  # by which a folder's file is told to hold cases


def read_cases(path: Paths, cocos: int | None = None, time: float | None = None) -> Sequence[Case]:
    """Read files of cases, and check every one.

    Columns and rows that were not used are named in a note, which goes to the logger "psiforge".

    Args:
        path: The path or URI of a table (.csv, .tsv, .txt or .parquet), with a column for each
            argument of `Case.parametric`, in its units; of a .toml or .json file with one case or
            many, which are FreeBoundaryCases if it names a `machine`; of a G-EQDSK file, by any
            name; or of an IMAS file, which has a case for each time. A list of paths, or a folder,
            gives the cases of all the files.
        cocos: The convention of a G-EQDSK file; see `read_geqdsk`.
        time: Of an IMAS file, only the case that is nearest to this time [s] is read.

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
    parts: list[Sequence[Case]] = []
    for file in case_files_in(path):
        if holds_equilibria(file):
            parts.append([entry.announced().case for entry in entries_of(file, cocos, time)])
        else:
            omissions = Omissions()
            parts += [part.cases for part in read_parts(file, omissions)]
            for note in omissions.notes():
                announce(f"{file}: {note}")
    return joined_cases(parts)


def joined_cases(parts: Sequence[Sequence[Case]]) -> Sequence[Case]:
    """The cases of all the parts, as a table if they were tables."""
    if len(tables := [p.values for p in parts if isinstance(p, ParametricTable)]) == len(parts):
        return ParametricTable(np.concatenate(tables))
    return [*chain.from_iterable(parts)]


def case_files_in(paths: Paths) -> list[Location]:
    """The files that are named, and those in the named folders that hold cases or equilibria."""
    return files_in(paths, lambda file: holds_equilibria(file) or _names_parameters(file), "cases")


def _names_parameters(file: Location) -> bool:
    """Whether a file seems meant to hold cases, unlike a folder's notes or a table of results."""
    if file.suffix == ".parquet":
        with naming(file), file.open() as stream, _naming_damage():
            return count_parameters(pq.read_schema(stream).names) >= _FEWEST_PARAMETERS
    if file.suffix not in (*_DELIMITED, *_PARSERS):
        return False
    text = file.read_bytes(_SEEN_BYTES).decode(errors="ignore").replace("\0", "")
    if file.suffix in _PARSERS and _NAMES_A_MACHINE.search(text) and "currents" in text:
        return True
    return count_parameters(set(re.findall(r"\b[^\W\d]\w*", text))) >= _FEWEST_PARAMETERS


def read_parts(file: Location, omissions: Omissions) -> Iterator[LabelledCases]:
    """Yield the checked cases of a table or a document, a part at a time."""
    parts: Iterator[LabelledCases]
    with naming(file):
        if file.suffix in _DELIMITED:
            parts = _in_long_parts(read_delimited(file, omissions))
        elif file.suffix in _PARSERS:
            cases = _from_document(_PARSERS[file.suffix](read_text(file)), file)
            parts = iter([LabelledCases(cases, {})])
        elif file.suffix == ".parquet":
            parts = _from_parquet(file, omissions)
        elif file.suffix in _SPREADSHEETS:
            raise InputError(
                "a spreadsheet cannot be read. Save it as CSV in UTF-8, and give that."
            )
        else:
            raise InputError(
                "a file of cases must end in .toml, .json, .csv, .tsv, .txt or .parquet, or be a "
                "G-EQDSK or IMAS file."
            )
        parts = (part for part in parts if len(part.cases))
        if (first := next(parts, None)) is None:
            raise InputError("it holds no cases. Add at least one.")
        yield first
        yield from parts


def _in_long_parts(parts: Iterator[LabelledCases]) -> Iterator[LabelledCases]:
    """The same cases in longer parts, which cost less to pass on."""

    def joined() -> LabelledCases:
        labels = {
            name: pa.concat_arrays([p.column(name) for p in waiting])
            for name in dict.fromkeys(name for part in waiting for name in part.labels)
        }
        return LabelledCases(joined_cases([part.cases for part in waiting]), labels)

    waiting: list[LabelledCases] = []
    for part in parts:
        waiting.append(part)
        if sum(len(each.cases) for each in waiting) >= _PART_ROWS:
            yield joined()
            waiting.clear()
    if waiting:
        yield joined()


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


def _from_parquet(file: Location, omissions: Omissions) -> Iterator[LabelledCases]:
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
        own = {
            name: headings[at]
            for at, name in label_names(columns.unused).items()
            if _is_label(parquet.schema_arrow.field(at).type) and headings.count(headings[at]) == 1
        }
        for rows in parquet.iter_batches(_PART_ROWS, columns=[*found.values(), *own.values()]):
            table = ParametricTable.from_columns(
                {name: rows[heading].to_numpy(False) for name, heading in found.items()}
            )
            columns.check_minor_radius(table.column("a"))
            labels = {name: rows[heading].cast(pa.string()) for name, heading in own.items()}
            yield LabelledCases(table.checked(range(done + 1, done + 1 + len(rows))), labels)
            done += len(rows)
        if done != count:
            raise pa.ArrowInvalid(f"{done:,} of its {count:,} rows could be read")


def _is_label(kind: pa.DataType) -> bool:
    """Whether cells of that type can be kept as text, unlike flux maps or raw bytes."""
    value = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = pa.types.is_string(value) or pa.types.is_large_string(value)
    return bool(is_text or pa.types.is_primitive(value) or pa.types.is_decimal(value))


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
