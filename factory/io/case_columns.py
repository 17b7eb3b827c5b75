"""The columns that say which cases a file of results answers. docs/datasets.md describes them."""

from collections.abc import Sequence

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.profiles import TabulatedProfiles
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
    table, representable = ShapeTable.encoding(cases)
    for n, case in enumerate(cases):
        if not _holds_profiles(table[n : n + 1], case):
            table.vector("pprime")[n] = table.vector("ffprime")[n] = np.nan
        if not representable[n]:
            table.vector("left")[n] = table.vector("right")[n] = np.nan
    rows = [_in_full(case) for case in cases]
    return table, {name: [row[name] for row in rows] for name in rows[0]}


def _holds_profiles(row: ShapeTable, case: Case) -> bool:
    R = case.boundary.box.R
    true, held = case.profiles.table(R), row.case(0).profiles.table(R)
    return bool(abs(held - true).max() <= _PROFILE_MISS * abs(true).max())


def _in_full(case: Case) -> dict[str, Doubles]:
    (R, Z), profiles = case.boundary.points(), case.profiles
    assert isinstance(profiles, TabulatedProfiles)  # as a G-EQDSK file's are
    return {
        "boundary_R": R,
        "boundary_Z": Z,
        "profile_psi_norm": profiles.psi_norm,
        "profile_pprime": profiles.pprime,
        "profile_ffprime": profiles.ffprime,
    }
