"""Between cases in physical units and the dimensionless problems that the kernels solve."""

from collections.abc import Sequence

import numpy as np

from factory.arrays import Doubles, Floats, Records
from factory.equilibrium.batch import boxes_of
from factory.equilibrium.case import Case
from factory.equilibrium.flux_map import FluxMap
from factory.equilibrium.limits import MU0
from factory.equilibrium.table import CaseTable, Table
from factory.mesh.grid import Grid
from factory.mesh.peak import Peak
from factory.solver import refinement
from factory.solver.settings import Plan, Settings


def axes_of(cases: Sequence[Case], reports: Records) -> Doubles:
    """(3, n): ψ [Wb/rad], R and Z [m] on the magnetic axes."""
    R, Z, half_width, half_height = boxes_of(cases)
    u, x, y = (reports[name] for name in ("u_axis", "x_axis", "y_axis"))
    return np.array([MU0 * _currents(cases) * R * u, R + half_width * x, Z + half_height * y])


def _currents(cases: Sequence[Case]) -> Doubles:
    if isinstance(cases, Table):
        return cases.column("Ip")
    return np.array([case.Ip for case in cases])


def _run(
    outlines: Doubles,
    symmetric: bool,
    boxes: Doubles,
    Ip: Doubles,
    tables: Doubles,
    plan: Plan,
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
        plan,
        psi,
        reports,
    )


def solve_table(cases: Table, settings: Settings, psi: Floats, reports: Records) -> None:
    outlines, tables = cases.outlines(), cases.profile_tables()
    plan = settings.plan(analytic=isinstance(cases, CaseTable))
    _run(outlines, cases.symmetric, cases.boxes, _currents(cases), tables, plan, psi, reports)


def solve_case(
    case: Case, settings: Settings, psi: Floats, reports: Records
) -> tuple[FluxMap, float]:
    """Returns the interpolant and λ, which mean something only if the report is OK."""
    boundary, box = case.boundary, case.boundary.box
    table = case.profiles.table(box.R)
    # A power of two brings any units within float32's range without changing a digit.
    size = 2.0 ** int(np.frexp(np.abs(table).max())[1])
    grid, values = _run(
        boundary.outline[None],
        boundary.symmetric,
        boxes_of([case]),
        _currents([case]),
        table[None] / size,
        settings.plan(analytic=case.parameters is not None),
        psi,
        reports,
    )
    report = reports[0]
    peak = Peak(float(report["u_axis"]), float(report["x_axis"]), float(report["y_axis"]))
    profile_scale = float(report["amplitude"]) * case.Ip / (box.half_width * box.half_height * size)
    return FluxMap(box, grid, values, MU0 * case.Ip * box.R, boundary, peak), profile_scale
