"""The current at a grid's nodes that a flux and two profiles imply.

Samples of the profiles would miss a pedestal or an edge that lies between nodes. So each node takes
the profiles' mean over the flux that its cells span, with the weights of a hat. A second difference
then takes that blur out again, which leaves an error of the fourth order where they are smooth.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.compiled import allocating_kernel, inlined_kernel, kernel, summing_kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.interpolation import derivatives
from psiforge._src.factory.solver.free.edge import MOST_X_POINTS, node_at
from psiforge._src.factory.solver.free.poisson import Extent

_BESIDE_EDGE = 0.1  # in ψ̂; an X-point further out needs no fence


class Flood(NamedTuple):
    """What a flood from the axis fills in, and the room that it needs."""

    means: Floats  # (profile, node)
    queue: np.ndarray  # After a flood it begins with the nodes that carry current.
    spans: Doubles  # (those nodes, 3): the depth and the span of each, and its weight
    waiting: Flags  # nodes that the flood may still reach
    fences: Doubles  # (X-point, 3): a + b i + c j is the share of a node on the plasma's side


@allocating_kernel
def make_flood(nodes: int) -> Flood:
    return Flood(
        np.empty((2, nodes), np.float32),
        np.empty(nodes, np.int32),
        np.empty((nodes, 3)),
        np.empty(nodes, np.bool_),
        np.empty((MOST_X_POINTS, 3)),
    )


@allocating_kernel
def twice_integrated(table: Doubles) -> Doubles:
    """(interval, power, profile): the profiles' second integrals from the edge, as cubics.

    `table` holds the profiles at even ψ̂, and they are straight between. The unit is one interval.
    """
    intervals = table.shape[1] - 1
    cubics = np.empty((intervals, 4, len(table)))
    for profile in range(len(table)):
        value = slope = 0.0
        for n in range(intervals):
            start, end = table[profile, intervals - n], table[profile, intervals - n - 1]
            cubics[n, 0, profile], cubics[n, 1, profile] = value, slope
            cubics[n, 2, profile], cubics[n, 3, profile] = start / 2, (end - start) / 6
            value, slope = value + slope + (2 * start + end) / 6, slope + (start + end) / 2
    return cubics


@inlined_kernel
def _place(cubics: Doubles, depth: float) -> tuple[Any, float]:
    """The interval at that depth from the edge, and the place in it. Outside, both are 0."""
    depth = depth if depth > 0 else 0.0
    n = np.uint64(min(depth, len(cubics) - 1.0))
    return n, depth - n


@inlined_kernel
def _integral(cubics: Doubles, place: tuple[Any, float], k: Any) -> float:
    n, t = place
    return cubics[n, 0, k] + t * (cubics[n, 1, k] + t * (cubics[n, 2, k] + t * cubics[n, 3, k]))


@kernel
def _set_fences(grid: Grid, u: Floats, plasma: np.void, fences: Doubles) -> int:
    """Part the plasma from the private flux by a line through each X-point. Returns their count."""
    lowest = plasma["u_edge"] - _BESIDE_EDGE * (plasma["u_axis"] - plasma["u_edge"])
    for n in range(plasma["x_count"]):
        level, i, j = plasma["x_points"][n, 0], plasma["x_points"][n, 1], plasma["x_points"][n, 2]
        if level < lowest:
            return n
        _, _, _, u_ii, u_ij, u_jj = derivatives(grid, u, i, j)
        angle = math.atan2(2 * u_ij, u_ii - u_jj) / 2  # in which u curves upwards the most
        b, c = math.cos(angle), math.sin(angle)
        side = math.copysign(1.0, b * (plasma["i_axis"] - i) + c * (plasma["j_axis"] - j))
        fences[n, 0] = 0.5 - side * (b * i + c * j)
        fences[n, 1], fences[n, 2] = side * b, side * c
    return int(plasma["x_count"])


@kernel
def fill_means(
    grid: Grid, near: Flags, u: Floats, cubics: Doubles, plasma: np.void, flood: Flood
) -> Extent:
    """Write each node's mean of both profiles."""
    extent, count = flood_plasma(grid, near, u, len(cubics), plasma, flood)
    write_means(cubics, flood, count, 2, flood.means)
    return extent


@inlined_kernel
def write_means(cubics: Doubles, flood: Flood, count: int, profiles: int, means: Floats) -> None:
    """Write so many profiles' means at the first `count` nodes of a flood, and 0 at the others."""
    for profile in range(profiles):
        mean = means[profile]
        for node in range(len(mean)):
            mean[node] = 0
    for n in range(count):
        k: Any = np.uint32(flood.queue[n])
        depth, span, weight = flood.spans[n, 0], flood.spans[n, 1], flood.spans[n, 2]
        outer, inner = _place(cubics, depth - span), _place(cubics, depth + span)
        middle = _place(cubics, depth)
        for profile in range(profiles):
            ends = _integral(cubics, outer, profile) + _integral(cubics, inner, profile)
            means[profile, k] = (ends - 2 * _integral(cubics, middle, profile)) * weight


@kernel
def flood_plasma(
    grid: Grid, near: Flags, u: Floats, intervals: int, plasma: np.void, flood: Flood
) -> tuple[Extent, int]:
    """Find the nodes that carry current, from the axis. Returns their extent and their count.

    Depths and spans are in intervals of a table, which has so many from the edge to the axis.
    """
    (_, queue, spans, waiting, fences), pitch = flood, np.uint32(grid.pitch)
    for node in range(len(u)):
        waiting[node] = near[node]
    fence_count = _set_fences(grid, u, plasma, fences)
    edge, stretch = plasma["u_edge"], intervals / (plasma["u_axis"] - plasma["u_edge"])
    axis = node_at(grid, plasma["i_axis"], plasma["j_axis"])
    # Where the flux is level, its curvature is what a cell spans.
    least_span = stretch * (
        4 * u[axis] - u[axis - 1] - u[axis + 1] - u[axis - pitch] - u[axis + pitch]
    )
    least_span = (least_span / 8) ** 2 + 1e-4
    first_row, first_column = divmod(grid.origin, grid.pitch)
    queue[0], waiting[axis], done, queued, one = axis, False, 0, 1, np.uint32(1)
    low = left = len(u)
    high = right = count = 0
    while done < queued:
        k: Any = np.uint32(queue[np.uint32(done)])  # Unsigned indices need no test of their sign.
        done += 1
        here, west, east, south, north = u[k], u[k - one], u[k + one], u[k - pitch], u[k + pitch]
        depth = (here - edge + (west + east + south + north - 4.0 * here) / 12) * stretch
        square = ((east - west) ** 2 + (north - south) ** 2) * (stretch / 2) ** 2 + least_span
        span = math.sqrt(square)
        row, share = int(np.int64(k // pitch)), 1.0
        column = int(np.int64(k)) - row * grid.pitch
        for n in range(fence_count):
            side = fences[n, 1] * (column - first_column) + fences[n, 2] * (row - first_row)
            share = min(share, fences[n, 0] + side)
        if not (share > 0 and depth + span > 0):
            continue
        queue[count], spans[count, 0], spans[count, 1] = k, depth, span
        spans[count, 2], count = share / square, count + 1
        low, high, left, right = (
            min(low, row),
            max(high, row),
            min(left, column),
            max(right, column),
        )
        for other in (k - one, k + one, k - pitch, k + pitch):
            # Outside the edge the flood only runs downhill, or it could climb towards a coil.
            if waiting[other] and (depth > 0 or u[other] < here):
                queue[np.uint32(queued)], waiting[other], queued = other, False, queued + 1
    return Extent(min(low, high) - 1, high + 2, min(left, right) - 1, right + 2), count


@kernel
def add_sharpened(
    mean: Floats, r: Floats, first: int, pitch: int, inverse: bool, out: Floats
) -> None:
    """Add a profile's unblurred means from the node `first` onwards, times r or else over it."""
    here, west, east, radii = mean[first:], mean[first - 1 :], mean[first + 1 :], r[first:]
    south, north = mean[first - pitch :], mean[first + pitch :]
    for k in range(len(out)):
        around = west[k] + east[k] + south[k] + north[k]
        sharp = np.float32(4 / 3) * here[k] - np.float32(1 / 12) * around
        out[k] += sharp / radii[k] if inverse else sharp * radii[k]


@summing_kernel
def fill_currents(grid: Grid, r: Floats, means: Floats, extent: Extent, out: Floats) -> float:
    """Write each node's share of Ip, and return the sum of r P + F / r that this took.

    r is each node's R over that of the grid's centre.
    """
    pitch, total = grid.pitch, np.float32(0)
    start, stop = extent.first_row * pitch, extent.row_stop * pitch
    for k in range(len(out)):
        out[k] = 0
    rows = out[start:stop]
    for profile in range(2):
        add_sharpened(means[profile], r, start, pitch, profile == 1, rows)
    for k in range(len(rows)):
        total += rows[k]
    for k in range(len(rows)):
        rows[k] /= total
    return np.float64(total)
