"""Tables of cases in text, as people and spreadsheets save them."""

import csv
import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from factory.equilibrium.headings import count_known_headings, match_headings
from factory.equilibrium.limits import DEFAULTS
from factory.equilibrium.table import CaseTable
from factory.errors import InputError
from factory.storage import Location
from factory.text_files import read_lines

PART_ROWS = 16_384

_MOST_BYTES = 1_000_000_000  # some ten million cases
_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES = 50  # how far down a header may stand
_WORDS = {"true": 1.0, "false": 0.0}


def read_delimited(file: Location) -> Iterator[CaseTable]:
    rows = _numbered_cases(read_lines(file, _MOST_BYTES))
    while part := list(islice(rows, PART_ROWS)):
        lines, cases = zip(*part, strict=True)
        values = np.array([[*case.values()] for case in cases])
        yield CaseTable.from_array(values, list(cases[0])).checked(lines)


def _cells(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The row, and the separator, that show the most parameter names."""
    candidates = [
        (count_known_headings(row), skipped, separator)
        for separator in _SEPARATORS
        for skipped, row in enumerate(_cells(lines, separator))
    ]
    known, skipped, separator = max(candidates, key=lambda each: each[0], default=(0, 0, ","))
    if not known:
        raise InputError(
            "no line names the columns. Add a header: R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f."
        )
    return skipped, separator


def _numbered_cases(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, float]]]:
    start = list(islice(lines, _TITLE_LINES))
    skipped, separator = _find_header(start)
    reader = _cells(chain(start, lines), separator)
    header = next(islice(reader, skipped, None))
    if separator == " ":  # where a stray cell would shift the columns unnoticed
        header = [heading for heading in header if heading not in ("#", "")]
    found = match_headings(header)
    for row in reader:
        line, filled = reader.line_num, len(row)
        while filled and not row[filled - 1].strip():
            filled -= 1
        # A full row that starts with "#" in a column of labels is a case, not a comment.
        is_comment = (
            filled and row[0].startswith("# ") and (0 in found.values() or filled < len(found))
        )
        if not filled or is_comment or row == header:
            continue
        if filled > len(header) or (separator == " " and filled < len(header)):
            raise InputError(
                f"row {line} has {filled} cells, and the header has {len(header)}. "
                "Give each column one; with decimal commas, separate them by semicolons."
            )
        row += [""] * (len(header) - len(row))
        yield line, {name: _number(row[at], name, line) for name, at in found.items()}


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
