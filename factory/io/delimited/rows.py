"""The rows below a header, read strictly so that none is swallowed by a stray quote."""

import csv
import re
from collections.abc import Iterator

from psiforge._base.errors import InputError
from psiforge._src.factory.io.delimited.cells import could_be_a_case
from psiforge._src.factory.io.delimited.comments import Comments
from psiforge._src.factory.io.delimited.header import COMMENT_MARK, Header, csv_rows

_QUOTE_REMEDY = 'Remove that quote, or put the whole cell in quotes and write its own as "".'


def numbered_rows(
    lines: Iterator[str], header: Header, comments: Comments
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty or a comment, with the number of its first line."""
    first = last = 0  # the lines of the row that is being parsed; `first` is 0 between rows

    def without_comments() -> Iterator[str]:
        """Drop comments before the parser sees them, since their quotes need not be paired."""
        nonlocal first, last
        for last, line in enumerate(lines, header.last_line + 1):
            if first or not (COMMENT_MARK.match(line) and comments.is_comment(line, last)):
                first = first or last
                yield line

    width = len(header.cells)
    try:
        for row in csv_rows(without_comments(), header.separator):
            line, first = first, 0
            if last > line:
                _check_line_breaks(row, header.separator, line, last)
            filled = len(row)
            while filled and not row[filled - 1].strip():
                filled -= 1
            if not filled or row == header.cells:
                continue
            if filled > width or (header.separator == " " and filled < width):
                raise InputError(
                    f"row {line} has {filled} cells, and the header has {width}. "
                    "Give each column one; with decimal commas, separate them by semicolons."
                )
            yield line, row if len(row) == width else (row + [""] * width)[:width]
    except csv.Error as error:
        raise InputError(
            f"row {first} has a cell that begins with a quote and does not end with one "
            f"({error}). {_QUOTE_REMEDY}"
        ) from None


def _check_line_breaks(row: list[str], separator: str, first: int, last: int) -> None:
    """Refuse a cell of several lines that hides a case, as one between two ditto marks would."""
    for cell in row:
        if "\n" in cell and could_be_a_case(re.split(f'[\n"{separator}]', cell)):
            raise InputError(
                f"row {first} has a quote that is closed only in row {last}, which would make one "
                f"cell of the cases between. {_QUOTE_REMEDY}"
            )
