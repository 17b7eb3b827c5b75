"""The free-boundary iteration on one grid: find the plasma, its current, and then its flux."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import allocating_kernel, entry_point, kernel, summing_kernel
from psiforge._src.factory.solver.anderson import History, accelerate, dot, make_history
from psiforge._src.factory.solver.free.current import Flood, fill_currents, fill_means, make_flood
from psiforge._src.factory.solver.free.edge import find_plasma
from psiforge._src.factory.solver.free.level import Level
from psiforge._src.factory.solver.free.poisson import Extent, flux_of

_MOST_STEPS = 40
WARM_UP_STEPS = 2  # before Anderson's history knows the slow modes
FEWEST_NODES = 7  # across a current; a narrower one has collapsed onto the wall


class Workspace(NamedTuple):
    """The arrays of one iteration. Fluxes are u = ψ / (μ0 Ip) at the nodes."""

    own: Floats  # the plasma's flux, which is what is iterated
    vacuum: Floats  # the coils' flux
    whole: Floats
    update: Floats
    currents: Floats  # each node's share of Ip
    wall_errors: Doubles
    marks: np.ndarray
    sums: Floats
    flood: Flood
    history: History


@allocating_kernel
def make_workspace(level: Level) -> Workspace:
    nodes, fields = level.mesh.grid.end, np.empty((5, level.mesh.grid.end), np.float32)
    return Workspace(
        fields[0],
        fields[1],
        fields[2],
        fields[3],
        fields[4],
        np.empty(len(level.mesh.vessel.wall)),
        np.zeros(2 * nodes, np.uint8),
        np.empty((2, len(level.mesh.Z) + 2, len(level.modes.decay)), np.float32),
        make_flood(nodes),
        make_history(nodes),
    )


@kernel
def set_coils(level: Level, weights: Doubles, work: Workspace) -> None:
    """Sum the coils' flux, for their currents over Ip."""
    vacuum, errors = work.vacuum, work.wall_errors
    for k in range(len(vacuum)):
        vacuum[k] = 0
    for k in range(len(errors)):
        errors[k] = 0
    for circuit in range(len(weights)):
        table, weight = level.coils[circuit], np.float32(weights[circuit])
        for k in range(len(vacuum)):
            vacuum[k] += weight * table[k]
        for k in range(len(errors)):
            errors[k] += weight * level.wall_errors[circuit, k]


@kernel
def flux_of_currents(level: Level, work: Workspace, extent: Extent, out: Floats) -> None:
    """Write the flux of the workspace's currents, which lie within that extent."""
    shape = len(level.mesh.Z), len(level.mesh.R)
    flux_of(level.modes, work.currents.reshape(shape), extent, work.sums, out.reshape(shape))


@kernel
def find_in_whole(level: Level, work: Workspace, plasma: np.void) -> bool:
    """Add up the flux, and find the plasma in it. Returns whether there is one."""
    own, vacuum, whole = work.own, work.vacuum, work.whole
    for k in range(len(whole)):
        whole[k] = own[k] + vacuum[k]
    return find_plasma(
        level.mesh.grid, level.mesh.vessel, whole, work.wall_errors, work.marks, plasma
    )


@kernel
def picard_update(level: Level, cubics: Doubles, work: Workspace, plasma: np.void) -> float:
    """Write the flux of the present current, less the present flux, as the update.

    Returns the profiles' sum over the nodes, or NaN if the flux holds no plasma.
    """
    mesh, update, own = level.mesh, work.update, work.own
    if not find_in_whole(level, work, plasma):
        return math.nan
    extent = fill_means(mesh.grid, mesh.vessel.near, work.whole, cubics, plasma, work.flood)
    if (
        min(extent.row_stop - extent.first_row, extent.column_stop - extent.first_column)
        < FEWEST_NODES
    ):
        return math.nan
    total = fill_currents(mesh.grid, mesh.r, work.flood.means, extent, work.currents)
    flux_of_currents(level, work, extent, update)
    for k in range(len(update)):
        update[k] -= own[k]
    return total


@kernel
def size_of(change: Floats, plasma: np.void) -> float:
    """About the largest value of a smooth change, over the flux between the axis and the edge."""
    return 3 * math.sqrt(dot(change, change) / len(change)) / (plasma["u_axis"] - plasma["u_edge"])


@summing_kernel
def _reverse_vertical_drift(work: Workspace, pitch: int) -> None:
    """Turn round, and double, the part of the update that moves the plasma up or down.

    An elongated plasma is vertically unstable, and so is the plain iteration.
    """
    along = square = np.float32(0)
    below, above, update = work.own, work.own[2 * pitch :], work.update[pitch:]
    for k in range(len(above)):
        slope = above[k] - below[k]
        along, square = along + slope * update[k], square + slope * slope
    drift = np.float32(3) * along / square
    for k in range(len(above)):
        update[k] -= drift * (above[k] - below[k])


@kernel
def iterate(
    level: Level, cubics: Doubles, work: Workspace, plasma: np.void, goal: float
) -> tuple[float, float]:
    """Improve the plasma's flux in place, until the iteration's error is below the goal.

    Returns the profiles' sum over the nodes and that error, or NaN for both.
    """
    own, update = work.own, work.update
    recalled, smallest = 0, math.inf
    for _ in range(_MOST_STEPS):
        total = picard_update(level, cubics, work, plasma)
        residual = size_of(update, plasma)
        if not math.isfinite(total + residual):
            break
        if residual > 2 * smallest:  # The history has misled.
            recalled, smallest = 0, math.inf
        smallest = min(smallest, residual)
        _reverse_vertical_drift(work, level.mesh.grid.pitch)
        accelerate(work.history, recalled, update)
        recalled += 1
        for k in range(len(own)):
            own[k] += update[k]
        error = max(size_of(update, plasma), residual)
        # Until the history knows the slow modes, a small step may hide a large error.
        if error < (goal if recalled > WARM_UP_STEPS else goal / 10):
            return (total, error) if find_in_whole(level, work, plasma) else (math.nan, math.nan)
    return math.nan, math.nan


@kernel
def place_ring(
    level: Level, i: float, j: float, width: float, height: float, work: Workspace, plasma: np.void
) -> None:
    """Start from a parabolic current in the ellipse with that centre and those half-sizes."""
    grid, currents, total = level.mesh.grid, work.currents, 0.0
    first_row, first_column = divmod(grid.origin, grid.pitch)
    for row in range(len(level.mesh.Z)):
        y = (row - first_row - j) / height
        for column in range(grid.pitch):
            x = (column - first_column - i) / width
            currents[row * grid.pitch + column] = share = max(1 - x * x - y * y, 0.0)
            total += share
    for k in range(len(currents)):
        currents[k] *= np.float32(1 / total)
    flux_of_currents(level, work, Extent(0, len(level.mesh.Z), 0, grid.pitch), work.own)
    plasma["i_axis"], plasma["j_axis"] = i, j


@entry_point
def flux_of_shares(level: Level, shares: Floats) -> Floats:
    """The flux of a plasma whose nodes carry those shares of Ip."""
    work = make_workspace(level)
    for k in range(len(shares)):
        work.currents[k] = shares[k]
    flux_of_currents(level, work, Extent(0, len(level.mesh.Z), 0, len(level.mesh.R)), work.own)
    return work.own
