"""What the free-boundary solver keeps for one machine on one grid.

Its flux is u = ψ / (μ0 Ip), which is a length, and peaks on the axis for either sign of Ip.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.grid import MARGIN, Grid
from psiforge._src.factory.mesh.interpolation import sample
from psiforge._src.factory.mesh.products import ROWS
from psiforge._src.factory.solver.free.edge import Vessel
from psiforge._src.factory.solver.free.poisson import Modes, radial_modes

# The cells across the box on each grid, or rung, from the coarsest.
# With its margins, each row is whole blocks of a matrix product.
LADDER = (25, 41, 57, 89, 137, 217, 345)

_PADDING = 1 + 2 * MARGIN  # nodes that a line has more than cells
_NEAR = 2  # cells
_EXACT = 3  # the finest rung whose coils' flux is summed at every node
_SMOOTH = 10  # cells from a coil, beyond which its flux interpolates to float32's digits
_KEPT = 32  # grids, of all machines together


class Mesh(NamedTuple):
    """A grid over a machine's box. Arrays of nodes are flat, and include the margins."""

    grid: Grid
    vessel: Vessel
    R: Doubles  # of the columns [m]
    Z: Doubles  # of the rows [m]
    r: Floats  # of the nodes: R over that of the box's centre


class Level(NamedTuple):
    """A mesh with the Green's tables of the plasma and the coils."""

    mesh: Mesh
    modes: Modes
    coils: Floats  # (circuit, node): ψ / μ0 [m] of one ampere a turn
    wall_errors: (
        Doubles  # (circuit, point): their exact flux on the limiter, less their interpolant
    )


@lru_cache(_KEPT)
def mesh_of(machine: Machine, nx: int, ny: int) -> Mesh:
    """The mesh with so many cells in R and Z."""
    from scipy.ndimage import maximum_filter  # slow to import

    box, pitch, rows = machine.box, nx + _PADDING, ny + _PADDING
    grid = Grid(nx, ny, False, 0, ny, pitch, MARGIN * (pitch + 1), ny * pitch, rows * pitch)
    R, Z = box.position(*(2 * (np.arange(n + _PADDING) - MARGIN) / n - 1 for n in (nx, ny)))
    within = machine.contains(R, Z[:, None])
    near = np.pad(maximum_filter(within, 2 * _NEAR + 1)[2:-2, 2:-2], 2)  # stencils need the rest
    corners = (np.array(box.coordinates(*machine.limiter)).T + 1) * [nx / 2, ny / 2]
    sides = np.roll(corners, -1, 0) - corners
    pieces = np.ceil(np.hypot(*sides.T)).astype(int)
    wall = [
        corner + side * np.linspace(0, 1, count, endpoint=False)[:, None]
        for corner, side, count in zip(corners, sides, pieces, strict=True)
    ]
    vessel = Vessel(within.ravel(), near.ravel(), np.vstack([*wall, corners[:1]]))
    r = np.tile(np.maximum(R, (R[1] - R[0]) / 2) / box.R, rows).astype(np.float32)
    return Mesh(grid, vessel, R, Z, r)


@lru_cache(_KEPT)
def level_of(machine: Machine, rung: int) -> Level:
    """The level on that rung of the ladder. Its cells are about square."""
    box, nx = machine.box, LADDER[rung]
    rows = nx * min(max(box.half_height / box.half_width, 1), 2.5) + _PADDING
    mesh = mesh_of(machine, nx, round(rows / ROWS) * ROWS - _PADDING)
    coils = _coil_table(machine, mesh, level_of(machine, _EXACT) if rung > _EXACT else None)
    x, y = (2 * mesh.vessel.wall / [mesh.grid.nx, mesh.grid.ny] - 1).T.copy()
    interpolated = [sample(mesh.grid, each, x, y)[0] for each in coils]
    errors = machine.coil_flux(*box.position(x, y)) / MU0 - interpolated
    modes = radial_modes(mesh.R, mesh.Z[1] - mesh.Z[0])
    return Level(mesh, modes, coils, np.ascontiguousarray(errors))


def _coil_table(machine: Machine, mesh: Mesh, coarser: Level | None) -> Floats:
    """Each circuit's flux at the nodes. Given a coarser level, it is summed only near its coils."""
    from scipy.spatial import KDTree  # slow to import

    # ψ is even in R, which gives it a meaning where a margin reaches past the machine's axis.
    R, Z = (each.ravel() for each in np.meshgrid(np.maximum(abs(mesh.R), 1e-9), mesh.Z))
    if coarser is None:
        return (machine.coil_flux(R, Z) / MU0).astype(np.float32)
    x, y = machine.box.coordinates(R, Z)
    table = np.array([sample(coarser.mesh.grid, u, x, y)[0] for u in coarser.coils], np.float32)
    nodes = np.flatnonzero(widened(mesh, mesh.vessel.near, MARGIN))
    places, smooth = np.c_[R[nodes], Z[nodes]], _SMOOTH * (coarser.mesh.R[1] - coarser.mesh.R[0])
    for row, circuit in zip(table, machine.circuits.values(), strict=True):
        reach = smooth + abs(circuit.corners.T - (circuit.R + 1j * circuit.Z)).max()
        gaps = KDTree(np.c_[circuit.R, circuit.Z]).query(places, distance_upper_bound=reach)[0]
        beside = nodes[np.isfinite(gaps)]
        row[beside] = circuit.response(R[beside], Z[beside])[0] / MU0
    return table


def widened(mesh: Mesh, flags: Flags, cells: int) -> Flags:
    """The nodes within so many cells of a flagged one."""
    from scipy.ndimage import maximum_filter  # slow to import

    return maximum_filter(flags.reshape(len(mesh.Z), -1), 2 * cells + 1).ravel()


def positions(mesh: Mesh, i: Doubles, j: Doubles) -> tuple[Doubles, Doubles]:
    """R and Z [m] of places that are given in cells."""
    R, Z = mesh.R, mesh.Z
    return R[MARGIN] + i * (R[1] - R[0]), Z[MARGIN] + j * (Z[1] - Z[0])


def cells(mesh: Mesh, R: Doubles, Z: Doubles) -> tuple[Doubles, Doubles]:
    """i and j of places that are given in metres."""
    lines = mesh.R, mesh.Z
    i, j = (
        (at - line[MARGIN]) / (line[1] - line[0]) for at, line in zip((R, Z), lines, strict=True)
    )
    return i, j
