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
    queue: np.ndarray
    waiting: Flags  # nodes that the flood may still reach
    fences: Doubles  # (X-point, 3): a + b i + c j is the share of a node on the plasma's side


@allocating_kernel
def make_flood(nodes: int) -> Flood:
    return Flood(
        np.empty((2, nodes), np.float32),
        np.empty(nodes, np.int32),
        np.empty(nodes, np.bool_),
        np.empty((MOST_X_POINTS, 3)),
    )


@allocating_kernel
def twice_integrated(table: Doubles) -> Doubles:
    """(interval, power, profile): both profiles' second integrals from the edge, as cubics.

    `table` holds the profiles at even ψ̂, and they are straight between. The unit is one interval.
    """
    intervals = table.shape[1] - 1
    cubics = np.empty((intervals, 4, 2))
    for profile in range(2):
        value = slope = 0.0
        for n in range(intervals):
            start, end = table[profile, intervals - n], table[profile, intervals - n - 1]
            cubics[n, 0, profile], cubics[n, 1, profile] = value, slope
            cubics[n, 2, profile], cubics[n, 3, profile] = start / 2, (end - start) / 6
            value, slope = value + slope + (2 * start + end) / 6, slope + (start + end) / 2
    return cubics


@inlined_kernel
def _integrals(cubics: Doubles, depth: float) -> tuple[float, float]:
    """Both second integrals at so many intervals from the edge. Outside it they are 0."""
    depth = depth if depth > 0 else 0.0
    n = np.uint64(min(depth, len(cubics) - 1.0))
    t = depth - n
    return (
        cubics[n, 0, 0] + t * (cubics[n, 1, 0] + t * (cubics[n, 2, 0] + t * cubics[n, 3, 0])),
        cubics[n, 0, 1] + t * (cubics[n, 1, 1] + t * (cubics[n, 2, 1] + t * cubics[n, 3, 1])),
    )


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
    """Flood the plasma from its axis, and write each node's mean of both profiles."""
    (means, queue, waiting, fences), pitch = flood, np.uint32(grid.pitch)
    for node in range(len(u)):
        waiting[node], means[0, node], means[1, node] = near[node], 0, 0
    fence_count = _set_fences(grid, u, plasma, fences)
    edge, stretch = plasma["u_edge"], len(cubics) / (plasma["u_axis"] - plasma["u_edge"])
    axis = node_at(grid, plasma["i_axis"], plasma["j_axis"])
    # Where the flux is level, its curvature is what a cell spans.
    least_span = stretch * (
        4 * u[axis] - u[axis - 1] - u[axis + 1] - u[axis - pitch] - u[axis + pitch]
    )
    least_span = (least_span / 8) ** 2 + 1e-4
    first_row, first_column = divmod(grid.origin, grid.pitch)
    queue[0], waiting[axis], done, queued, one = axis, False, 0, 1, np.uint32(1)
    low = left = len(u)
    high = right = 0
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
        outer, inner = _integrals(cubics, depth - span), _integrals(cubics, depth + span)
        middle, weight = _integrals(cubics, depth), share / square
        means[0, k] = (outer[0] + inner[0] - 2 * middle[0]) * weight
        means[1, k] = (outer[1] + inner[1] - 2 * middle[1]) * weight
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
    return Extent(min(low, high) - 1, high + 2, min(left, right) - 1, right + 2)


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
        mean, radii = means[profile], r[start:]
        here, west, east = mean[start:], mean[start - 1 :], mean[start + 1 :]
        south, north = mean[start - pitch :], mean[start + pitch :]
        for k in range(len(rows)):
            around = west[k] + east[k] + south[k] + north[k]
            sharp = np.float32(4 / 3) * here[k] - np.float32(1 / 12) * around
            rows[k] += sharp / radii[k] if profile else sharp * radii[k]
    for k in range(len(rows)):
        total += rows[k]
    for k in range(len(rows)):
        rows[k] /= total
    return np.float64(total)
