"""Between cases in physical units and the dimensionless problems that the kernels solve."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Records
from psiforge._src.factory.equilibrium.batch import boxes_of, currents_of
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_map import GridMap
from psiforge._src.factory.equilibrium.limits import EXPONENTS, MU0
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.equilibrium.table_scalars import GridFlux
from psiforge._src.factory.mesh.peak import Peak
from psiforge._src.factory.solver import failures, refinement
from psiforge._src.factory.solver.settings import ANY, CORNERED, SMOOTH, Settings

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


def _scaled(
    outlines: Doubles, symmetric: bool, boxes: Doubles, Ip: Doubles, tables: Doubles, extreme: Flags
) -> tuple[Doubles, bool, Doubles, Doubles, Doubles, Floats, Flags]:
    """The problems as the first arguments of `solve_all`."""
    R, _, half_width, half_height = boxes
    shapes = half_width / R, half_height / half_width
    return outlines, symmetric, *shapes, MU0 * Ip * R, tables.astype(np.float32, order="C"), extreme


def _table_problems(cases: CaseTable) -> tuple[Doubles, bool, Doubles, Doubles, Doubles, Flags]:
    outlines, tables = cases.outlines(), cases.profile_tables()
    extreme = _is_extreme({name: cases.column(name) for name in _USUAL if name in cases.scalars})
    return outlines, cases.symmetric, cases.boxes, currents_of(cases), tables, extreme


def solved_fluxes(cases: CaseTable, settings: Settings) -> Iterator[GridFlux]:
    """Solve cases of the paper's family for their interpolants alone. A failure's peak is NaN."""
    outlines, _, epsilon, kappa, units, tables, extreme = _scaled(*_table_problems(cases))
    (_, _, width, height), plan = cases.boxes, settings.plan(SMOOTH)
    densities = (currents_of(cases) / (width * height)).tolist()
    psi, reports = np.empty((1, 9, 9), np.float32), np.zeros(1, failures.REPORT)
    status, u, x, amplitude = (reports[key] for key in ("status", "u_axis", "x_axis", "amplitude"))
    for n in range(len(cases)):
        k = slice(n, n + 1)
        one = outlines[k], True, epsilon[k], kappa[k], units[k], tables[k], extreme[k]
        solved = refinement.solve_all(*one, plan, psi, reports)
        peak = u.item() if status.item() == failures.OK else math.nan
        yield *solved, units.item(n), peak, x.item(), amplitude.item() * densities[n]


def solve_table(cases: CaseTable, settings: Settings, psi: Floats, reports: Records) -> None:
    problems, plan = _table_problems(cases), settings.plan(SMOOTH if cases.smooth else CORNERED)
    refinement.solve_all(*_scaled(*problems), plan, psi, reports)
    tables = problems[4]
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
    problem = _scaled(
        boundary.outline[None],
        boundary.symmetric,
        np.array(box, np.float64)[:, None],
        np.array([case.Ip], np.float64),
        table[None] / size,
        np.array([_is_extreme(vars(case.profiles) | {"kappa": box.half_height / box.half_width})]),
    )
    plan = settings.plan(SMOOTH if case.is_parametric else ANY)
    grid, values = refinement.solve_all(*problem, plan, psi, reports)
    report = reports[0]
    peak = Peak(float(report["u_axis"]), float(report["x_axis"]), float(report["y_axis"]))
    profile_scale = float(report["amplitude"]) * case.Ip / (box.half_width * box.half_height * size)
    return GridMap(box, grid, values, MU0 * case.Ip * box.R, boundary, peak), profile_scale
