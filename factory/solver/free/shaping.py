"""The iteration that fits the coils' currents to a shape, at each step, on one grid."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, entry_point, kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.interpolation import derivatives
from psiforge._src.factory.mesh.sums import weighted_sum
from psiforge._src.factory.solver.anderson import accelerate
from psiforge._src.factory.solver.free.current import twice_integrated
from psiforge._src.factory.solver.free.iteration import (
    Workspace,
    make_workspace,
    picard_update,
    place_ring,
    set_coils,
    size_of,
)
from psiforge._src.factory.solver.free.least_squares import minimise_within
from psiforge._src.factory.solver.free.level import Level

_MOST_STEPS = 40
_REWEIGHTED = 3  # steps; after them the rows' weights stay, so that each step is the same map
_ON_BOUNDARY = 0.03  # minor radii; an X-point so near to the target's points is one of them
_FLATTEST = 0.3  # of the usual slope of u: a point beside an X-point counts as if it had this


class Targets(NamedTuple):
    """What is asked of each case's coils. Places are in cells, and currents are over Ip."""

    points: Doubles  # (case, point, 2), round the boundary
    x_points: Doubles  # (case, X-point, 2), padded with NaN
    low: Doubles  # (case, circuit)
    high: Doubles
    preferred: Doubles
    penalties: Doubles  # the distance, in minor radii, that one unit off `preferred` counts as


class _Rows(NamedTuple):
    """The conditions on u. Each sets its value, less the edge's, or one of its slopes, to zero."""

    places: Doubles  # (row, 2)
    parts: np.ndarray  # 0, 1 or 2 for u, u_i or u_j
    importance: Doubles
    responses: Doubles  # (unknown, row), where the last unknown is the edge's level


@kernel
def distance_from(path: Doubles, i: float, j: float) -> float:
    """A point's distance from a closed path of (points, 2)."""
    least = math.inf
    for n in range(len(path)):
        di, dj = path[n - 1, 0] - path[n, 0], path[n - 1, 1] - path[n, 1]
        a, b = i - path[n, 0], j - path[n, 1]
        share = min(max((a * di + b * dj) / (di * di + dj * dj + 1e-30), 0.0), 1.0)
        least = min(least, (a - share * di) ** 2 + (b - share * dj) ** 2)
    return math.sqrt(least)


@entry_point
def distances_from(path: Doubles, points: Doubles) -> Doubles:
    """Each point's distance from a closed path. Both are rows of two coordinates."""
    distances = np.empty(len(points))
    for n in range(len(points)):
        distances[n] = distance_from(path, points[n, 0], points[n, 1])
    return distances


@allocating_kernel
def _rows_for(level: Level, points: Doubles, x_points: Doubles, radius: float) -> _Rows:
    """The points that set the edge's level, and the X-points, each count as all others together."""
    most = len(points) + 3 * len(x_points)
    places, parts, importance = np.empty((most, 2)), np.zeros(most, np.int64), np.empty(most)
    count, nearest, contact = len(points), math.inf, 0
    for n in range(count):
        places[n, 0], places[n, 1], importance[n] = points[n, 0], points[n, 1], 1 / count
    for n in range(len(x_points)):
        i, j = x_points[n, 0], x_points[n, 1]
        if not math.isnan(i):
            is_corner = distance_from(points, i, j) < _ON_BOUNDARY * radius
            contact = -1 if is_corner else contact
            for part in range(0 if is_corner else 1, 3):
                places[count, 0], places[count, 1], parts[count], importance[count] = i, j, part, 1
                count += 1
    if contact == 0:
        for n in range(len(points)):
            gap = distance_from(level.mesh.vessel.wall, points[n, 0], points[n, 1])
            if gap < nearest:
                nearest, contact = gap, n
        importance[contact] = 1
    responses = np.empty((len(level.coils) + 1, count))
    for row in range(count):
        responses[-1, row] = -1.0 if parts[row] == 0 else 0.0
        for circuit in range(len(level.coils)):
            found = derivatives(
                level.mesh.grid, level.coils[circuit], places[row, 0], places[row, 1]
            )
            responses[circuit, row] = found[parts[row]]
    return _Rows(places[:count], parts[:count], importance[:count], responses)


@kernel
def _weigh(
    level: Level, work: Workspace, rows: _Rows, radius: float, usual: float, weighted: Doubles
) -> None:
    """Write each response times its row's weight, which makes its miss a squared distance."""
    for row in range(len(rows.parts)):
        i, j = rows.places[row, 0], rows.places[row, 1]
        _, u_i, u_j, _, _, _ = derivatives(level.mesh.grid, work.whole, i, j)
        square = u_i * u_i + u_j * u_j + (_FLATTEST * usual) ** 2
        weight = rows.importance[row] / (usual**2 if rows.parts[row] else square * radius**2)
        for unknown in range(len(weighted)):
            weighted[unknown, row] = weight * rows.responses[unknown, row]


@allocating_kernel
def _fit(
    level: Level,
    cubics: Doubles,
    targets: Targets,
    case: int,
    goal: float,
    work: Workspace,
    plasma: np.void,
    weights: Doubles,
) -> float:
    """Fit one case's currents. Returns the boundary's mean miss in cells, or NaN."""
    points, circuits, grid = targets.points[case], len(weights), level.mesh.grid
    left = bottom = math.inf
    right = top = -math.inf
    for n in range(len(points)):
        left, right = min(left, points[n, 0]), max(right, points[n, 0])
        bottom, top = min(bottom, points[n, 1]), max(top, points[n, 1])
    radius, height = (right - left) / 2, (top - bottom) / 2
    place_ring(level, left + radius, bottom + height, 0.9 * radius, 0.8 * height, work, plasma)
    # Ampère's law gives the usual slope of u round the boundary, per cell.
    usual = level.mesh.R[int(left + radius) + MARGIN] / (math.pi * (radius + height))
    rows = _rows_for(level, points, targets.x_points[case], radius)
    weighted, own = np.empty_like(rows.responses), np.empty(len(rows.parts))
    normal = np.empty((circuits + 1, circuits + 2))
    low, high, x = (
        np.full(circuits + 1, -np.inf),
        np.full(circuits + 1, np.inf),
        np.zeros(circuits + 1),
    )
    for n in range(circuits):
        low[n], high[n] = targets.low[case, n], targets.high[case, n]
        x[n] = min(max(targets.preferred[case, n], low[n]), high[n])
    for k in range(len(work.own)):
        work.whole[k] = work.own[k]
    for steps in range(_MOST_STEPS):
        if steps < _REWEIGHTED:
            _weigh(level, work, rows, radius, usual, weighted)
            for n in range(circuits + 1):
                for m in range(circuits + 1):
                    normal[n, m] = weighted_sum(weighted[n], rows.responses[m])
            for n in range(circuits):
                normal[n, n] += targets.penalties[case, n] ** 2
        for row in range(len(own)):
            found = derivatives(grid, work.own, rows.places[row, 0], rows.places[row, 1])
            own[row] = found[rows.parts[row]]
        for n in range(circuits + 1):
            normal[n, -1] = -weighted_sum(weighted[n], own)
        for n in range(circuits):
            normal[n, -1] += targets.penalties[case, n] ** 2 * targets.preferred[case, n]
        minimise_within(normal, low, high, x)
        for n in range(circuits):
            weights[n] = x[n]
        set_coils(level, weights, work)
        if not math.isfinite(picard_update(level, cubics, work, plasma)):
            break
        if size_of(work.update, plasma) < goal:
            return _mean_miss(level, work, plasma, points, usual)
        accelerate(work.history, max(steps + 1 - _REWEIGHTED, 0), work.update)
        for k in range(len(work.own)):
            work.own[k] += work.update[k]
    return math.nan


@kernel
def _mean_miss(
    level: Level, work: Workspace, plasma: np.void, points: Doubles, usual: float
) -> float:
    total = 0.0
    for n in range(len(points)):
        u, u_i, u_j, _, _, _ = derivatives(level.mesh.grid, work.whole, points[n, 0], points[n, 1])
        total += abs(u - plasma["u_edge"]) / max(math.hypot(u_i, u_j), _FLATTEST * usual)
    return total / len(points)


@entry_point
def fit_on_level(
    level: Level,
    tables: Doubles,
    targets: Targets,
    goal: float,
    plasmas: np.ndarray,
    weights: Doubles,
    own: np.ndarray,
) -> Doubles:
    """Write each case's plasma, currents over Ip and own flux. Returns the mean misses in cells."""
    work, misses = make_workspace(level), np.empty(len(tables))
    for case in range(len(tables)):
        cubics = twice_integrated(tables[case])
        misses[case] = _fit(level, cubics, targets, case, goal, work, plasmas[case], weights[case])
        for k in range(len(work.own)):
            own[case, k] = work.own[k]
    return misses
