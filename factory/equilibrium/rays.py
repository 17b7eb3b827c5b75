"""Where straight rays from the magnetic axis meet flux surfaces."""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import entry_point
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.interpolation import derivatives_at

_INNERMOST = 1e-4  # √ψ̂; this surface stands for the axis
_LONGEST_STEP = 0.04  # No step is longer than this share of a ray, or it could jump an X-point.
_OVERSHOOT = 1.001
_CLOSE = 2e-3  # Within this share of the distance from the axis, a Taylor series finishes the step.


@entry_point
def trace_rays(
    grid: Grid, u: Floats, x: float, y: float, dx: Doubles, dy: Doubles, roots: Doubles
) -> Doubles:
    """(3, levels, rays): s, u_x and u_y where (x, y) + s (dx, dy) meets each of the rising √ψ̂.

    A ray ends at s = 1, or where u stops falling, as it does beside an X-point.
    """
    found = np.empty((3, len(roots), len(dx)))
    top, _, _, axis_xx, axis_xy, axis_yy = derivatives_at(grid, u, x, y)
    rates = np.sqrt(
        np.abs(dx * dx * axis_xx + 2 * dx * dy * axis_xy + dy * dy * axis_yy) / (2 * top)
    )
    reached = 0.0
    # Rays are the inner loop, since a processor can overlap separate rays but not one ray's steps.
    for k in range(len(roots)):
        root = max(roots[k], _INNERMOST)
        for n in range(len(dx)):
            a, b, rate = dx[n], dy[n], rates[n]
            s = low = found[0, k - 1, n] if k else 0.0
            high, step = _OVERSHOOT, (root - reached) / rate
            for _ in range(80):  # Newton's method on √ψ̂, which is nearly linear in s
                wanted = s + step if low <= s + step < high else (low + high) / 2
                s = min(wanted, low + _LONGEST_STEP)
                value, u_x, u_y, u_xx, u_xy, u_yy = derivatives_at(grid, u, x + s * a, y + s * b)
                turn_x, turn_y = a * u_xx + b * u_xy, a * u_xy + b * u_yy
                slope, bend = a * u_x + b * u_y, a * turn_x + b * turn_y
                here = math.sqrt(max(1 - value / top, 1e-30))
                rate = -slope / (2 * top * here)
                rest = (top * (1 - root * root) - value) / slope
                if slope < 0 and abs(rest) < _CLOSE * s and abs(bend * rest) < -0.02 * slope:
                    rest -= bend * rest * rest / (2 * slope)
                    s, u_x, u_y = s + rest, u_x + rest * turn_x, u_y + rest * turn_y
                    break
                low, high = (s, high) if slope < 0 and here < root else (low, s)
                if high - low < 1e-8:
                    break
                step = (root - here) / rate
            found[0, k, n], found[1, k, n], found[2, k, n], rates[n] = s, u_x, u_y, rate
        reached = root
    return found
