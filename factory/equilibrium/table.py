"""Many cases, held as columns."""

import difflib
import math
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self, overload

import numpy as np

from factory.arrays import Doubles, Flags, Integers
from factory.equilibrium.boundary import miller_outlines
from factory.equilibrium.case import Case, check_keys
from factory.equilibrium.limits import (
    COLUMNS,
    DEFAULTS,
    EXAMPLE,
    EXPONENTS,
    LIMITS,
    PARAMETERS,
    Limit,
)
from factory.equilibrium.profiles import power_tables
from factory.errors import InputError

_LIMITS = [LIMITS.get(name, Limit(0, 1)) for name in COLUMNS]
_LOW, _HIGH = np.array([limit[:2] for limit in _LIMITS]).T
_EITHER_SIGN = np.array([limit.either_sign for limit in _LIMITS])
_R0, _A, _B0, _HOLLOW = (COLUMNS.index(name) for name in ("R0", "a", "B0", "hollow"))
_SPELLINGS = {name.lower().replace("_", ""): name for name in COLUMNS}
_HEADING = re.compile(r"(.*?)(?:[(\[](.*)[)\]])?", re.DOTALL)
_DEFAULT_ROW = np.array([[DEFAULTS.get(name, math.nan) for name in COLUMNS]])


class Table(Sequence[Case]):
    """`values` has a row for each case, and a column for each of the names."""

    names: ClassVar[tuple[str, ...]]
    scalars: ClassVar[tuple[str, ...]]  # the first names
    vectors: ClassVar[tuple[str, ...]] = ()  # equally long runs of the rest
    symmetric: ClassVar[bool]  # whether the outlines are upper halves

    def __init__(self, values: Doubles) -> None:
        self.values = values

    @property
    @abstractmethod
    def boxes(self) -> Doubles:
        """The fields of each case's Box, as four rows."""

    @abstractmethod
    def outlines(self) -> Doubles: ...

    @abstractmethod
    def profile_tables(self) -> Doubles:
        """Each case's Profiles.table, up to a factor that brings it near 1."""

    @abstractmethod
    def case(self, index: int) -> Case: ...

    @classmethod
    @abstractmethod
    def encoding(cls, cases: Sequence[Case]) -> tuple["Table", Flags]:
        """A row for every case, and which rows are faithful to theirs."""

    @classmethod
    @cache
    def positions(cls, *names: str) -> Integers:
        return np.array([cls.names.index(name) for name in names], np.int64)

    def column(self, name: str) -> Doubles:
        return self.values[:, self.names.index(name)]

    def columns(self, names: Iterable[str]) -> Doubles:
        return self.values.take(self.positions(*names), 1)

    def by_name(self) -> dict[str, Any]:
        """Each scalar's column, and each vector's block of them."""
        count = len(self.scalars)
        blocks = np.split(self.values[:, count:], len(self.vectors), 1) if self.vectors else []
        columns = [*self.values[:, :count].T, *blocks]
        return dict(zip(self.scalars + self.vectors, columns, strict=True))

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> Self: ...
    def __getitem__(self, index: int | slice | np.ndarray) -> Case | Self:
        if isinstance(index, slice | np.ndarray):
            return type(self)(self.values[index])
        return self.case(range(len(self))[index])


class CaseTable(Table):
    """Cases of the paper's family."""

    names = scalars = COLUMNS
    symmetric = True

    @classmethod
    def encoding(cls, cases: Sequence[Case]) -> tuple["CaseTable", Flags]:
        if isinstance(cases, CaseTable):
            return cases, np.ones(len(cases), np.bool_)
        rows = [case.parameters for case in cases]
        faithful = np.array([row is not None for row in rows], np.bool_)
        return cls.from_rows([row or EXAMPLE for row in rows]), faithful

    def checked(self, numbers: Sequence[int] = (), kind: str = "row") -> "CaseTable":
        """This table, if every row is a valid case. A message calls a row by its number."""
        values = self.values
        sizes = np.where(_EITHER_SIGN, np.abs(values), values)
        valid = (sizes >= _LOW) & (sizes <= _HIGH)
        valid[:, _B0] |= np.isnan(values[:, _B0])
        valid[:, _A] &= values[:, _A] < values[:, _R0]
        valid[:, _HOLLOW] &= values[:, _HOLLOW].round() == values[:, _HOLLOW]
        if not valid.all():
            row = int(valid.all(axis=1).argmin())
            try:
                self[row]  # a Case words the complaint
            except InputError as error:
                raise InputError(f"{kind} {numbers[row] if numbers else row}: {error}") from None
        return self

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> "CaseTable":
        """A single value stands for a whole column."""
        check_keys(columns, COLUMNS, PARAMETERS)
        arrays = [_numbers(name, columns.get(name, DEFAULTS.get(name))) for name in COLUMNS]
        shapes = {
            name: array.shape for name, array in zip(COLUMNS, arrays, strict=True) if array.ndim
        }
        if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
            raise InputError(
                f"The columns must be flat and equally long, but their shapes are {shapes}."
            )
        return cls(np.column_stack(np.broadcast_arrays(*arrays)))

    @classmethod
    def from_array(cls, array: np.ndarray, names: Sequence[str]) -> "CaseTable":
        """From the columns of those names, with defaults for the others."""
        values = _DEFAULT_ROW.repeat(len(array), 0)
        values[:, cls.positions(*names)] = array
        return cls(values)

    @classmethod
    def from_rows(cls, rows: Iterable[dict[str, float]]) -> "CaseTable":
        values = [[row.get(name, DEFAULTS.get(name)) for name in COLUMNS] for row in rows]
        return cls(np.array(values, np.float64).reshape(-1, len(COLUMNS)))

    @property
    def boxes(self) -> Doubles:
        R0, a, kappa = self.values[:, :3].T
        return np.array([R0, np.zeros_like(R0), a, kappa * a])

    def outlines(self) -> Doubles:
        return miller_outlines(self.column("delta"))

    def profile_tables(self) -> Doubles:
        return power_tables(self.columns(EXPONENTS), self.column("beta0"), self.column("hollow"))

    def case(self, index: int) -> Case:
        row = dict(zip(COLUMNS, self.values[index].tolist(), strict=True))
        if math.isnan(row["B0"]):
            del row["B0"]
        return Case.parametric(**row)


def _numbers(name: str, values: Any) -> Doubles:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None


def _read_heading(heading: object) -> tuple[str, str | None]:
    """'N_p ' gives ('np', None), and 'Ip [MA]' gives ('ip', 'MA')."""
    match = _HEADING.fullmatch(re.sub(r"[\s_#]", "", str(heading)))
    assert match
    return match[1].lower().replace("-", ""), match[2]


def count_known_headings(headings: Iterable[object]) -> int:
    return sum(_read_heading(heading)[0] in _SPELLINGS for heading in headings)


def match_headings(headings: Sequence[object]) -> dict[str, int]:
    """Each parameter's position among a table's headings, whatever their case and spacing."""
    found: dict[str, int] = {}
    others = {}
    for position, heading in enumerate(headings):
        spelling, unit = _read_heading(heading)
        name = _SPELLINGS.get(spelling)
        if name is None:
            others[spelling] = heading
        elif name in found:
            raise InputError(
                f"The columns {headings[found[name]]!r} and {heading!r} both give {name}. Keep one."
            )
        elif unit not in (None, "", "-", "1", ours := _LIMITS[COLUMNS.index(name)].unit):
            raise InputError(
                f"The column {heading!r} is in {unit}. Convert it to {ours or 'a plain number'}."
            )
        else:
            found[name] = position
    # Other columns are ignored, unless that would silently swap a misspelt one for its default.
    for name in (name for name in COLUMNS if name not in found):
        if close := difflib.get_close_matches(
            name.lower().replace("_", ""), others, n=1, cutoff=0.85
        ):
            raise InputError(
                f"Unknown column {others[close[0]]!r}. Name it {name!r}, or remove it."
            )
    if missing := [name for name in PARAMETERS if name not in found]:
        raise InputError(
            f"No column for {', '.join(missing)} among {', '.join(map(str, headings))}. "
            f"These are needed: {', '.join(PARAMETERS)}."
        )
    return found


def as_cases(cases: Any, names: Sequence[str] = PARAMETERS) -> Sequence[Case]:
    """Accepts an (n, 9) array, named columns (a dict, DataFrame or Arrow table), or Cases.

    An array may instead have a column for each of the names.
    """
    found = unchecked_cases(cases, names)
    return found.checked() if isinstance(found, CaseTable) else found


def unchecked_cases(cases: Any, names: Sequence[str] = PARAMETERS) -> Sequence[Case]:
    """As `as_cases`, whatever the values are."""
    if isinstance(cases, Table):
        return cases
    if isinstance(cases, Mapping):
        return CaseTable.from_columns(cases)
    if isinstance(cases, Case):
        cases = [cases]
    headings = getattr(cases, "column_names", getattr(cases, "columns", None))
    if isinstance(cases, np.ndarray):
        headings = cases.dtype.names
    if headings is not None:
        found = match_headings(headings := list(headings))
        return CaseTable.from_columns({name: cases[headings[at]] for name, at in found.items()})
    if isinstance(cases, list | tuple) and all(isinstance(case, Case) for case in cases):
        rows = [case.parameters for case in cases]
        if None in rows or any(case.edge_pressure for case in cases):
            return list(cases)
        return CaseTable.from_rows(rows)
    array = np.atleast_2d(_numbers("An array of cases", cases))
    check_row_shape(array.shape, names)
    return CaseTable.from_array(array, names[: array.shape[1]])


def check_row_shape(shape: tuple[int, ...], names: Sequence[str]) -> None:
    """Rows hold the nine parameters, or all the names, which begin with those."""
    if shape[1:] not in ((len(PARAMETERS),), (len(names),)):
        extra = ", ".join(names[len(PARAMETERS) :])
        raise InputError(
            f"The cases have the shape {shape}. It must be (n, 9): {', '.join(PARAMETERS)}."
            + (f" Columns for {extra} may follow." if extra else "")
        )
