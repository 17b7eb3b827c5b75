"""The interpolant of a field that is given by its contours, along a fan of rays from its peak.

The distance to the contours is a smooth function of a row's and a ray's index, and so is the root
of ψ̂. The field at a point follows from the row at which that distance is the point's own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import entry_point, inlined_kernel, kernel
from psiforge._src.factory.mesh.fan import ray_index
from psiforge._src.factory.mesh.grid import MARGIN, Grid
from psiforge._src.factory.mesh.interpolation import (
    TAP_POLYNOMIALS,
    TAPS,
    cell_of,
    clip_to_outline,
    derivatives,
    tap_weight,
)
from psiforge._src.factory.mesh.polynomials import evaluate, invert

# At the peak and on the last contour the coordinates are singular, so nothing is taken from there.
_NEAREST = 1e-5  # the least distance from the peak
_LAST_ROW = 1.0  # rows before the last, from which on the second derivatives are held
_ARCTANGENT = 1 / np.arange(19.0, 0, -2)

Six = tuple[float, float, float, float, float, float]


class Contours(NamedTuple):
    """Rows count from half a row before the peak, and the last is the curve on which u = 0."""

    peak: float  # u there
    x: float
    y: float
    spacing: Doubles  # see factory/mesh/fan.py
    distances: Doubles  # (row, ray): from row -2, and with MARGIN more past the other three ends
    roots: Doubles  # polynomials of √ψ̂, on cells that begin half a cell before the peak


@kernel
def last_row(contours: Contours) -> int:
    return len(contours.distances) - 2 * MARGIN


@inlined_kernel
def _ray_at(contours: Contours, angle: float) -> tuple[float, float, float]:
    return ray_index(contours.spacing, contours.distances.shape[1] - 2 * MARGIN, angle)


@kernel
def _cells_per_row(contours: Contours) -> float:
    return (len(contours.roots) - 1) / (last_row(contours) - 0.5)


@inlined_kernel
def _field_on(contours: Contours, row: float) -> tuple[float, float, float]:
    """u, and its first two derivatives by the row."""
    rate, peak = _cells_per_row(contours), contours.peak
    root, slope, bend = evaluate(contours.roots, (row - 0.5) * rate + 0.5)
    slope, bend = slope * rate, bend * rate * rate
    return peak * (1 - root * root), -2 * peak * root * slope, -2 * peak * (slope**2 + root * bend)


@inlined_kernel
def _weights(t: float) -> Six:
    return (
        *(tap_weight(0, t)[0], tap_weight(1, t)[0], tap_weight(2, t)[0]),
        *(tap_weight(3, t)[0], tap_weight(4, t)[0], tap_weight(5, t)[0]),
    )


@inlined_kernel
def _blend(distances: Doubles, row: int, column: int, w: Six) -> float:
    i, total = np.uint64(row), 0.0
    for tap in range(TAPS):
        total += w[tap] * distances[i, np.uint64(column + tap)]
    return total


@inlined_kernel
def _bracket(distances: Doubles, ray: float, distance: float, cell: int) -> tuple[int, Six]:
    """The cell that holds a distance, or else the last, and the distances of its six rows.

    The search begins at `cell`.
    """
    last = len(distances) - 2 * MARGIN
    column, s = cell_of(ray, distances.shape[1] - 2 * MARGIN)
    w, first = _weights(s), column + MARGIN - 2
    low, high = _blend(distances, cell + 2, first, w), _blend(distances, cell + 3, first, w)
    while distance < low and cell > 0:
        cell -= 1
        low, high = _blend(distances, cell + 2, first, w), low
    while distance > high and cell < last - 1:
        cell += 1
        low, high = high, _blend(distances, cell + 3, first, w)
    v0, v1 = _blend(distances, cell, first, w), _blend(distances, cell + 1, first, w)
    v4, v5 = _blend(distances, cell + 4, first, w), _blend(distances, cell + 5, first, w)
    return cell, (v0, v1, low, high, v4, v5)


@inlined_kernel
def _coefficient(v: Six, power: int) -> float:
    total = 0.0
    for tap in range(TAPS):
        total += TAP_POLYNOMIALS[tap, power] * v[tap]
    return total


@inlined_kernel
def _place_in_cell(v: Six, distance: float, t: float) -> float:
    """Three steps of Newton's method, with no branch, so that many points go at once."""
    c1, c2, c3 = _coefficient(v, 1), _coefficient(v, 2), _coefficient(v, 3)
    c4, c5, wanted = _coefficient(v, 4), _coefficient(v, 5), distance - v[2]
    for _ in range(3):
        t = min(max(t, 0.0), 0.99999)
        miss = wanted - t * (c1 + t * (c2 + t * (c3 + t * (c4 + t * c5))))
        t += miss / (c1 + t * (2 * c2 + t * (3 * c3 + t * (4 * c4 + t * 5 * c5))))
    return min(max(t, 0.0), 1.0)


@kernel
def _on_row(contours: Contours, angle: float, row: float) -> tuple[float, Six]:
    """The distance to a row, and there u with its derivatives along and across the ray."""
    ray, density, crowding = _ray_at(contours, angle)
    last, pitch = last_row(contours), contours.distances.shape[1]
    grid = Grid(pitch - 2 * MARGIN, last, False, 0, last, pitch, 2 * pitch + MARGIN, 0, 0)
    flat = contours.distances.reshape(contours.distances.size)
    rho, rho_i, rho_j, rho_ii, rho_ij, rho_jj = derivatives(grid, flat, ray, row)
    # The row j is an implicit function of the distance ϱ and the angle θ.
    j_r, rho_jt = 1 / rho_j, rho_ij * density
    j_t, rho_tt = -rho_i * density * j_r, rho_ii * density**2 + rho_i * crowding
    j_rr, j_rt = -rho_jj * j_r**3, -(rho_jt + rho_jj * j_t) * j_r**2
    j_tt = -(rho_tt + 2 * rho_jt * j_t + rho_jj * j_t**2) * j_r
    u, u_j, u_jj = _field_on(contours, row)
    along, across = u_j * j_r, u_j * j_t / rho
    rr, rt = u_jj * j_r**2 + u_j * j_rr, (u_jj * j_r * j_t + u_j * j_rt - across) / rho
    tt = ((u_jj * j_t**2 + u_j * j_tt) / rho + along) / rho
    return rho, (u, along, across, rr, rt, tt)


@kernel
def derivatives_at(contours: Contours, x: float, y: float) -> Six:
    """u, u_x, u_y, u_xx, u_xy and u_yy at a point of the box."""
    dx, dy, last = x - contours.x, y - contours.y, last_row(contours)
    distance, angle = math.sqrt(dx * dx + dy * dy), math.atan2(dy, dx)
    wanted = max(distance, _NEAREST)
    start = last - 1 if wanted > 0.7 else last // 2  # the box's half-width is 1
    cell, rows = _bracket(contours.distances, _ray_at(contours, angle)[0], wanted, start)
    t = (wanted - rows[2]) / (rows[3] - rows[2])
    if cell == last - 1:  # there the distance is a parabola, which peaks at the cell's end
        t = 1 - math.sqrt(max(1 - t, 0.0))
    row = min(
        cell + (_place_in_cell(rows, wanted, t) if t < 0.99 or cell < last - 1 else t), last - 0.01
    )
    rho, (u, along, across, rr, rt, tt) = _on_row(contours, angle, row)
    if row > last - _LAST_ROW:
        _, (_, _, _, rr, rt, tt) = _on_row(contours, angle, last - _LAST_ROW)
    rest, c, s = distance - rho, math.cos(angle), math.sin(angle)
    u, along, across = u + rest * (along + rest * rr / 2), along + rest * rr, across + rest * rt
    return (
        u,
        c * along - s * across,
        s * along + c * across,
        c * c * rr - 2 * c * s * rt + s * s * tt,
        c * s * (rr - tt) + (c * c - s * s) * rt,
        s * s * rr + 2 * c * s * rt + c * c * tt,
    )


@entry_point
def sample(x: Doubles, y: Doubles, *fields: Any) -> Doubles:
    """(6, n): u and its derivatives at points of the box, for the fields of some Contours."""
    contours, values = Contours(*fields), np.empty((6, len(x)))
    for n in range(len(x)):
        for row, value in enumerate(derivatives_at(contours, x[n], y[n])):
            values[row, n] = value
    return values


@inlined_kernel
def _angle(x: float, y: float, distance: float) -> float:
    """atan2 to 1e-9, from a series for a quarter of it. Unlike the library's, it vectorises."""
    half = y / (distance + abs(x) + 1e-300)
    z = half / (1 + math.sqrt(1 + half * half))
    series = 0.0
    for term in _ARCTANGENT:
        series = term - z * z * series
    return 4 * z * series if x >= 0 else math.pi - 4 * z * series


@kernel
def _fill_rows(
    contours: Contours, x: float, first: float, step: float, work: Doubles, out: Doubles
) -> None:
    """The fractional rows of evenly spaced points up a column. Short loops vectorise or overlap."""
    v0, v1, v2, v3, v4, v5, distances = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
    )
    for j in range(len(out)):
        dx, dy = x - contours.x, first + step * j - contours.y
        distances[j] = math.sqrt(dx * dx + dy * dy)
        out[j] = _angle(dx, dy, distances[j])
    for j in range(len(out)):
        out[j] = _ray_at(contours, out[j])[0]
    cell = last_row(contours) - 1
    for j in range(len(out)):
        cell, rows = _bracket(contours.distances, out[j], distances[j], cell)
        out[j], (v0[j], v1[j], v2[j], v3[j], v4[j], v5[j]) = cell, rows
    for j in range(len(out)):
        t = (distances[j] - v2[j]) / (v3[j] - v2[j])
        out[j] += _place_in_cell((v0[j], v1[j], v2[j], v3[j], v4[j], v5[j]), distances[j], t)


@entry_point
def fill_grid(outline: Doubles, unit: float, out: Floats, *fields: Any) -> None:
    """Fill out[i, j] over the box with u times the unit, and with 0 outside the whole outline."""
    contours, (columns, rows) = Contours(*fields), out.shape
    for i in range(columns):
        for j in range(rows):
            out[i, j] = 1
    clip_to_outline(outline, False, 1.0, out)
    work, step, last = np.empty((8, rows)), 2 / (rows - 1), last_row(contours)
    for i in range(columns):
        x, low, high = 2 * i / (columns - 1) - 1, 0, rows
        while low < high and out[i, low] == 0:
            low += 1
        while low < high and out[i, high - 1] == 0:
            high -= 1
        column, places = out[i, low:high], work[7, : high - low]
        _fill_rows(contours, x, low * step - 1, step, work, places)
        for j in range(len(column)):
            if places[j] < last - 1:
                u = _field_on(contours, places[j])[0]
            else:
                u = derivatives_at(contours, x, (low + j) * step - 1)[0]
            column[j] *= unit * max(u, 1e-20)


@kernel
def fill_ray(distances: Doubles, ray: float, lengths: Doubles, tilts: Doubles) -> None:
    """Each row's distance along a fractional ray, and its derivative by the ray's index."""
    column, s = cell_of(ray, distances.shape[1] - 2 * MARGIN)
    for row in range(len(lengths)):
        lengths[row] = tilts[row] = 0
    for tap in range(TAPS):
        weight, slope, _ = tap_weight(tap, s)
        values = distances[:, column + MARGIN - 2 + tap]
        for row in range(len(lengths)):
            lengths[row] += weight * values[row]
            tilts[row] += slope * values[row]


@entry_point
def trace(dx: Doubles, dy: Doubles, roots: Doubles, *fields: Any) -> Doubles:
    """(3, levels, rays): s, u_x and u_y where the peak + s (dx, dy) meets each of the rising √ψ̂."""
    contours, found = Contours(*fields), np.empty((3, len(roots), len(dx)))
    last, rate, place = last_row(contours), _cells_per_row(contours), 0.0
    cells, weights, slopes = (
        np.empty(len(roots), np.int64),
        np.empty((len(roots), 2, TAPS)),
        np.empty(len(roots)),
    )
    for k in range(len(roots)):
        place = invert(contours.roots, min(max(roots[k], 1e-4), 1 - 1e-7), int(place))
        row = (place - 0.5) / rate + 0.5
        (cells[k], t), slopes[k] = cell_of(row, last), _field_on(contours, row)[1]
        for tap in range(TAPS):
            weights[k, 0, tap], weights[k, 1, tap], _ = tap_weight(tap, t)
    lengths, tilts = np.empty(len(contours.distances)), np.empty(len(contours.distances))
    for n in range(len(dx)):
        reach = math.hypot(dx[n], dy[n])
        c, s = dx[n] / reach, dy[n] / reach
        ray, density, _ = _ray_at(contours, math.atan2(s, c))
        fill_ray(contours.distances, ray, lengths, tilts)
        for k in range(len(roots)):
            rho = thickness = tilt = 0.0
            for tap in range(TAPS):
                at = np.uint64(cells[k] + tap)
                rho += weights[k, 0, tap] * lengths[at]
                thickness += weights[k, 1, tap] * lengths[at]
                tilt += weights[k, 0, tap] * tilts[at]
            along = slopes[k] / thickness
            across = -along * density * tilt / rho
            found[0, k, n] = rho / reach
            found[1, k, n], found[2, k, n] = c * along - s * across, s * along + c * across
    return found
