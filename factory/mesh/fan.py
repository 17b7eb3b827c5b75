"""A fan of rays from a pole to a closed curve, which crowd where the curve turns sharply.

Angles are those of the box's coordinates. The fan's `spacing` gives the fractional index of the
ray at each angle, as polynomials on equal parts of a turn.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, entry_point, inlined_kernel, kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.outline import arc_at
from psiforge._src.factory.mesh.polynomials import cell_polynomials, evaluate, invert
from psiforge._src.factory.mesh.sums import weighted_sum

_TURN = 2 * math.pi
_PARTS_PER_RAY, _CELLS_PER_RAY = 3, 8  # of a turn: for the curvature, and for the spacing
_BLUR = 2.0  # over the number of rays: the angle across which a corner is felt
_FLAT, _CROWDING = 0.5, 0.6  # the rays' density goes as (_FLAT + curvature²) ** _CROWDING
_SMOOTHINGS = 5
FOLD = 0.01  # the angle by which a visible curve may run backwards


@allocating_kernel
def _turning(outline: Doubles, x: float, y: float, parts: int) -> Doubles:
    """How far the curve turns within each part of the angles round (x, y)."""
    turning, joints = np.zeros(parts), outline[:, ::3]
    heading = math.nan
    for step in range(joints.shape[1] + 3):  # the first joints come again, to close the curve
        k = step % (joints.shape[1] - 1)
        run, rise = joints[0, k + 1] - joints[0, k], joints[1, k + 1] - joints[1, k]
        if abs(run) + abs(rise) < 1e-9:
            continue
        before, heading = heading, math.atan2(rise, run)
        if step > 3:
            turn = (heading - before + math.pi) % _TURN - math.pi
            place = (math.atan2(joints[1, k] - y, joints[0, k] - x) / _TURN + 1) * parts
            part = int(place)
            turning[part % parts] += turn * (part + 1 - place)
            turning[(part + 1) % parts] += turn * (place - part)
    return turning


@allocating_kernel
def _rough_gaps(outline: Doubles, x: float, y: float, rays: int) -> Doubles:
    """The angles between neighbouring rays, if their density followed the curvature."""
    parts, radius = _PARTS_PER_RAY * rays, 1 - _BLUR / rays
    turning, poisson = _turning(outline, x, y, parts), np.empty(2 * parts)
    for k in range(parts):
        distance = 1 + radius * (radius - 2 * math.cos(_TURN * k / parts))
        poisson[k] = poisson[k + parts] = (1 - radius * radius) / (_TURN * distance)
    density, index = np.empty(parts), np.zeros(parts + 1)
    for k in range(parts):
        density[k] = (_FLAT + weighted_sum(turning, poisson[parts - k :]) ** 2) ** _CROWDING
    for k in range(parts):
        index[k + 1] = index[k] + density[k] + density[(k + 1) % parts]
    gaps, part, before = np.empty(rays), 0, 0.0
    for n in range(rays):
        wanted = (n + 1) / rays * index[parts]
        while part + 1 < parts and index[part + 1] < wanted:
            part += 1
        angle = (part + (wanted - index[part]) / (index[part + 1] - index[part])) * _TURN / parts
        gaps[n], before = angle - before, angle
    return gaps


@allocating_kernel
def ray_ends(outline: Doubles, x: float, y: float, rays: int) -> Doubles:
    """(2, rays): where a fan round (x, y) meets the whole outline. They move smoothly with it."""
    gaps = _rough_gaps(outline, x, y, rays)
    for _ in range(_SMOOTHINGS):  # differences across rays are accurate only if the gaps are smooth
        before, first = gaps[-1], gaps[0]
        for n in range(rays):
            after = gaps[n + 1] if n + 1 < rays else first
            before, gaps[n] = gaps[n], (before + 2 * gaps[n] + after) / 4
    ends, angle, arc = np.empty((2, rays)), 0.0, 0
    for k in range(outline.shape[1] // 3):
        if outline[1, 3 * k] <= y < outline[1, 3 * k + 3] and outline[0, 3 * k] > x:
            arc = k
    for n in range(rays):
        ends[0, n], ends[1, n], arc = _meet(outline, x, y, angle, arc)
        angle += gaps[n]
    return ends


@kernel
def _meet(outline: Doubles, x: float, y: float, angle: float, arc: int) -> tuple[float, float, int]:
    """Where a ray leaves the outline, and the arc that it crosses, searching onwards from `arc`."""
    arcs, c, s, end = outline.shape[1] // 3, math.cos(angle), math.sin(angle), 0.0
    for _ in range(arcs):
        end = c * (outline[1, 3 * arc + 3] - y) - s * (outline[0, 3 * arc + 3] - x)
        if end > 0:
            break
        arc = arc + 1 if arc + 1 < arcs else 0
    start = c * (outline[1, 3 * arc] - y) - s * (outline[0, 3 * arc] - x)
    t = start / (start - end)
    for _ in range(8):
        (px, dx), (py, dy) = arc_at(outline[0], arc, t), arc_at(outline[1], arc, t)
        step = (s * (px - x) - c * (py - y)) / (c * dy - s * dx)
        if abs(step) < 1e-5:
            break
        t = min(max(t + step, 0.0), 1.0)
    return px + step * dx, py + step * dy, arc


@kernel
def fill_angles(ends: Doubles, x: float, y: float, angles: Doubles) -> None:
    """The rising angles of the rays from (x, y), with MARGIN more at each end."""
    rays, before = ends.shape[1], -math.pi
    for n in range(rays):
        angle = math.atan2(ends[1, n] - y, ends[0, n] - x)
        angles[MARGIN + n] = before = angle + _TURN if angle < before - math.pi else angle
    for k in range(MARGIN):
        angles[k], angles[MARGIN + rays + k] = angles[rays + k] - _TURN, angles[MARGIN + k] + _TURN


@allocating_kernel
def fill_indices(angles: Doubles, wanted: Doubles) -> None:
    """Turn rising angles, which span less than two turns, into their rays' fractional indices."""
    by_index, first, index = cell_polynomials(angles[MARGIN - 2 :]), angles[MARGIN], 0.0
    last_turn = -9
    for k in range(len(wanted)):
        turn = math.floor((wanted[k] - first) / _TURN)
        index = invert(by_index, wanted[k] - turn * _TURN, int(index) if turn == last_turn else 0)
        wanted[k], last_turn = index + turn * len(by_index), turn


@allocating_kernel
def ray_spacing(angles: Doubles) -> Doubles:
    """The spacing of the rays that have those angles."""
    indices = np.empty(_CELLS_PER_RAY * (len(angles) - 2 * MARGIN) + 5)
    for k in range(len(indices)):
        indices[k] = _TURN * (k - 2) / (len(indices) - 5)
    fill_indices(angles, indices)
    return cell_polynomials(indices)


@inlined_kernel
def ray_index(spacing: Doubles, rays: int, angle: float) -> tuple[float, float, float]:
    """The index at an angle from -2π to 4π, and its first two derivatives by the angle."""
    rate = len(spacing) / _TURN
    angle = angle + _TURN if angle < 0 else angle - _TURN if angle > _TURN else angle
    index, slope, bend = evaluate(spacing, angle * rate)
    index = index + rays if index < 0 else index - rays if index > rays else index
    return index, slope * rate, bend * rate * rate


@entry_point
def is_visible(outline: Doubles, x: float, y: float) -> bool:
    """Whether the whole outline can be seen from (x, y)."""
    backwards = 0.0
    for k in range(0, outline.shape[1] - 1, 3):
        a, b, c, d = (
            outline[0, k] - x,
            outline[1, k] - y,
            outline[0, k + 3] - x,
            outline[1, k + 3] - y,
        )
        backwards += max(b * c - a * d, 0.0) / (a * a + b * b)
    return backwards < FOLD
