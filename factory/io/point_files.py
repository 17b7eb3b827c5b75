"""Places in the poloidal plane, from a table or an array."""

import csv
import re
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.table import as_numbers
from psiforge._src.factory.io.delimited.cells import parse_number
from psiforge._src.factory.io.delimited.header import COMMENT_MARK, TITLE_LINES, csv_rows
from psiforge._src.factory.io.delimited.totals import is_summary_label
from psiforge._src.factory.io.text_files import naming, read_text

MOST_POINTS = 10_000

_MOST_BYTES, _FURTHEST = 2_000_000, 1_000  # the latter in metres
_SEPARATORS = (";", "\t", "|", ",", " ")
_HEADING = re.compile(r"\W*(?P<name>[RZ])(?:[\s_/(\[]+(?P<unit>[cm]?m)[)\]]?)?\s*", re.IGNORECASE)
_METRES = {"m": 1, "cm": 1e-2, "mm": 1e-3}

type _Columns = dict[str, tuple[int, float]]  # the place of R and of Z, and each one's unit [m]


def checked_points(points: Any) -> Doubles:
    """Rows of R and Z [m]. Raises InputError for anything else."""
    places = np.atleast_2d(as_numbers("points", points))
    if places.shape[1:] != (2,) or not 0 < len(places) <= MOST_POINTS:
        raise InputError(
            f"points has the shape {places.shape}. It must have 1 to {MOST_POINTS:,} rows, each of "
            "R and Z in metres."
        )
    if not (valid := (abs(places) < _FURTHEST).all(1) & (places[:, 0] > 0)).all():
        R, Z = places[valid.argmin()]
        raise InputError(
            f"Point {valid.argmin() + 1} has R = {R:g} and Z = {Z:g}. R must be above 0, and both "
            f"within {_FURTHEST:,} m. Give them in metres, with R first."
        )
    return places


def read_points(file: Location) -> Doubles:
    """Read a text table with the columns R and Z, or with just two columns and no header."""
    with naming(file):
        lines = list(enumerate(read_text(file, _MOST_BYTES).splitlines(), 1))
        start, separator, columns = _layout(lines)
        rows = [(n, _cells(line, separator)) for n, line in lines[start:] if _has_content(line)]
        width = len(_cells(lines[start - 1][1], separator)) if start else 2
        return checked_points(
            [_point(n, cells, columns, width) for n, cells in rows] or np.empty((0, 2))
        )


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t,;|"')) and not COMMENT_MARK.match(line)


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":  # a unit in brackets is no column
        line = re.sub(r" +(?=[(\[])", "", line.lstrip(" #!%")).rstrip()
    try:
        return next(csv_rows([line], separator, strict=False), [])
    except csv.Error:
        return [line]


def _layout(lines: list[tuple[int, str]]) -> tuple[int, str, _Columns]:
    """How many lines there are up to the header's end, the separator, and the columns."""
    for number, line in lines[:TITLE_LINES]:
        for separator in _SEPARATORS:
            found = [(at, _HEADING.fullmatch(x)) for at, x in enumerate(_cells(line, separator))]
            named = [(x["name"].upper(), at, (x["unit"] or "m").lower()) for at, x in found if x]
            if sorted(name for name, _, _ in named) == ["R", "Z"]:
                return number, separator, {name: (at, _METRES[unit]) for name, at, unit in named}
        if _has_content(line):
            for separator in _SEPARATORS:
                cells = [parse_number(cell) for cell in _cells(line, separator)]
                if len(cells) == 2 and None not in cells:
                    return 0, separator, {"R": (0, 1), "Z": (1, 1)}
    raise InputError("no line names the columns R and Z. Add a header, as in R,Z.")


def _point(number: int, cells: list[str], columns: _Columns, width: int) -> list[float]:
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"row {number} has {len(cells)} cells, and the table has {width} columns. With decimal "
            "commas, separate them by semicolons."
        )
    if label := next(filter(is_summary_label, cells), None):
        raise InputError(f"row {number}, {label!r:.40}, looks like a total. Remove or rename it.")
    point = []
    for name in "RZ":
        at, unit = columns[name]
        cell = cells[at].strip() if at < len(cells) else ""
        if (value := parse_number(cell)) is None:
            raise InputError(
                f"row {number}, column {name}: {cell!r:.40} is not a number. Write one such as "
                "1.25, under a header such as R,Z."
            )
        point.append(value * unit)
    return point
