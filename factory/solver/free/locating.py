"""The plasma in a map of the whole flux, and what users read off it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats, Records
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.current import (
    fill_currents,
    fill_means,
    make_flood,
    twice_integrated,
)
from psiforge._src.factory.solver.free.edge import MOST_X_POINTS, PLASMA, find_plasma
from psiforge._src.factory.solver.free.level import Mesh, mesh_of, positions
from psiforge._src.factory.solver.free.starts import ellipses, start_boxes
from psiforge._src.factory.solver.free.transfer import pad

_SAME_SEPARATRIX = 0.01  # in ψ̂: a second X-point so near to the edge makes a double null
_EVEN = np.ones((2, 2))  # the table of an even current


class Landmarks(NamedTuple):
    """The axes, edges and X-points of some plasmas. Where there is none, its numbers are NaN."""

    psi_axis: Doubles  # [Wb/rad]
    R_axis: Doubles  # [m]
    Z_axis: Doubles
    psi_boundary: Doubles
    limited: Flags
    x_points: Doubles  # (case, X-point, 2) [m] inside the limiter, by their flux; padded with NaN
    topology: np.ndarray  # "limited", "single null", "double null" or ""

    @classmethod
    def blank(cls, count: int) -> "Landmarks":
        x_points, topology = np.full((count, MOST_X_POINTS, 2), np.nan), np.zeros(count, "U11")
        top, R, Z, edge = np.full((4, count), np.nan)
        return cls(top, R, Z, edge, np.zeros(count, np.bool_), x_points, topology)

    @classmethod
    def of(cls, machine: Machine, mesh: Mesh, plasmas: Records, Ip: Doubles) -> "Landmarks":
        """From the records of plasmas that were found on a mesh."""
        top, edge, limited = plasmas["u_axis"], plasmas["u_edge"], plasmas["limited"]
        levels, i, j = np.moveaxis(plasmas["x_points"], -1, 0)
        R, Z = positions(mesh, i, j)
        kept = (np.arange(MOST_X_POINTS) < plasmas["x_count"][:, None]) & machine.contains(R, Z)
        x_points = np.where(kept[..., None], np.stack([R, Z], axis=-1), np.nan)
        x_points = np.take_along_axis(x_points, np.argsort(~kept, stable=True)[..., None], 1)
        nulls = (kept & (levels > (edge - _SAME_SEPARATRIX * (top - edge))[:, None])).sum(1)
        topology = np.where(limited, "limited", np.where(nulls > 1, "double null", "single null"))
        axis = positions(mesh, plasmas["i_axis"], plasmas["j_axis"])
        return cls(MU0 * Ip * top, *axis, MU0 * Ip * edge, limited, x_points, topology)

    def fill(self, rows: np.ndarray, some: "Landmarks") -> None:
        for column, values in zip(self, some, strict=True):
            column[rows] = values


class Located(NamedTuple):
    """Landmarks with at most two X-points, and which maps, and which points, hold plasma."""

    ok: Flags
    psi_axis: Doubles
    R_axis: Doubles
    Z_axis: Doubles
    psi_boundary: Doubles
    limited: Flags
    x_points: Doubles
    topology: np.ndarray
    inside: Flags  # (case, nR, nZ)


def locate(machine: Machine, psi: Floats, Ip: Doubles) -> Located:
    """Find the plasma in each map of the whole flux [Wb/rad] over the machine's box."""
    Ip, marks = np.asarray(Ip, np.float64), Landmarks.blank(len(psi))
    mesh, plasmas, inside = search(machine, psi, Ip)
    ok = ~np.isnan(plasmas["u_edge"])
    marks.fill(ok, Landmarks.of(machine, mesh, plasmas[ok], Ip[ok]))
    return Located(ok, *marks._replace(x_points=marks.x_points[:, :2]), inside)


def search(machine: Machine, psi: Floats, Ip: Doubles) -> tuple[Mesh, Records, Flags]:
    """The maps' mesh, their plasmas with a NaN edge where there is none, and the points inside."""
    mesh, seeds = _mesh_and_seeds(machine, *psi.shape[1:])
    plasmas, inside = np.zeros(len(psi), PLASMA), np.zeros(psi.shape, np.bool_)
    _search(mesh, seeds, np.require(psi, np.float32, ["C", "W"]), 1 / (MU0 * Ip), plasmas, inside)
    return mesh, plasmas, inside


@lru_cache(16)
def _mesh_and_seeds(machine: Machine, nR: int, nZ: int) -> tuple[Mesh, Doubles]:
    mesh = mesh_of(machine, nR - 1, nZ - 1)
    return mesh, ellipses(mesh, start_boxes(machine))


@entry_point
def _search(
    mesh: Mesh, seeds: Doubles, psi: Floats, scales: Doubles, plasmas: Records, inside: Flags
) -> None:
    grid, vessel, even = mesh.grid, mesh.vessel, twice_integrated(_EVEN.copy())
    u, marks = np.empty(grid.end, np.float32), np.zeros(2 * grid.end, np.uint8)
    flood, errors = make_flood(grid.end), np.zeros(len(vessel.wall))
    for case in range(len(psi)):
        plasma, found = plasmas[case], False
        pad(grid, psi[case], scales[case], u)
        for seed in range(len(seeds)):
            plasma["i_axis"], plasma["j_axis"] = seeds[seed, 0], seeds[seed, 1]
            found = find_plasma(grid, vessel, u, errors, marks, plasma)
            if found:
                break
        if not found:
            plasma["u_edge"] = np.nan
            continue
        fill_means(grid, vessel.near, u, even, plasma, flood)
        for i in range(grid.nx + 1):
            for j in range(grid.ny + 1):
                k = grid.origin + j * grid.pitch + i
                # An X-point's own cell is a quarter plasma.
                inside[case, i, j] = u[k] > plasma["u_edge"] and flood.means[0, k] > 0.25


@entry_point
def padded(mesh: Mesh, values: Floats, scale: float) -> Floats:
    """scale * values[i, j] at the mesh's nodes."""
    u = np.empty(mesh.grid.end, np.float32)
    pad(mesh.grid, values, scale, u)
    return u


@entry_point
def currents_in(mesh: Mesh, u: Floats, table: Doubles, plasmas: Records) -> Floats:
    """Each node's share of Ip, for those profiles and the first of the plasmas."""
    flood, currents = make_flood(len(u)), np.empty_like(u)
    extent = fill_means(mesh.grid, mesh.vessel.near, u, twice_integrated(table), plasmas[0], flood)
    fill_currents(mesh.grid, mesh.r, flood.means, extent, currents)
    return currents
