"""Finding the plasma in the whole flux: its axis, its X-points and the level of its edge.

The flux u peaks on the axis. The edge lies at the highest X-point or point of the limiter from
which u rises all the way to the axis. That rule leaves out the private flux behind an X-point, the
hills round coils, and an X-point behind the limiter. Places are in cells of the grid.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.compiled import kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.interpolation import derivatives
from psiforge._src.factory.mesh.peak import peak_near, stationary_near

MOST_X_POINTS = 4
PLASMA = np.dtype(
    [
        ("u_axis", np.float64),
        ("i_axis", np.float64),
        ("j_axis", np.float64),
        ("u_edge", np.float64),
        ("limited", np.bool_),
        ("x_count", np.int64),
        ("x_points", np.float64, (MOST_X_POINTS, 3)),  # u, i and j, with the highest first
    ],
    align=True,
)

_SIGHT = (0.03, 0.08, 0.16, 0.3, 0.5, 0.75)  # shares of the way to the axis


class Vessel(NamedTuple):
    """The limiter on a grid."""

    within: Flags  # of each node
    near: Flags  # nodes inside the limiter or up to two cells outside it
    wall: Doubles  # (points, 2): close points on the limiter, with the first repeated last


@kernel
def node_at(grid: Grid, i: float, j: float) -> int:
    """The index of the nearest node."""
    return grid.origin + int(j + 0.5) * grid.pitch + int(i + 0.5)


@kernel
def find_plasma(
    grid: Grid, vessel: Vessel, u: Floats, errors: Doubles, marks: np.ndarray, plasma: np.void
) -> bool:
    """Update the record, whose axis says where to start. Returns whether there is a plasma.

    `errors` is what the interpolant lacks at the wall's points, and `marks` is a byte a node.
    """
    if not _climb_to_axis(grid, vessel, u, plasma):
        return False
    _find_x_points(grid, vessel, u, marks, plasma)
    separatrix = plasma["x_points"][0, 0] if plasma["x_count"] else -math.inf
    plasma["u_edge"] = _highest_contact(grid, vessel.wall, u, errors, plasma, separatrix)
    plasma["limited"] = plasma["u_edge"] > separatrix
    return bool(-math.inf < plasma["u_edge"] < plasma["u_axis"])


@kernel
def _climb_to_axis(grid: Grid, vessel: Vessel, u: Floats, plasma: np.void) -> bool:
    node, last = node_at(grid, plasma["i_axis"], plasma["j_axis"]), -1
    while node != last:
        if not vessel.within[node]:
            return False
        last = node
        for row in (last - grid.pitch, last, last + grid.pitch):
            for other in (row - 1, row, row + 1):
                node = other if u[other] > u[node] else node
    row, column = divmod(node - grid.origin, grid.pitch)
    plasma["u_axis"], plasma["i_axis"], plasma["j_axis"] = peak_near(grid, u, column, row)
    return True


@kernel
def _sees_axis(grid: Grid, u: Floats, i: float, j: float, level: float, plasma: np.void) -> bool:
    """Whether u stays above the level on the straight way from a point to the axis."""
    di, dj = plasma["i_axis"] - i, plasma["j_axis"] - j
    for share in _SIGHT:  # noqa: SIM110 (numba has no generator expressions)
        if derivatives(grid, u, i + share * di, j + share * dj)[0] < level:
            return False
    return True


@kernel
def _mark_level_cells(grid: Grid, u: Floats, near: Flags, marks: np.ndarray) -> None:
    """Mark with 3 each cell, by its lower left node, within which both slopes change sign."""
    pitch, count = grid.pitch, len(u) - 2 * grid.pitch
    below, left, right, above = u, u[pitch - 1 :], u[pitch + 1 :], u[2 * pitch :]
    signs = marks[pitch:]
    for k in range(count):
        signs[k] = np.uint8(right[k] > left[k]) | np.uint8(above[k] > below[k]) << 1
    beside, over, across, wanted = signs[1:], signs[pitch:], signs[pitch + 1 :], near[pitch:]
    changes = marks[len(u) + pitch :]
    for k in range(count - pitch - 1):
        differing = (signs[k] ^ beside[k]) | (signs[k] ^ over[k]) | (signs[k] ^ across[k])
        changes[k] = differing if wanted[k] else 0


@kernel
def _find_x_points(
    grid: Grid, vessel: Vessel, u: Floats, marks: np.ndarray, plasma: np.void
) -> None:
    _mark_level_cells(grid, u, vessel.near, marks)
    plasma["x_count"], changes = 0, marks[len(u) + grid.origin :]
    for k in range(grid.rows * grid.pitch):
        if changes[k] == 3:
            row, column = divmod(k, grid.pitch)
            i, j = stationary_near(grid, u, column + 0.5, row + 0.5, 2.0)
            if not math.isnan(i):
                level, _, _, u_ii, u_ij, u_jj = derivatives(grid, u, i, j)
                if u_ii * u_jj < u_ij * u_ij and _sees_axis(grid, u, i, j, level, plasma):
                    _insert(plasma, level, i, j)


@kernel
def _insert(plasma: np.void, level: float, i: float, j: float) -> None:
    """Add an X-point in its place among the highest, unless it is already there."""
    points, place = plasma["x_points"], plasma["x_count"]
    for n in range(place):
        if abs(points[n, 1] - i) + abs(points[n, 2] - j) < 0.1:
            return
    plasma["x_count"] = min(place + 1, MOST_X_POINTS)
    while place > 0 and points[place - 1, 0] < level:
        if place < MOST_X_POINTS:
            for part in range(3):
                points[place, part] = points[place - 1, part]
        place -= 1
    if place < MOST_X_POINTS:
        points[place, 0], points[place, 1], points[place, 2] = level, i, j


@kernel
def _highest_contact(
    grid: Grid, wall: Doubles, u: Floats, errors: Doubles, plasma: np.void, floor: float
) -> float:
    """The highest u on the limiter that sees the axis, if it is above `floor`, or else that."""
    ceiling = math.inf
    for _ in range(len(wall)):
        level, i, j, error = _highest_facing(grid, wall, u, errors, plasma, floor, ceiling)
        if level <= floor or _sees_axis(grid, u, i, j, level - error, plasma):
            return level
        ceiling = level
    return floor


@kernel
def _highest_facing(
    grid: Grid,
    wall: Doubles,
    u: Floats,
    errors: Doubles,
    plasma: np.void,
    floor: float,
    ceiling: float,
) -> tuple[float, float, float, float]:
    """u, i, j and the interpolant's error at the limiter's highest maximum between two levels.

    Only places count where u rises towards the axis.
    """
    best = (floor, 0.0, 0.0, 0.0)
    arriving, known = 0.0, False
    for n in range(-1, len(wall) - 1):
        start = n % (len(wall) - 1)
        i, j = wall[start, 0], wall[start, 1]
        di, dj = wall[start + 1, 0] - i, wall[start + 1, 1] - j
        k = node_at(grid, i + di / 2, j + dj / 2)
        along_i, along_j = u[k + 1] - u[k - 1], u[k + grid.pitch] - u[k - grid.pitch]
        highest = max(u[k + 1], u[k - 1], u[k + grid.pitch], u[k - grid.pitch])
        if highest + (abs(along_i) + abs(along_j)) / 2 < best[0]:
            known = False
            continue
        value, u_i, u_j, u_ii, u_ij, u_jj = derivatives(grid, u, i + di / 2, j + dj / 2)
        slope = u_i * di + u_j * dj + errors[start + 1] - errors[start]
        bend = u_ii * di * di + 2 * u_ij * di * dj + u_jj * dj * dj
        # The maximum on this piece, as a share of it from the middle.
        t = min(max(-slope / bend, -0.5), 0.5) if bend < 0 else math.copysign(0.5, slope)
        is_maximum = abs(t) < 0.5 or (t < 0 and (arriving > 0 or not known))
        arriving, known = t, True
        if is_maximum:
            i, j = i + (t + 0.5) * di, j + (t + 0.5) * dj
            value, u_i, u_j, _, _, _ = derivatives(grid, u, i, j)
            error = (0.5 - t) * errors[start] + (0.5 + t) * errors[start + 1]
            facing = u_i * (plasma["i_axis"] - i) + u_j * (plasma["j_axis"] - j) > 0
            if facing and best[0] < value + error < ceiling:
                best = (value + error, i, j, error)
    return best
