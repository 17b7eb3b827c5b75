"""The solver's interface: cases in physical units in, equilibria out."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from factory.arrays import Doubles, Floats, Records
from factory.equilibrium.batch import Batch, boxes_of
from factory.equilibrium.boundary import miller_outlines
from factory.equilibrium.case import Case
from factory.equilibrium.equilibrium import Equilibrium
from factory.equilibrium.flux_map import FluxMap
from factory.equilibrium.limits import EXAMPLE, EXPONENTS, MU0, check_whole
from factory.equilibrium.profiles import power_tables
from factory.equilibrium.table import CaseTable, as_cases
from factory.errors import InputError, SolveError
from factory.mesh.peak import Peak
from factory.solver import refinement
from factory.solver.settings import DEFAULT_GRID, DEFAULT_TOLERANCE, Plan, Settings

_CHUNK = 32  # cases a kernel call: their tables stay in the cache, and threads stay balanced
_FAILURES = {
    refinement.UNRESOLVED: (
        "unresolved",
        "the finest grid does not resolve the current or the boundary. "
        "Loosen the tolerance, or broaden the profiles",
    ),
    refinement.STALLED: (
        "stalled",
        "the iteration does not settle, as when the current collapses into a narrow channel "
        "or changes sign. Broaden the profiles",
    ),
    refinement.DIVERGED: (
        "diverged",
        "the iteration diverges. Check that the profiles carry a net current",
    ),
    refinement.REVERSED: (
        "reversed",
        "ψ changes sign inside the boundary, so the flux surfaces are not nested. "
        "Reduce the reversed current at the edge",
    ),
    refinement.ROUNDED: ("rounding", "float32 leaves an error of about 2e-7. Ask for 1e-6 or more"),
}
_STATUS = np.array(["ok", *(_FAILURES[code][0] for code in sorted(_FAILURES))])


def solve(
    case: Case,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
) -> Equilibrium:
    """Solve one case, to a relative L2 error of about `tolerance` or less.

    `grid` counts the result's points in R and Z, over the boundary's bounding box.
    `method="sor"` is the paper's plain SOR on that grid. Raises SolveError on failure.
    """
    if not isinstance(case, Case):
        raise InputError(
            f"solve takes a Case, not a {type(case).__name__}. See Case.parametric and solve_many."
        )
    settings = Settings(grid, tolerance, method)
    psi, reports = np.empty((1, *settings.grid), np.float32), np.zeros(1, refinement.REPORT)
    flux_map, profile_scale = _solve_case(case, settings, psi, reports)
    report = reports[0]
    if report["status"] != refinement.OK:
        raise SolveError(_explain(report, tolerance))
    return Equilibrium(
        case, psi[0], float(report["error_estimate"]), "solver", profile_scale, flux_map
    )


def solve_many(
    cases: Any,
    grid: tuple[int, int] = DEFAULT_GRID,
    tolerance: float = DEFAULT_TOLERANCE,
    method: str = "multigrid",
    threads: int | None = None,
) -> "SolvedBatch":
    """Solve an (n, 9) array of parameters, named columns, or a list of Cases.

    A case that fails gets a status and a field of NaN. `threads` defaults to every usable core.
    """
    cases, settings = as_cases(cases), Settings(grid, tolerance, method)
    threads = _usable_cores() if threads is None else threads
    check_whole("threads", threads, 1, 4096)
    psi, reports = (
        np.empty((len(cases), *settings.grid), np.float32),
        np.zeros(len(cases), refinement.REPORT),
    )
    size = _CHUNK if isinstance(cases, CaseTable) else 1

    def solve_chunk(start: int) -> None:
        chunk = slice(start, start + size)
        if isinstance(cases, CaseTable):
            _solve_table(cases[chunk], settings, psi[chunk], reports[chunk])
        else:
            _solve_case(cases[start], settings, psi[chunk], reports[chunk])

    starts = range(0, len(cases), size)
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if min(threads, len(starts)) > 1 else map)(solve_chunk, starts))
    failed = reports["status"] != refinement.OK
    psi[failed] = np.nan
    estimates = np.where(failed, np.nan, reports["error_estimate"])
    return SolvedBatch(
        cases,
        psi,
        _STATUS[reports["status"]],
        estimates,
        np.full(len(cases), "solver"),
        settings,
        reports,
    )


@dataclass(frozen=True, eq=False, repr=False)
class SolvedBatch(Batch):
    settings: Settings
    reports: Records  # see refinement.REPORT

    def __getitem__(self, index: int) -> Equilibrium:
        if not self.ok[index]:
            raise SolveError(
                f"Case {index}: {_explain(self.reports[index], self.settings.tolerance)}"
            )
        # Solving again is cheaper than keeping every case's interpolant.
        return solve(self.cases[index], **vars(self.settings))

    @cached_property
    def axes(self) -> Doubles:
        R, Z, half_width, half_height = boxes_of(self.cases)
        u, x, y = (self.reports[name] for name in ("u_axis", "x_axis", "y_axis"))
        axes = [MU0 * _currents(self.cases) * R * u, R + half_width * x, Z + half_height * y]
        return np.where(self.ok, axes, np.nan)


def compile_kernels() -> None:
    """Fill the disk cache, or load it."""
    solve_many(EXAMPLE)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _currents(cases: Sequence[Case]) -> Doubles:
    return (
        cases.column("Ip")
        if isinstance(cases, CaseTable)
        else np.array([case.Ip for case in cases])
    )


def _run(
    outlines: Doubles,
    symmetric: bool,
    boxes: Doubles,
    Ip: Doubles,
    tables: Doubles,
    plan: Plan,
    psi: Floats,
    reports: Records,
) -> tuple[Any, Floats]:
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


def _solve_table(cases: CaseTable, settings: Settings, psi: Floats, reports: Records) -> None:
    outlines = miller_outlines(cases.column("delta"))
    tables = power_tables(cases.columns(EXPONENTS), cases.column("beta0"), cases.column("hollow"))
    _run(
        outlines, True, boxes_of(cases), _currents(cases), tables, settings.plan(True), psi, reports
    )


def _solve_case(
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
        settings.plan(case.parameters is not None),
        psi,
        reports,
    )
    report = reports[0]
    peak = Peak(float(report["u_axis"]), float(report["x_axis"]), float(report["y_axis"]))
    profile_scale = float(report["amplitude"]) * case.Ip / (box.half_width * box.half_height * size)
    return FluxMap(boundary, grid, values, MU0 * case.Ip * box.R, peak), profile_scale


def _explain(report: np.void, tolerance: float) -> str:
    return (
        f"No solution within the tolerance {tolerance:g}: {_FAILURES[int(report['status'])][1]}. "
        f"The last grid had {report['cells']} cells across, and an error estimate of {report['error_estimate']:.1e}."
    )
