"""The forms in which a Python call may give many cases."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from factory.arrays import Flags
from factory.equilibrium.case import Case
from factory.equilibrium.headings import match_headings
from factory.equilibrium.limits import PARAMETERS
from factory.equilibrium.shapes import ShapeTable
from factory.equilibrium.table import CaseTable, Table, as_numbers
from factory.errors import InputError


def as_cases(cases: Any, names: Sequence[str] = PARAMETERS) -> Sequence[Case]:
    """Accepts an (n, 9) array, named columns (a dict, DataFrame or Arrow table), or Cases.

    An array may instead have a column for each of the names, of a CaseTable or of a ShapeTable.
    """
    found = unchecked_cases(cases, names)
    if isinstance(found, ShapeTable) and found is not cases:
        return found.checked()
    return found.checked() if isinstance(found, CaseTable) else found


def unchecked_cases(cases: Any, names: Sequence[str] = PARAMETERS) -> Sequence[Case]:
    """As `as_cases`, whatever the values are."""
    if isinstance(cases, Table):
        return cases
    if isinstance(cases, Case):
        return _from_list([cases])
    if isinstance(cases, Mapping):
        return CaseTable.from_columns(cases)
    headings = getattr(cases, "column_names", getattr(cases, "columns", None))
    if isinstance(cases, np.ndarray):
        headings = cases.dtype.names
    if headings is not None:
        found = match_headings(headings := list(headings))
        return CaseTable.from_columns({name: cases[headings[at]] for name, at in found.items()})
    if isinstance(cases, list | tuple) and all(isinstance(case, Case) for case in cases):
        return _from_list(list(cases))
    array = np.atleast_2d(as_numbers("An array of cases", cases))
    check_row_shape(array.shape, names)
    if array.shape[1] == len(PARAMETERS):
        return CaseTable.from_array(array, PARAMETERS)
    return (ShapeTable if _of_shapes(names) else CaseTable).from_array(array, names)


def select(cases: Sequence[Case], chosen: Flags) -> Sequence[Case]:
    """The cases that are flagged, as a table if they were one."""
    return cases[chosen] if isinstance(cases, Table) else list(compress(cases, chosen))


def _of_shapes(names: Sequence[str]) -> bool:
    return names[-1] == ShapeTable.names[-1]


def _from_list(cases: list[Case]) -> Sequence[Case]:
    rows = [row for case in cases if not case.edge_pressure and (row := case.parameters)]
    return CaseTable.from_rows(rows) if len(rows) == len(cases) else cases


def check_row_shape(shape: tuple[int, ...], names: Sequence[str]) -> None:
    """Rows hold the nine parameters, or all the names."""
    if shape[1:] in ((len(PARAMETERS),), (len(names),)):
        return
    other = ""
    if _of_shapes(names):
        other = f" Or it may be (n, {len(names)}), as model.inputs gives."
    elif extra := ", ".join(names[len(PARAMETERS) :]):
        other = f" Columns for {extra} may follow."
    raise InputError(
        f"The cases have the shape {shape}. It must be (n, 9): {', '.join(PARAMETERS)}.{other}"
    )
