"""Where straight rays from the magnetic axis meet flux surfaces."""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import entry_point, inlined_kernel, kernel
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.interpolation import derivatives_at
from psiforge._src.factory.mesh.many_points import (
    BLOCK,
    Six,
    X,
    Y,
    fill_block,
    make_block,
    result_of,
)
from psiforge._src.factory.mesh.peak import stationary_near

_INNERMOST = 1e-4  # √ψ̂; this surface stands for the axis
_LONGEST_STEP = 0.04  # No step is longer than this share of a ray, or it could jump an X-point.
_OVERSHOOT = 1.001
_CLOSE = 2e-3  # Within this share of the distance from the axis, a Taylor series finishes the step.

# The rows of a block of rays, which are laid out as those of a block of points.
_DX, _DY, _S, _U_X, _U_Y, _RATE, _LOW, _TRIED, _DONE = range(0, 9 * BLOCK, BLOCK)

type Four = tuple[float, float, float, float]


@entry_point
def level_point(grid: Grid, u: Floats, x: float, y: float) -> tuple[float, float]:
    """x and y of the axis or the X-point that Newton's method finds within the box, or NaN."""
    mirrored = -1 if grid.symmetric and y < 0 else 1
    i, j = (x + 1) * grid.nx / 2, (mirrored * y + 1) * grid.ny / 2 - grid.skipped_rows
    i, j = stationary_near(grid, u, i, j, math.inf)
    return 2 * i / grid.nx - 1, mirrored * (2 * (j + grid.skipped_rows) / grid.ny - 1)


@inlined_kernel
def _next_place(s: float, step: float, low: float, high: float) -> float:
    return min(s + step if low <= s + step < high else (low + high) / 2, low + _LONGEST_STEP)


@inlined_kernel
def _last_step(at: Six, a: float, b: float, s: float, top: float, root: float) -> Six:
    """Finish the way to a surface by a Taylor series, from u and its derivatives at s.

    Returns s, u_x and u_y there; √ψ̂ and its slope at the start; and 1 if that was close enough.
    """
    value, u_x, u_y, u_xx, u_xy, u_yy = at
    turn_x, turn_y = a * u_xx + b * u_xy, a * u_xy + b * u_yy
    slope, bend = a * u_x + b * u_y, a * turn_x + b * turn_y
    here, rest = math.sqrt(max(1 - value / top, 1e-30)), (top * (1 - root * root) - value) / slope
    close = (abs(rest) < _CLOSE * s) & (abs(bend * rest) < -0.02 * slope)
    rest -= bend * rest * rest / (2 * slope)
    rate = -slope / (2 * top * here)
    return s + rest, u_x + rest * turn_x, u_y + rest * turn_y, here, rate, 1.0 if close else 0.0


@kernel
def _search(
    grid: Grid, u: Floats, ray: Four, s: float, low: float, top: float, root: float
) -> Four:
    """s, u_x, u_y and the slope of √ψ̂ on a surface, by Newton's method on √ψ̂ within a bracket."""
    (x, y, a, b), high = ray, _OVERSHOOT
    for _ in range(80):
        at = derivatives_at(grid, u, x + s * a, y + s * b)
        end, u_x, u_y, here, rate, close = _last_step(at, a, b, s, top, root)
        if close:
            return end, u_x, u_y, rate
        low, high = (s, high) if rate > 0 and here < root else (low, s)
        if high - low < 1e-8:
            break
        s = _next_place(s, (root - here) / rate, low, high)
    return s, at[1], at[2], rate


@kernel
def _advance(
    grid: Grid,
    u: Floats,
    start: tuple[float, float, float],
    root: float,
    reached: float,
    count: int,
    rays: Doubles,
    block: Doubles,
) -> None:
    """Move a block of rays out to the next surface. One step nearly always suffices."""
    x, y, top = start
    for n in range(BLOCK):
        rays[_LOW + n] = low = rays[_S + n]
        rays[_TRIED + n] = s = _next_place(low, (root - reached) / rays[_RATE + n], low, _OVERSHOOT)
        block[X + n], block[Y + n] = x + s * rays[_DX + n], y + s * rays[_DY + n]
    fill_block(grid, u, count, block)
    for n in range(BLOCK):
        step = _last_step(
            result_of(block, n), rays[_DX + n], rays[_DY + n], rays[_TRIED + n], top, root
        )
        rays[_S + n], rays[_U_X + n], rays[_U_Y + n], _, rays[_RATE + n], rays[_DONE + n] = step
    for n in range(count):
        if not rays[_DONE + n]:
            ray = x, y, rays[_DX + n], rays[_DY + n]
            found = _search(grid, u, ray, rays[_TRIED + n], rays[_LOW + n], top, root)
            rays[_S + n], rays[_U_X + n], rays[_U_Y + n], rays[_RATE + n] = found


@entry_point
def trace_rays(
    grid: Grid,
    u: Floats,
    x: float,
    y: float,
    dx: Doubles,
    dy: Doubles,
    roots: Doubles,
    per_x: float,
    per_y: float,
) -> Doubles:
    """(3, levels, rays): s, per_x u_x and per_y u_y where (x, y) + s (dx, dy) meets each rising √ψ̂.

    A ray ends at s = 1, or where u stops falling, as it does beside an X-point.
    """
    found, block, rays = np.empty((3, len(roots), len(dx))), make_block(), np.zeros(_DONE + BLOCK)
    top, _, _, axis_xx, axis_xy, axis_yy = derivatives_at(grid, u, x, y)
    for first in range(0, len(dx), BLOCK):
        count, reached = min(BLOCK, len(dx) - first), 0.0
        for n in range(count):
            rays[_DX + n], rays[_DY + n] = a, b = dx[first + n], dy[first + n]
            bend = a * a * axis_xx + 2 * a * b * axis_xy + b * b * axis_yy
            rays[_S + n], rays[_RATE + n] = 0.0, math.sqrt(abs(bend) / (2 * top))
        for k in range(len(roots)):
            root = max(roots[k], _INNERMOST)
            _advance(grid, u, (x, y, top), root, reached, count, rays, block)
            reached = root
            for n in range(count):
                ray = np.uint64(first + n)
                found[0, k, ray] = rays[_S + n]
                found[1, k, ray], found[2, k, ray] = per_x * rays[_U_X + n], per_y * rays[_U_Y + n]
    return found
