"""Which method answers a case: the grid for the paper's family, and flux surfaces for the rest."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats, Records
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles
from psiforge._src.factory.mesh import nested
from psiforge._src.factory.solver import failures
from psiforge._src.factory.solver.aligned.drive import SCALE
from psiforge._src.factory.solver.aligned.drivers import driver_of
from psiforge._src.factory.solver.aligned.refinement import Refinement
from psiforge._src.factory.solver.consistency import blame_signs, check_signs, check_surfaces
from psiforge._src.factory.solver.scaling import solve_on_grid
from psiforge._src.factory.solver.settings import Settings


class Solution(NamedTuple):
    flux_map: FluxMap
    profile_scale: float
    settled_case: Case | None = None  # a pressure and a current profile, as p′ and FF′

    def completed(self, case: Case) -> Case:
        """The case with the solution's Ip, which differs from its own only if q was given."""
        Ip = (self.settled_case or case).Ip
        return case if Ip == case.Ip else replace(case, Ip=Ip)


def solve_case(
    case: Case, settings: Settings, psi: Floats, reports: Records, start: FluxMap | None = None
) -> Solution:
    """Fill one report and one field. The result means something only if the report is OK."""
    report = reports[0]
    if isinstance(case.profiles, TransportProfiles):
        solution = _aligned(case, settings, psi[0], report, start)
        if settings.method == "sor" and solution.settled_case:
            flux_map, _ = solve_on_grid(solution.settled_case, settings, psi, reports)
            return solution._replace(flux_map=flux_map)
        return solution
    if case.is_parametric:
        solution = Solution(*solve_on_grid(case, settings, psi, reports))
        if solution.profile_scale * case.Ip > 0:  # the family's own p′ is never negative
            return solution
    else:
        solution = _with_any_sources(case, settings, psi, reports, start)
    if report["status"] == failures.OK:
        check_signs(
            case, case.boundary.box, solution.flux_map.axis[0], solution.profile_scale, report
        )
    elif report["status"] != failures.ROUNDED:
        blame_signs(case, case.boundary.box, report)
    return solution


def on_flux_surfaces(case: Case) -> Solution | None:
    """The solution by the aligned method alone, if that finds one."""
    settings, report = Settings((9, 9)), np.zeros(1, failures.REPORT)[0]
    solution = _aligned(case, settings, np.empty(settings.grid, np.float32), report)
    return solution if report["status"] == failures.OK else None


def _with_any_sources(
    case: Case, settings: Settings, psi: Floats, reports: Records, start: FluxMap | None
) -> Solution:
    """The grid takes over where the boundary hides from the axis, or the surfaces don't nest."""
    report, cause = reports[0], failures.STALLED
    if settings.method != "sor":
        solution = _aligned(case, settings, psi[0], report, start)
        if (cause := int(report["status"])) in (failures.OK, failures.ROUNDED):
            return solution
    solution = Solution(*solve_on_grid(case, settings, psi, reports))
    if report["status"] == failures.OK:
        check_surfaces(case, solution.flux_map, report)
    elif cause == failures.NO_CURRENT and report["status"] == failures.STALLED:
        report["status"] = cause
    return solution


def _aligned(
    case: Case, settings: Settings, psi: Floats, report: np.void, start: FluxMap | None = None
) -> Solution:
    driver = driver_of(case)
    refinement = Refinement(driver, settings.tolerance)
    level, detail = refinement.run(start)
    flux_map = refinement.flux_map(level)
    report["status"], report["error_estimate"] = level.status, level.error_estimate
    report["u_axis"], report["x_axis"], report["y_axis"] = flux_map.peak
    report["detail"] = detail
    if level.status != failures.OK:
        return Solution(flux_map, math.nan)
    nested.fill_grid(case.boundary.whole_outline, flux_map.unit, psi, *level.contours)
    settled_case = driver.settled_case(level.table, level.memory[SCALE])
    return Solution(flux_map, float(detail), settled_case)
