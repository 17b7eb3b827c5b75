"""Parsing numbers as people, spreadsheets and Fortran write them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.limits import DEFAULTS, PARAMETERS

_WORDS = {"true": 1.0, "false": 0.0}
_MARKS = {",": ".", "\N{MINUS SIGN}": "-", "D": "e", "d": "e"}  # Fortran writes 1.5D6
# Thousands that can't be mistaken for decimals: 1,500,000, 750.000,00 or 750 000, but not 1,500.
_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?![,.]\d{3}$)(?=(?P<mark>[,.'’\s]))(?:(?P=mark)\d{3})+"
    r"(?:(?!(?P=mark))[.,]\d+)?"
)


def parse_number(cell: str) -> float | None:
    """A cell's value, or None if it is no number.

    A lone comma is a decimal mark. No parameter but Ip reaches 1000 and Ip is never below it, so a
    misread 1,500 is refused for its range.
    """
    if grouped := _GROUPED.fullmatch(cell.strip()):
        cell = cell.replace(grouped["mark"], "")
    try:
        return float(_with_plain_marks(cell))
    except ValueError:
        return None


def could_be_a_case(cells: Iterable[str]) -> bool:
    """Whether there are as many numbers among these cells as a case has."""
    return sum(parse_number(cell) is not None for cell in cells) >= len(PARAMETERS)


def parse_column(name: str, cells: Sequence[str], lines: Sequence[int]) -> list[float]:
    """The values of a parameter. `lines` has the number of each cell's row, for messages."""
    with suppress(ValueError):  # a whole column at once is much quicker
        return list(map(float, _with_plain_marks("\0".join(cells)).split("\0")))
    values = {}
    for cell in dict.fromkeys(cells):
        if (value := _value(name, cell)) is None:
            text = cell.strip()
            problem = f"{text!r:.40} is not a number" if text else "the cell is empty"
            raise InputError(
                f"row {lines[cells.index(cell)]}, column {name}: {problem}. Write a plain number, "
                "such as 1.25 or 1.5e6."
            )
        values[cell] = value
    return [values[cell] for cell in cells]


def _with_plain_marks(text: str) -> str:
    for mark, plain in _MARKS.items():
        text = text.replace(mark, plain)
    return text


def _value(name: str, cell: str) -> float | None:
    if (number := parse_number(cell)) is not None:
        return number
    if name == "hollow":
        return _WORDS.get(cell.strip().lower())
    return math.nan if not cell.strip() and math.isnan(DEFAULTS.get(name, 0)) else None
