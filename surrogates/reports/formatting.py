"""Tables, numbers and names, as a report shows them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.storage.uri_secrets import public_part

SYMBOLS = {"epsilon": "a / R0", "kappa": "κ", "delta": "δ", "beta0": "β0"}
UNITS = {"R0": ("m", 1), "a": ("m", 1), "Ip": ("MA", 1e6)}  # with the size of each in SI


class Cell(NamedTuple):
    """One cell of a table."""

    text: str
    note: str = ""  # in small print below the text
    span: int = 1  # the columns that it covers


class TextTable(NamedTuple):
    """A table whose first column names its rows. Up to eight columns fit a page of 800 pixels."""

    heading: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    groups: Sequence[Cell] = ()  # headings above runs of the columns after the first

    def without_empty_columns(self) -> Self:
        """The same table, less each column in which no row has any text."""
        kept = [n for n in range(len(self.heading)) if any(row[n].text for row in self.rows)]
        rows = [[row[n] for n in kept] for row in self.rows]
        return type(self)([self.heading[n] for n in kept], rows)


def rounded(value: float, digits: int = 3) -> str:
    """A number to so many significant digits, with no exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def percent(fraction: float, digits: int = 3) -> str:
    """A fraction in per cent, to so many significant digits."""
    return f"{rounded(100 * fraction, digits)}%"


def duration(seconds: float) -> str:
    """A time in its two largest units."""
    minutes, seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def case_in_words(
    quantities: Mapping[str, Doubles], place: int, symbols: Mapping[str, str] = SYMBOLS
) -> str:
    """The quantities of the case at that place. Those that are 0 for every case are left out."""
    words = []
    for name, column in quantities.items():
        unit, size = UNITS.get(name, ("", 1))
        if column.any():
            words.append(f"{symbols.get(name, name)} = {rounded(column[place] / size)} {unit}")
    return ", ".join(each.strip().replace(" ", "\N{NO-BREAK SPACE}") for each in words)


def as_typed(source: object) -> str:
    """A path or a name as the user gave it, and a URI without what may be secret in it."""
    return public_part(str(source)) if "://" in str(source) else str(source)


def distinct_endings(paths: Sequence[str]) -> list[str]:
    """Each path's last part, with as many folders before it as tell it from the other paths."""
    parts = {path: path.rstrip("/").split("/") for path in paths}

    def ending(own: list[str]) -> str:
        others = [each for each in parts.values() if each != own]
        length = 1
        while others := [each for each in others if each[-length:] == own[-length:]]:
            length += 1
        return "/".join(own[-length:])

    return [ending(parts[path]) for path in paths]
