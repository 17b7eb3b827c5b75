"""Between cases in physical units and the dimensionless problems that the kernels solve."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Records
from psiforge._src.factory.equilibrium.batch import boxes_of, currents_of
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_map import GridMap
from psiforge._src.factory.equilibrium.limits import EXPONENTS, MU0
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.peak import Peak
from psiforge._src.factory.solver import failures, refinement
from psiforge._src.factory.solver.settings import ANY, CORNERED, SMOOTH, GridSchedule, Settings

# Beyond these, cells are too stretched or layers of current too thin for the plain error estimate.
_USUAL = {"kappa": (0.45, 3.5)} | dict.fromkeys(EXPONENTS, (0.9, 20))


def axes_of(cases: Sequence[Case], reports: Records) -> Doubles:
    """(3, n): ψ [Wb/rad], R and Z [m] on the magnetic axes."""
    R, Z, half_width, half_height = boxes_of(cases)
    u, x, y = (reports[name] for name in ("u_axis", "x_axis", "y_axis"))
    return np.array([MU0 * currents_of(cases) * R * u, R + half_width * x, Z + half_height * y])


def _is_extreme(known: dict[str, Any]) -> Any:
    """Of numbers, or of columns."""
    extreme = False
    for name in known.keys() & _USUAL.keys():
        extreme = extreme | (known[name] < _USUAL[name][0]) | (known[name] > _USUAL[name][1])
    return extreme


def _run(
    outlines: Doubles,
    symmetric: bool,
    boxes: Doubles,
    Ip: Doubles,
    tables: Doubles,
    extreme: Flags,
    plan: GridSchedule,
    psi: Floats,
    reports: Records,
) -> tuple[Grid, Floats]:
    R, _, half_width, half_height = boxes
    return refinement.solve_all(
        outlines,
        symmetric,
        half_width / R,
        half_height / half_width,
        MU0 * Ip * R,
        tables.astype(np.float32, order="C"),
        extreme,
        plan,
        psi,
        reports,
    )


def solve_table(cases: CaseTable, settings: Settings, psi: Floats, reports: Records) -> None:
    outlines, tables = cases.outlines(), cases.profile_tables()
    plan = settings.plan(SMOOTH if cases.smooth else CORNERED)
    extreme = _is_extreme({name: cases.column(name) for name in _USUAL if name in cases.scalars})
    problems = outlines, cases.symmetric, cases.boxes, currents_of(cases), tables, extreme
    _run(*problems, plan, psi, reports)
    # These tables' p′ is mostly positive, so a negative λ takes the pressure below zero.
    negative = (reports["status"] == failures.OK) & (reports["amplitude"] * tables[:, 0].sum(1) < 0)
    reports["status"][negative] = failures.NEGATIVE_PRESSURE


def solve_on_grid(
    case: Case, settings: Settings, psi: Floats, reports: Records
) -> tuple[GridMap, float]:
    """Returns the interpolant and λ, which mean something only if the report is OK."""
    boundary, box = case.boundary, case.boundary.box
    table = case.profiles.table(box.R)
    # A power of two brings any units within float32's range without changing a digit.
    size = 2.0 ** math.frexp(np.abs(table).max())[1]
    grid, values = _run(
        boundary.outline[None],
        boundary.symmetric,
        np.array(box, np.float64)[:, None],
        np.array([case.Ip], np.float64),
        table[None] / size,
        np.array([_is_extreme(vars(case.profiles) | {"kappa": box.half_height / box.half_width})]),
        settings.plan(SMOOTH if case.is_parametric else ANY),
        psi,
        reports,
    )
    report = reports[0]
    peak = Peak(float(report["u_axis"]), float(report["x_axis"]), float(report["y_axis"]))
    profile_scale = float(report["amplitude"]) * case.Ip / (box.half_width * box.half_height * size)
    return GridMap(box, grid, values, MU0 * case.Ip * box.R, boundary, peak), profile_scale
