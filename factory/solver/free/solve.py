"""The free-boundary solver's interface: cases in, equilibria out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Integers
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.batch import currents_of
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.machine_columns import MachineColumns
from psiforge._src.factory.equilibrium.machine_table import MachineTable
from psiforge._src.factory.equilibrium.profiles import TABLE_NODES
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver import failures
from psiforge._src.factory.solver.consistency import blame_signs, check_signs
from psiforge._src.factory.solver.free.edge import PLASMA
from psiforge._src.factory.solver.free.iteration import flux_of_shares
from psiforge._src.factory.solver.free.ladder import Solutions, climb
from psiforge._src.factory.solver.free.level import Mesh, cells, level_of
from psiforge._src.factory.solver.free.locating import Landmarks
from psiforge._src.factory.solver.free.signals import signals_of
from psiforge._src.factory.solver.free.solution import MeshSolution
from psiforge._src.factory.solver.free.starts import Start
from psiforge._src.factory.solver.free.transfer import fill_maps
from psiforge._src.factory.solver.results import SolvedBatch, empty_fields, in_chunks
from psiforge._src.factory.solver.settings import Settings

_CHUNK = 16


def free_settings(machine: Machine, grid: Any, tolerance: float, method: str) -> Settings:
    """The settings of a free-boundary solve, which by default is on the machine's own grid."""
    if method != Settings.method:
        raise InputError(f"method = {method!r} is for fixed boundaries only. Leave it out.")
    return Settings(machine.grid if grid is None else grid, tolerance)


def start_from(eq: object, machine: Machine) -> Start | None:
    """Start from the current of an equilibrium, which may have a fixed boundary."""
    if eq is None:
        return None
    if not isinstance(eq, Equilibrium):
        raise InputError(f"start is a {type(eq).__name__}, and must be an Equilibrium.")
    if isinstance(eq, FreeBoundaryEquilibrium) and eq.case.machine.box == machine.box:
        solution = eq.solution
        return Start(solution.mesh.grid, solution.own[None], solution.plasmas)
    if not machine.contains(eq.R_axis, eq.Z_axis):
        raise InputError(
            f"start has its axis at R = {eq.R_axis:.3g} m, Z = {eq.Z_axis:.3g} m, outside this "
            "machine's limiter. Give an equilibrium of this machine, or none."
        )
    level, plasmas = level_of(machine, 1), np.zeros(1, PLASMA)
    mesh, density = level.mesh, eq.J_phi(np.maximum(level.mesh.R, 1e-9), level.mesh.Z[:, None])
    own = flux_of_shares(level, (density / density.sum()).astype(np.float32).ravel())
    plasmas["i_axis"], plasmas["j_axis"] = cells(mesh, np.array(eq.R_axis), np.array(eq.Z_axis))
    return Start(mesh.grid, own[None], plasmas)


def solve_free(
    case: FreeBoundaryCase, settings: Settings, start: Start | None = None
) -> FreeBoundaryEquilibrium:
    """Solve one case. Raises SolveError with the cause if there is no solution."""
    machine, reports = case.machine, np.zeros(1, failures.REPORT)
    Ip, currents = np.array([case.Ip], np.float64), case.current_vector[None]
    tables = case.profiles.table(machine.box.R)[None]
    start = start or start_from(case.start, machine)
    for rows, mesh, found in climb(
        machine, currents / Ip, tables, settings.tolerance, reports, start
    ):
        scale = float(_scales(mesh, found, Ip)[0])
        check_signs(case, machine.box, float(_depths(found, Ip)[0]), scale, reports[0])
        if reports["status"][0] == failures.OK:
            psi, coils = (
                np.empty((1, *settings.grid), np.float32),
                machine.flux_table(settings.grid),
            )
            fill_maps(mesh.grid, found.own, MU0 * Ip, coils, currents, rows, psi)
            fields = found.own[0], found.whole[0], found.currents[0]
            solution = MeshSolution(case, mesh, *fields, found.plasmas)
            estimate = float(found.estimates[0])
            return FreeBoundaryEquilibrium(
                case, psi[0], estimate, "solver", scale, known_solution=solution
            )
    if reports["status"][0] == failures.UNBALANCED:
        blame_signs(case, machine.box, reports[0])
    raise failures.failure_of(reports[0], settings.tolerance)


def _scales(mesh: Mesh, found: Solutions, Ip: Doubles) -> Doubles:
    """The factor λ by which each table of profiles meets Ip."""
    return Ip / (found.totals * (mesh.R[1] - mesh.R[0]) * (mesh.Z[1] - mesh.Z[0]))


def _depths(found: Solutions, Ip: Doubles) -> Doubles:
    """The flux between each axis and its edge [Wb/rad]."""
    return MU0 * Ip * (found.plasmas["u_axis"] - found.plasmas["u_edge"])


@dataclass(frozen=True, eq=False, repr=False)
class FreeBoundaryBatch(MachineColumns, SolvedBatch):
    """The solver's results for many free-boundary cases of one machine.

    It is a Batch whose `psi` is the whole flux over the machine's box.

    Attributes:
        signals: What the flux loops [Wb/rad] and then the probes [T] read, as (n, sensors).
        profile_scale: The factor λ by which each case's profiles met Ip.
    """

    machine: Machine = field(kw_only=True)
    landmarks: Landmarks = field(kw_only=True)
    signals: Doubles = field(kw_only=True)
    profile_scale: Doubles = field(kw_only=True)

    def _solve_again(self, case: Any) -> Equilibrium:
        return solve_free(case, self.settings)

    def _column(self, name: str) -> np.ndarray:
        return getattr(self.landmarks, name)

    def _columns_at(self, rows: Integers) -> dict[str, Any]:
        landmarks = Landmarks._make(column[rows] for column in self.landmarks)
        ours = {"signals": self.signals[rows], "profile_scale": self.profile_scale[rows]}
        return super()._columns_at(rows) | ours | {"landmarks": landmarks}

    @cached_property
    def R(self) -> Doubles:
        """The major radii of each case's grid [m], of shape (n, nR)."""
        return np.tile(self.machine.box.lines(*self.settings.grid)[0], (len(self), 1))

    @cached_property
    def Z(self) -> Doubles:
        """The heights of each case's grid [m], of shape (n, nZ)."""
        return np.tile(self.machine.box.lines(*self.settings.grid)[1], (len(self), 1))


def solve_many_free(
    machine: Machine, cases: Sequence[Any], settings: Settings, threads: int
) -> FreeBoundaryBatch:
    """Solve a list of one machine's cases, or a table of them."""
    count, coils = len(cases), machine.flux_table(settings.grid)
    psi, reports = empty_fields(count, settings.grid), np.zeros(count, failures.REPORT)
    landmarks, scales = Landmarks.blank(count), np.full(count, np.nan)
    signals = np.full((count, len(machine.coil_signals)), np.nan)

    starts = [] if isinstance(cases, MachineTable) else [case.start for case in cases]
    size = 1 if any(starts) else _CHUNK  # The cases of one chunk start alike.

    def solve_chunk(chunk: slice) -> None:
        Ip, currents, tables = _columns(machine, cases[chunk])
        start = start_from(starts[chunk.start], machine) if size == 1 else None
        weights, tolerance = currents / Ip[:, None], settings.tolerance
        for rows, mesh, found in climb(machine, weights, tables, tolerance, reports[chunk], start):
            factors, depths = _scales(mesh, found, Ip[rows]), _depths(found, Ip[rows])
            lowest = (tables[rows, 0] * (factors * np.sign(Ip[rows]))[:, None]).min(1)
            for n in np.flatnonzero((lowest < 0) | (factors < 0)):
                case, row = cases[chunk.start + int(rows[n])], rows[n]
                check_signs(case, machine.box, depths[n], factors[n], reports[chunk][row])
            if not (ok := reports["status"][chunk][rows] == failures.OK).any():
                continue
            if not ok.all():
                rows, found, factors = rows[ok], found.select(ok), factors[ok]
            places, Ips = chunk.start + rows, Ip[rows]
            fill_maps(mesh.grid, found.own, MU0 * Ips, coils, currents[rows], places, psi)
            landmarks.fill(places, Landmarks.of(machine, mesh, found.plasmas, Ips))
            signals[places] = signals_of(machine, mesh, found.currents, Ips, currents[rows])
            scales[places] = factors
        for row in np.flatnonzero(reports["status"][chunk] == failures.UNBALANCED).tolist():
            blame_signs(cases[chunk.start + row], machine.box, reports[chunk][row])

    in_chunks(solve_chunk, count, size, threads)
    ours = {"landmarks": landmarks, "signals": signals, "profile_scale": scales}
    return FreeBoundaryBatch.of(cases, psi, reports, settings, machine=machine, **ours)


def _columns(machine: Machine, cases: Sequence[Any]) -> tuple[Doubles, Doubles, Doubles]:
    """Ip, the currents and the tables of profiles, with a row for each case."""
    if isinstance(cases, MachineTable):
        sizes = abs(cases.current_parts()).max((1, 2), keepdims=True)
        currents, tables = cases.currents, cases.profile_tables() * sizes
    else:
        currents = np.array([case.current_vector for case in cases])
        parts = (part for case in cases for part in case.profiles.table(machine.box.R))
        # The solver joins a table's values by straight lines, so finer nodes change nothing.
        even = [np.interp(TABLE_NODES, np.linspace(0, 1, len(part)), part) for part in parts]
        tables = np.reshape(even, (len(cases), 2, -1))
    return np.array(currents_of(cases), np.float64), currents, np.array(tables, np.float64)
