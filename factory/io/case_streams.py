"""The cases of many files, with the columns that say where each came from."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from psiforge._base.errors import InputError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.factory.io.case_files import joined_cases, read_parts
from psiforge._src.factory.io.delimited.cells import parse_number
from psiforge._src.factory.io.equilibrium_files import (
    ORIGIN,
    Outcome,
    check_choices,
    entries_of,
    holds_equilibria,
)
from psiforge._src.factory.io.folders import printable
from psiforge._src.factory.io.labelled import LabelledCases
from psiforge._src.factory.io.omissions import Omissions
from psiforge._src.factory.problems import problem_of, table_for

_TIME_HEADINGS = ("time", "time[s]", "time(s)", "time_s", "time/s")
_HELD_CASES = 100_000  # Tables are kept from their check up to so many, and otherwise read again.
_EQUILIBRIA_AT_ONCE = 16
_GARBLED = "Some of its letters are not UTF-8, and become �. To keep them, save it as CSV UTF-8."


@dataclass(frozen=True)
class Part:
    """Consecutive rows of the input. A row whose file gave no case has a status that says why."""

    cases: Sequence[Case]  # of the rows that have one
    origins: dict[str, list[Any]]  # the columns of ORIGIN that apply
    labels: dict[str, pa.Array]  # the tables' own columns, as text
    faults: list[str | None]
    start: int  # the first row's place in the input

    def __len__(self) -> int:
        return len(self.faults)

    @property
    def rows(self) -> np.ndarray:
        """The row of each case."""
        return np.flatnonzero([fault is None for fault in self.faults])


@dataclass(frozen=True)
class _Piece:
    """Rows of one file."""

    labelled: LabelledCases
    origin: dict[str, Any]
    fault: str | None = None

    def __len__(self) -> int:
        return len(self.labelled.cases) or 1


class CaseStream:
    """The cases of some files, a part at a time. The tables among them have been checked whole.

    Attributes:
        files: The files, in their order.
        length: How many rows they give.
        unused_columns: The tables' headings that name no parameter.
        grid: The grid that suits their results.
        is_mixed: Whether there are both cases of the nine parameters, and others.
    """

    def __init__(
        self, files: list[Location], cocos: int | None = None, time: float | None = None
    ) -> None:
        check_choices(cocos, time)
        self.files, self._choices = files, (cocos, time)
        self.length, self.unused_columns, self._headings = 0, list[str](), dict[str, None]()
        self._times: dict[str, list[float]] = {}  # of each file of equilibria
        self._held: dict[str, list[LabelledCases]] = {}
        self._kinds: dict[type[CaseTable], None] = {}
        self._has_parameters = False
        for file in self.files:
            if file.is_file() and holds_equilibria(file):
                self._times[file.path] = [each.time for each in entries_of(file, cocos, time)]
                self.length += len(self._times[file.path])
                self._kinds[ShapeTable] = None
            else:
                self._check(file)
        self.grid = problem_of(self._kinds, solved=True).grid
        self.is_mixed = self._has_parameters and bool(self._times)
        self._origin = ORIGIN.names if self._times else ["file"] * (len(self.files) > 1)

    @property
    def is_free(self) -> bool:
        """Whether the boundaries are free."""
        return not (self._has_parameters or self._times)

    def _check(self, file: Location) -> None:
        omissions, parts, is_garbled = Omissions(), list[LabelledCases](), False
        for part in read_parts(file, omissions):
            self.length += len(part.cases)
            self._headings |= dict.fromkeys(part.labels)
            self._kinds[table_for(part.cases[0])] = None
            self._has_parameters |= isinstance(part.cases, ParametricTable)
            is_garbled |= part.is_garbled
            parts += [part] * (self.length <= _HELD_CASES)
        if self.length <= _HELD_CASES:
            self._held[file.path] = parts
        self.unused_columns += [n for n in omissions.columns if n not in self.unused_columns]
        for note in omissions.notes() + [_GARBLED] * is_garbled:
            announce(f"{file}: {note}")

    def _tables(self, file: Location) -> Iterable[LabelledCases]:
        return self._held.get(file.path) or read_parts(file, Omissions())

    def times(self) -> list[float]:
        """The time of each row [s], from its file or its table's column `time`, or else NaN."""
        times: list[float] = []
        for file in self.files:
            times += self._times.get(file.path, [])
            for cases, labels in () if file.path in self._times else self._tables(file):
                names = [n for n in labels if n.lower().replace(" ", "") in _TIME_HEADINGS]
                cells = labels[names[0]].to_pylist() if names else [None] * len(cases)
                values = [parse_number(cell or "") for cell in cells]
                times += [math.nan if value is None else value for value in values]
        return times

    def parts(self, size: int) -> Iterator[Part]:
        """Yield the rows, with about `size` cases at once. Each part has at least one."""
        waiting, count, start = list[_Piece](), 0, 0
        size = min(size, _EQUILIBRIA_AT_ONCE) if self._times else size
        for piece in self._pieces(size):
            if count and not piece.fault and count + len(piece) > size:
                yield (part := self._joined(waiting, start))
                waiting, count, start = [], 0, start + len(part)
            waiting.append(piece)
            count += len(piece.labelled.cases)
        if not count:
            raise InputError(f"No file gave a case. {waiting[0].origin['notes']}")
        yield self._joined(waiting, start)

    def _pieces(self, size: int) -> Iterator[_Piece]:
        for file in self.files:
            if file.path not in self._times:
                for table in self._tables(file):
                    for n in range(0, len(table.cases), size):
                        yield _Piece(table.rows(slice(n, n + size)), {"file": printable(file)})
                continue
            for entry in entries_of(file, *self._choices):
                outcome = Outcome.of(entry, strict=self.length == 1)
                # A lone case goes on, so that the solver raises its contradiction.
                if outcome.eq and (outcome.status == "ok" or self.length == 1):
                    yield _Piece(LabelledCases([outcome.eq.case], {}), outcome.origin)
                else:
                    yield _Piece(LabelledCases([], {}), outcome.origin, outcome.status)

    def _joined(self, pieces: list[_Piece], start: int) -> Part:
        def by_row(values: Iterable[Any]) -> list[Any]:
            return [*chain(*([v] * len(p) for v, p in zip(values, pieces, strict=True)))]

        origins = {name: by_row(p.origin.get(name) for p in pieces) for name in self._origin}
        labels = {
            name: pa.concat_arrays(
                [pa.nulls(1, pa.string()) if p.fault else p.labelled.column(name) for p in pieces]
            )
            for name in self._headings
        }
        cases = joined_cases([p.labelled.cases for p in pieces if not p.fault])
        faults = by_row(p.fault for p in pieces)
        return Part(list(cases) if self.is_mixed else cases, origins, labels, faults, start)
