"""Reading cases from users' TOML, JSON, CSV, Parquet and G-EQDSK files."""

import csv
import io
import json
import math
import tomllib
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from factory.equilibrium.case import Case
from factory.equilibrium.geqdsk.reading import looks_like_geqdsk, read_geqdsk
from factory.equilibrium.limits import DEFAULTS
from factory.equilibrium.table import CaseTable, count_known_headings, match_headings
from factory.errors import InputError
from factory.progress import announce
from factory.storage import Location, PathLike
from factory.text_files import naming, read_text

_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES = 50  # how far down a header may stand
_WORDS = {"true": 1.0, "false": 0.0}


def read_cases(path: PathLike | Location, cocos: int | None = None) -> Sequence[Case]:
    """The cases in a file, by its suffix; or the one of a G-EQDSK file, by any name."""
    file = Location.of(path)
    if looks_like_geqdsk(file):
        return [case_of_geqdsk(file, cocos)]
    with naming(file):
        if file.suffix in (".csv", ".tsv", ".txt"):
            cases = _from_delimited(read_text(file))
        elif file.suffix in (".toml", ".json"):
            cases = _from_document(
                (tomllib if file.suffix == ".toml" else json).loads(read_text(file))
            )
        elif file.suffix == ".parquet":
            cases = _from_parquet(file)
        else:
            raise InputError(
                "a file of cases must end in .toml, .json, .csv, .tsv, .txt or .parquet, or be a "
                "G-EQDSK file."
            )
        if not len(cases):
            raise InputError("it holds no cases. Add at least one.")
    return cases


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
        return CaseTable.from_columns(document).checked(lambda row: f"case {row + 1}")
    entries = document if isinstance(document, list) else [document]
    for number, entry in enumerate(entries, 1):
        try:
            if not isinstance(entry, dict):
                raise InputError(f"{entry!r:.40} must name its parameters, as in R0 = 1.25.")
            Case.parametric(**entry)
        except InputError as error:
            raise InputError(f"case {number}: {error}") from None
    return CaseTable.from_rows(entries)


def _from_parquet(file: Location) -> CaseTable:
    with pq.ParquetFile(file.path, filesystem=file.filesystem) as parquet:
        names = parquet.schema_arrow.names
        found = {name: names[at] for name, at in match_headings(names).items()}
        table = parquet.read(list(found.values()))
    columns = {name: table[heading].to_numpy() for name, heading in found.items()}
    return CaseTable.from_columns(columns).checked(lambda row: f"row {row + 1}")


def _from_delimited(text: str) -> CaseTable:
    def rows(separator: str) -> Any:
        return csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
        )

    # The header is the line, and the separator the one, that show the most parameter names.
    candidates = [
        (count_known_headings(row), skipped, separator)
        for separator in _SEPARATORS
        for skipped, row in enumerate(islice(rows(separator), _TITLE_LINES))
    ]
    known, skipped, separator = max(
        candidates, key=lambda candidate: candidate[0], default=(0, 0, ",")
    )
    if not known:
        raise InputError(
            "no line names the columns. Add a header: R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f."
        )
    reader = rows(separator)
    header = next(islice(reader, skipped, None))
    if separator == " ":  # where a stray cell would shift the columns unnoticed
        header = [heading for heading in header if heading not in ("#", "")]
    found = match_headings(header)
    lines, values = [], []
    for row in reader:
        filled = max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)
        # A full row that starts with "#" in a column of labels is a case, not a comment.
        is_comment = (
            filled and row[0].startswith("# ") and (0 in found.values() or filled < len(found))
        )
        if not filled or is_comment or row == header:
            continue
        if filled > len(header) or (separator == " " and filled < len(header)):
            raise InputError(
                f"row {reader.line_num} has {filled} cells, and the header has {len(header)}. "
                "Give each column one; with decimal commas, separate them by semicolons."
            )
        row += [""] * (len(header) - len(row))
        lines.append(reader.line_num)
        values.append([_number(row[at], name, reader.line_num) for name, at in found.items()])
    columns = dict(zip(found, np.reshape(values, (-1, len(found))).T, strict=True))
    return CaseTable.from_columns(columns).checked(lambda row: f"row {lines[row]}")


def _number(cell: str, name: str, line: int) -> float:
    """No parameter but Ip reaches 1000 and Ip is never below it, so a misread 1,500 is refused."""
    text = cell.strip()
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if name == "hollow" and text.lower() in _WORDS:
            return _WORDS[text.lower()]
        if not text and math.isnan(DEFAULTS.get(name, 0)):
            return math.nan
        problem = f"{text!r:.40} is not a number" if text else "the cell is empty"
        raise InputError(
            f"row {line}, column {name}: {problem}. Write a plain number, such as 1.25 or 1.5e6."
        ) from None
