"""Finding a table's header and its separator."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.headings import Columns, count_parameters, match_headings
from psiforge._src.factory.io.delimited.cells import could_be_a_case

TITLE_LINES = 50  # how far down a header may stand
# How the shell, Fortran, MATLAB and C begin a comment. A spreadsheet may put a quote before it.
COMMENT_MARK = re.compile(r'\s*"?(?:[#!%]|//)')

_SEPARATORS = (",", ";", "\t", "|", " ")


class Header(NamedTuple):
    """The row that names the columns."""

    cells: list[str]
    columns: Columns
    separator: str
    last_line: int  # counted from 1; a heading may hold a line break

    def split(self, line: str) -> list[str]:
        """Split one line into its cells, even if its quotes are not paired."""
        if '"' not in line and self.separator != " ":
            return line.split(self.separator)
        return next(csv_rows([line], self.separator, strict=False), [])


def csv_rows(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    """The parser of the standard library, with our settings."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_header(
    lines: list[str],
    count: Callable[[list[str]], int] = count_parameters,
    match: Callable[[list[str]], Columns] = match_headings,
    example: str = "R0,a,kappa,delta,Ip,n_p,m_p,n_f,m_f",
) -> Header:
    """Take the row and separator in which `count` finds the most names. In a tie, a comment loses.

    By default the names are the parameters of a case.
    """

    def merit(candidate: tuple[str, int]) -> tuple[int, bool]:
        separator, start = candidate
        cells, _ = _headings(lines[start:], separator)
        return count(cells), not COMMENT_MARK.match(lines[start])

    candidates = [(separator, start) for separator in _SEPARATORS for start in range(len(lines))]
    if not candidates or not merit(best := max(candidates, key=merit))[0]:
        raise InputError(f"no line names the columns. Add a header: {example}.")
    separator, start = best
    cells, length = _headings(lines[start:], separator)
    header = Header(cells, match(cells), separator, start + length)
    # A quote in a heading that is never closed would hide cases as well as a title would.
    for number, line in enumerate(lines[: header.last_line], 1):
        if could_be_a_case(line.split(separator)) and not COMMENT_MARK.match(line):
            place = "above" if number <= start else "within an unclosed quote of"
            raise InputError(
                f"row {number} looks like a case, but stands {place} the header in row "
                f"{start + 1}. Put the cases below the header, or begin that row with '# '."
            )
    return header


def _headings(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The cells of the first row, and how many lines it takes."""
    first, *rest = lines
    if (mark := COMMENT_MARK.match(first)) and '"' not in mark[0]:
        first = first.lstrip().lstrip("!%/")
    if separator == " ":  # a unit in brackets is no column
        first = re.sub(r" +(?=[(\[])", "", first)
    reader = csv_rows([first, *rest], separator, strict=False)
    cells: list[str] = next(reader, [])
    if separator == " ":  # Here a stray cell would shift the columns unnoticed.
        cells = [cell for cell in cells if cell not in ("#", "")]
    return cells, reader.line_num
