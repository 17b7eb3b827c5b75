"""Many cases, held as columns."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self, overload

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Integers
from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import miller_outlines
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.free_case import AnyCase
from psiforge._src.factory.equilibrium.limits import (
    COLUMNS,
    DEFAULTS,
    EXAMPLE,
    EXPONENTS,
    LIMITS,
    PARAMETERS,
    Limit,
)
from psiforge._src.factory.equilibrium.profiles import power_tables

_LIMITS = [LIMITS.get(name, Limit(0, 1)) for name in COLUMNS]
_LOW, _HIGH = np.array([limit[:2] for limit in _LIMITS]).T
_EITHER_SIGN = np.array([limit.either_sign for limit in _LIMITS])
_R0, _A, _B0, _HOLLOW = (COLUMNS.index(name) for name in ("R0", "a", "B0", "hollow"))
_DEFAULT_ROW = np.array([[DEFAULTS.get(name, math.nan) for name in COLUMNS]])


class CaseTable[Kind = Any](Sequence[Kind]):
    """Cases of one kind. `values` has a row for each case, and a column for each of the names."""

    names: ClassVar[tuple[str, ...]]
    scalars: ClassVar[tuple[str, ...]]  # the first names
    vectors: ClassVar[tuple[str, ...]] = ()  # runs of the rest, named as in left_0, left_1
    symmetric: ClassVar[bool]  # whether the outlines are upper halves
    smooth: ClassVar[bool]  # whether boundaries have no corners, and profiles no pedestals
    general: ClassVar[bool]  # whether rows can hold the boundaries and profiles of real files
    needs: ClassVar[str]  # what they hold instead, if they can't
    results: ClassVar[
        Mapping[str, type]
    ] = {}  # beside ψ and the axis: float, str or list of floats

    def __init__(self, values: Doubles, known: Mapping[str, Doubles] = {}) -> None:
        self.values = values
        self.known = known  # the `results` that are lists, if a dataset has stored them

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
    def case(self, index: int) -> Kind: ...

    @classmethod
    @abstractmethod
    def encoding(cls, cases: Sequence[AnyCase]) -> tuple["CaseTable", Flags]:
        """A row for every case, and whether each case is representable as its row."""

    @classmethod
    @abstractmethod
    def from_array(cls, array: np.ndarray, names: Sequence[str]) -> Self:
        """The cases that have the columns of those names, and defaults for the others."""

    @classmethod
    @abstractmethod
    def other_rows(cls, names: Sequence[str]) -> str:
        """A sentence on the arrays, beside those of nine columns, that hold such inputs."""

    @abstractmethod
    def checked(self) -> Self:
        """This table, if every row is a valid case. Otherwise it raises InputError."""

    @classmethod
    def results_of(cls, batch: Any) -> dict[str, np.ndarray]:
        """A column for each of the `results`, from a Batch of such cases."""
        return {}

    def for_full_solve(self) -> Sequence[Kind]:
        """These cases, in the form for which solve_many gives the results of `solve`."""
        return self

    def repeated(self, count: int) -> Self:
        """The first `count` cases, starting again from the first if there are fewer."""
        return self[np.arange(count) % len(self)]

    @classmethod
    @cache
    def positions(cls, *names: str) -> Integers:
        return np.array([cls.names.index(name) for name in names], np.int64)

    def column(self, name: str) -> Doubles:
        return self.values[:, self.names.index(name)]

    def columns(self, names: Iterable[str]) -> Doubles:
        return self.values.take(self.positions(*names), 1)

    @classmethod
    @cache
    def span(cls, vector: str) -> slice:
        """Where a vector's columns stand."""
        count = sum(name.rpartition("_")[0] == vector for name in cls.names)
        start = cls.names.index(f"{vector}_0")
        return slice(start, start + count)

    def vector(self, name: str) -> Doubles:
        return self.values[:, self.span(name)]

    def by_name(self) -> dict[str, Any]:
        """Each scalar's column, and each vector's block of them."""
        scalars = {name: self.column(name) for name in self.scalars}
        return scalars | {name: self.vector(name) for name in self.vectors}

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, index: int) -> Kind: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> Self: ...
    def __getitem__(self, index: int | slice | np.ndarray) -> Kind | Self:
        if isinstance(index, slice | np.ndarray):
            return type(self)(self.values[index], {k: v[index] for k, v in self.known.items()})
        return self.case(range(len(self))[index])


class ParametricTable(CaseTable[Case]):
    """Cases of the paper's family."""

    names = scalars = COLUMNS
    symmetric, smooth, general = True, True, False
    needs = "the nine parameters"

    @classmethod
    def encoding(cls, cases: Sequence[AnyCase]) -> tuple["ParametricTable", Flags]:
        if isinstance(cases, ParametricTable):
            return cases, np.ones(len(cases), np.bool_)
        rows = [case.parameters if isinstance(case, Case) else None for case in cases]
        representable = np.array([row is not None for row in rows], np.bool_)
        return cls.from_rows([row or EXAMPLE for row in rows]), representable

    def checked(self, numbers: Sequence[int] = (), kind: str = "row") -> Self:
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
    def from_columns(cls, columns: Mapping[str, Any]) -> "ParametricTable":
        """A single value stands for a whole column."""
        check_keys(columns, COLUMNS, PARAMETERS)
        arrays = [as_numbers(name, columns.get(name, DEFAULTS.get(name))) for name in COLUMNS]
        shapes = {
            name: array.shape for name, array in zip(COLUMNS, arrays, strict=True) if array.ndim
        }
        if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
            raise InputError(
                f"The columns must be flat and equally long, but their shapes are {shapes}."
            )
        return cls(np.column_stack(np.broadcast_arrays(*arrays)))

    @classmethod
    def from_array(cls, array: np.ndarray, names: Sequence[str]) -> Self:
        values = _DEFAULT_ROW.repeat(len(array), 0)
        values[:, cls.positions(*names)] = array
        return cls(values)

    @classmethod
    def other_rows(cls, names: Sequence[str]) -> str:
        extra = ", ".join(names[len(PARAMETERS) :])
        return extra and f" Columns for {extra} may follow."

    @classmethod
    def from_rows(cls, rows: Iterable[dict[str, float]]) -> "ParametricTable":
        values = [[row.get(name, DEFAULTS.get(name)) for name in COLUMNS] for row in rows]
        return cls(as_numbers("Each case", values).reshape(-1, len(COLUMNS)))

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


def as_numbers(name: str, values: Any) -> Doubles:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
