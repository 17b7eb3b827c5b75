"""A table with a row for each time, and a column for each channel."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.headings import Columns
from psiforge._src.factory.io.delimited.cells import parse_column
from psiforge._src.factory.io.delimited.comments import Comments
from psiforge._src.factory.io.delimited.header import TITLE_LINES, find_header
from psiforge._src.factory.io.delimited.rows import numbered_rows
from psiforge._src.factory.io.delimited.totals import is_summary_label
from psiforge._src.factory.io.omissions import Omissions
from psiforge._src.factory.io.text_files import read_lines
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import MeasurementSeries

BLOCK_ROWS = 128

_MOST_BYTES = 10_000_000_000
_BLANKS = frozenset(("", "na", "n/a", "#n/a", "null", "none", "-", "–"))
_UNIT = re.compile(r"(.*)(?:[(\[]([^()\[\]]*)[)\]]|[_/](s|ms|us))", re.DOTALL)
_AMPERES = {"A": 1.0, "kA": 1e3, "MA": 1e6}
_UNITS = {
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6},
    "F_vacuum": {"Tm": 1.0, "T·m": 1.0, "T*m": 1.0},
    "Ip": _AMPERES,
    "currents": _AMPERES | {"A/turn": 1.0},
    "flux_loops": {"Wb/rad": 1.0, "mWb/rad": 1e-3, "Wb": 0.5 / math.pi, "mWb": 5e-4 / math.pi},
    "probes": {"T": 1.0, "mT": 1e-3, "G": 1e-4},
}
# A number whose only mark may part its thousands, and one whose mark can only be the decimal one.
_DOUBTFUL = re.compile(r"\s*[-+−]?[1-9]\d{0,2}([,.])\d{3}\s*")
_DECIMAL = re.compile(r"\s*[-+−]?(?=0[,.]\d|\d+[,.](?!\d{3}\b)\d)\d+([,.])")


def _spelling(heading: str) -> str:
    """A heading with no spaces and no comment mark."""
    return "".join(unicodedata.normalize("NFKC", heading).split()).lstrip("#")


def _folded(name: str) -> str:
    return name.casefold().replace("_", "")


class _Layout:
    """The columns that a machine's table may have: time, F_vacuum, channels and their errors."""

    def __init__(self, machine: Machine) -> None:
        self.machine, channels = machine, channels_of(machine)
        kinds = ["Ip"] * len(channels.names)
        for kind in ("currents", "flux_loops", "probes"):
            kinds[getattr(channels, kind)] = [kind] * len(kinds[getattr(channels, kind)])
        errors = [f"{name}_sigma" for name in channels.names]
        self._names = ["time", "F_vacuum", *channels.names, *errors]
        self._kinds = ["time", "F_vacuum", *kinds, *kinds]
        exact = {_spelling(name): place for place, name in enumerate(self._names)}
        self._places = {"t": 0} | {_folded(name): n for name, n in exact.items()} | exact
        self._found: dict[int, tuple[int, float]] = {}  # each column's place, and its unit

    def _read(self, heading: str) -> tuple[int | None, str]:
        """A heading's place among the names, if it has one, and the unit that it gives."""
        text = _spelling(heading)
        parts = _UNIT.fullmatch(text)
        for name, unit in [(text, ""), *([(parts[1], parts[2] or parts[3])] if parts else [])]:
            if (place := self._places.get(name, self._places.get(_folded(name)))) is not None:
                return place, unit or ""
        return None, ""

    def count(self, headings: Sequence[str]) -> int:
        return len({self._read(heading)[0] for heading in headings} - {None})

    def match(self, headings: Sequence[str]) -> Columns:
        positions, unused = dict[str, int](), dict[int, str]()
        for position, heading in enumerate(headings):
            place, unit = self._read(heading)
            if place is None:
                unused[position] = heading
            elif (first := positions.setdefault(name := self._names[place], position)) != position:
                raise InputError(
                    f"The columns {headings[first]!r} and {heading!r} both give {name}. Keep one."
                )
            else:
                self._found[position] = place, self._size_of(unit, heading, place)
        if not positions.keys() & set(channels_of(self.machine).names[1:]):
            raise InputError(f"no column names a sensor or a circuit. It needs {self.example}.")
        return Columns(positions, unused, False)

    def _size_of(self, unit: str, heading: str, place: int) -> float:
        units = _UNITS[self._kinds[place]]
        sizes = {name.casefold(): size for name, size in units.items()} | {"": 1.0}
        if unit.casefold() not in sizes or unit in ("mA", "Ms", "MT", "MWb"):
            raise InputError(f"The column {heading!r} must be in one of: {', '.join(units)}.")
        return sizes[unit.casefold()]

    @property
    def example(self) -> str:
        names = channels_of(self.machine).names
        return f"the machine's own names, as in time,{names[0]},{names[1]},...,{names[-1]}"

    def series(self, columns: dict[int, Any], rows: int) -> MeasurementSeries:
        """The measurements of the columns that `match` found, given by their positions."""
        table = np.full((rows, len(self._names)), np.nan)
        for position, (place, size) in self._found.items():
            table[:, place] = size * np.asarray(columns[position], np.float64)
        table[np.isinf(table)] = np.nan
        values, sigma = np.split(table[:, 2:], 2, axis=1)
        sigma[np.isnan(values)] = np.nan
        return MeasurementSeries(self.machine, values, sigma, table[:, 0], table[:, 1])


def text_blocks(
    file: Location, machine: Machine, omissions: Omissions
) -> Iterator[MeasurementSeries]:
    """The rows of a text file, some at a time. `omissions` gets what is left out."""
    layout, top = _Layout(machine), list(islice(read_lines(file, _MOST_BYTES), TITLE_LINES))
    header = find_header(top, layout.count, layout.match, layout.example)

    def body() -> Iterator[str]:
        return islice(read_lines(file, _MOST_BYTES), header.last_line, None)

    omissions.columns += filter(str.strip, header.columns.unused.values())
    rows = numbered_rows(body(), header, Comments(header, body, omissions))
    positions, mark = header.columns.positions, "."
    for part in batched(_without_totals(rows, omissions), BLOCK_ROWS, strict=False):
        lines, cells = zip(*part, strict=True)
        used = (row[position] for row in cells for position in positions.values())
        mark = next((found[1] for cell in used if (found := _DECIMAL.match(cell))), mark)
        by_column = list(zip(*cells, strict=True))
        columns = {
            position: _numbers(name, by_column[position], lines, mark)
            for name, position in positions.items()
        }
        yield layout.series(columns, len(part))


def _without_totals(
    rows: Iterator[tuple[int, list[str]]], omissions: Omissions
) -> Iterator[tuple[int, list[str]]]:
    for line, cells in rows:
        if is_summary_label(cells[0]):
            omissions.add_row("a total or an average", line)
        elif not all(cell.strip().lower() in _BLANKS for cell in cells):
            yield line, cells


def _numbers(name: str, cells: Sequence[str], lines: Sequence[int], mark: str) -> list[float]:
    """A column's values, in a table whose decimal mark is `mark`. A blank is NaN."""
    if ("," if mark == "." else ".") in "".join(cells):
        for cell, line in zip(cells, lines, strict=True):
            if (doubtful := _DOUBTFUL.fullmatch(cell)) and doubtful[1] != mark:
                raise InputError(
                    f"row {line}, column {name}: in {cell.strip()!r} the {doubtful[1]!r} may part "
                    "thousands or decimals. Write the numbers without marks between thousands."
                )
    filled = ["nan" if cell.strip().lower() in _BLANKS else cell for cell in cells]
    return parse_column(name, filled, lines)


def parquet_blocks(
    file: Location, machine: Machine, omissions: Omissions
) -> Iterator[MeasurementSeries]:
    """The rows of a Parquet file, some at a time. `omissions` gets what is left out."""
    from pyarrow import parquet

    def numbers(name: str, column: Any) -> Doubles:
        if (values := column.to_numpy(zero_copy_only=False)).dtype.kind in "mM":
            raise InputError(f"The column {name} holds dates or durations. Give it in seconds.")
        return values

    layout = _Layout(machine)
    with file.open() as stream:
        table = parquet.ParquetFile(stream)
        positions, unused, _ = layout.match(table.schema_arrow.names)
        omissions.columns += unused.values()
        for part in table.iter_batches(BLOCK_ROWS):
            columns = {at: numbers(name, part.column(at)) for name, at in positions.items()}
            yield layout.series(columns, len(part))
