"""The forms in which a Python call may give many cases."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from psiforge._base.arrays import Flags
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.headings import match_headings, spelt_out, unused_note
from psiforge._src.factory.equilibrium.limits import PARAMETERS
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable, as_numbers

_CALLER = 5  # frames from a warning up to the user's call of solve_many, or of a model


def as_cases(
    cases: Any, names: Sequence[str] = PARAMETERS, table: type[CaseTable] = ParametricTable
) -> Sequence[Case]:
    """Valid cases from an (n, 9) array, named columns (a dict, DataFrame or Arrow table) or Cases.

    An array may instead have a column for each of the names, which are those of that table.
    """
    found = _converted(cases, names, table)
    return found.checked() if isinstance(found, CaseTable) else found


def unchecked_cases(cases: Any, names: Sequence[str], table: type[CaseTable]) -> Sequence[Case]:
    """As `as_cases`, whatever the values are."""
    return _converted(cases, names, table)


def _converted(cases: Any, names: Sequence[str], table: type[CaseTable]) -> Sequence[Case]:
    if isinstance(cases, CaseTable):
        return cases
    if isinstance(cases, Case | FreeBoundaryCase):
        return _from_list([cases])
    if isinstance(cases, Mapping):
        return ParametricTable.from_columns(spelt_out(cases))
    if not isinstance(cases, list | tuple) and (named := _named_columns(cases)) is not None:
        return _from_named(*named)
    if isinstance(cases, list | tuple) and all(
        isinstance(case, Case | FreeBoundaryCase) for case in cases
    ):
        return _from_list(list(cases))
    array = np.atleast_2d(as_numbers("An array of cases", cases))
    check_row_shape(array.shape, names, table)
    if array.shape[1] == len(PARAMETERS):
        return ParametricTable.from_array(array, PARAMETERS)
    return table.from_array(array, names)


def select(cases: Sequence[Case], chosen: Flags) -> Sequence[Case]:
    """The cases that are flagged, as a table if they were one."""
    return cases[chosen] if isinstance(cases, CaseTable) else list(compress(cases, chosen))


def _named_columns(cases: Any) -> tuple[Any, list[Any]] | None:
    """A table that gives its columns by their headings, and the headings, if it has any."""
    if isinstance(cases, np.ndarray | np.void):
        return (cases, list(cases.dtype.names)) if cases.dtype.names else None
    if hasattr(cases, "reset_index"):  # in pandas, the index may hold headings or a column
        if cases.ndim == 1 and any(isinstance(label, str) for label in cases.index):
            return cases, list(cases.index)
        if cases.ndim == 2 and (levels := [n for n in cases.index.names if n and n not in cases]):
            cases = cases.reset_index(levels)
    headings = getattr(cases, "column_names", getattr(cases, "columns", None))
    return None if headings is None else (cases, list(headings))


def _from_named(cases: Any, headings: list[Any]) -> ParametricTable:
    columns = match_headings(headings)
    table = ParametricTable.from_columns(
        {name: cases[headings[at]] for name, at in columns.positions.items()}
    )
    columns.check_minor_radius(table.column("a"))
    if columns.unused:
        warnings.warn(unused_note(columns.unused.values()), stacklevel=_CALLER)
    return table


def _from_list(cases: list[Any]) -> Sequence[Case]:
    fixed = (case for case in cases if isinstance(case, Case) and not case.edge_pressure)
    rows = [row for case in fixed if case.limiter is None and (row := case.parameters)]
    return ParametricTable.from_rows(rows) if len(rows) == len(cases) else cases


def check_row_shape(shape: tuple[int, ...], names: Sequence[str], table: type[CaseTable]) -> None:
    """Refuse rows that hold neither the nine parameters nor all the names."""
    if shape[1:] in ((len(PARAMETERS),), (len(names),)):
        return
    other = table.other_rows(names)
    raise InputError(
        f"The cases have the shape {shape}. It must be (n, 9): {', '.join(PARAMETERS)}.{other}"
    )
