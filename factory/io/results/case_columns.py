"""The columns that say which cases a file of results answers. docs/datasets.md describes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.profiles import Profiles, TabulatedProfiles
from psiforge._src.factory.equilibrium.shapes import ShapeTable
from psiforge._src.factory.equilibrium.table import CaseTable

_PROFILE_MISS = 0.01  # of the largest part of the current density


def case_columns(cases: Sequence[Case]) -> tuple[CaseTable, dict[str, list[Doubles]]]:
    """The columns that describe these cases: a table, and more vectors by name.

    The vectors hold in full the cases that the table holds only nearly. A boundary or profiles that
    the table cannot hold at all are NaN in it.
    """
    if isinstance(cases, CaseTable):
        return cases, {}
    if isinstance(cases[0], FreeBoundaryCase):
        return _free_boundary_columns(cases)
    table, representable = ShapeTable.encoding(cases)
    for n, case in enumerate(cases):
        if not _holds_profiles(table[n : n + 1], case):
            table.vector("pprime")[n] = table.vector("ffprime")[n] = np.nan
        if not representable[n]:
            table.vector("left")[n] = table.vector("right")[n] = np.nan
    in_full = [
        _boundary_in_full(case) | _profiles_in_full(case.profiles, case.boundary.box.R)
        for case in cases
    ]
    return table, _by_name(in_full)


def _free_boundary_columns(cases: Sequence[Any]) -> tuple[CaseTable, dict[str, list[Doubles]]]:
    machine = cases[0].machine
    table, representable = MachineTable.of(machine).encoding(cases)
    table.vector("pprime")[~representable] = table.vector("ffprime")[~representable] = np.nan
    return table, _by_name([_profiles_in_full(case.profiles, machine.box.R) for case in cases])


def _by_name(rows: list[dict[str, Doubles]]) -> dict[str, list[Doubles]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _holds_profiles(row: ShapeTable, case: Case) -> bool:
    R = case.boundary.box.R
    true, held = case.profiles.table(R), row.case(0).profiles.table(R)
    held = np.array([np.interp(_steps(true), _steps(held), part) for part in held])
    return bool(abs(held - true).max() <= _PROFILE_MISS * abs(true).max())


def _steps(table: Doubles) -> Doubles:
    return np.linspace(0, 1, table.shape[1])


def _boundary_in_full(case: Case) -> dict[str, Doubles]:
    return dict(zip(("boundary_R", "boundary_Z"), case.boundary.points(), strict=True))


def _profiles_in_full(profiles: Profiles, R: float) -> dict[str, Doubles]:
    if not isinstance(profiles, TabulatedProfiles):
        pressure, field = profiles.table(R)
        profiles = TabulatedProfiles(pressure / R, field * MU0 * R)
    return {
        "profile_psi_norm": profiles.psi_norm,
        "profile_pprime": profiles.pprime,
        "profile_ffprime": profiles.ffprime,
    }
