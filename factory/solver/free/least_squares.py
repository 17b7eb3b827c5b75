"""Linear least squares with bounds, by an active-set method on the normal equations."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel
from psiforge._src.factory.solver.anderson import solve_in_place


@allocating_kernel
def minimise_within(normal: Doubles, low: Doubles, high: Doubles, x: Doubles) -> None:
    """Move x, which is within its bounds, to the least of x H x / 2 - b x. `normal` is [H b]."""
    size = len(x)
    system, held = np.empty_like(normal), np.empty(size, np.bool_)
    for n in range(size):
        held[n] = x[n] <= low[n] or x[n] >= high[n]
    for _ in range(8 * size):
        for n in range(size):
            for m in range(size):
                system[n, m] = n == m if held[n] else normal[n, m]
            system[n, size] = x[n] if held[n] else normal[n, size]
        solve_in_place(system, size)
        share, blocked = 1.0, -1
        for n in range(size):
            allowed = min(max(system[n, size], low[n]), high[n])
            if allowed != system[n, size] and (allowed - x[n]) / (system[n, size] - x[n]) < share:
                share, blocked = (allowed - x[n]) / (system[n, size] - x[n]), n
        for n in range(size):
            moved = system[n, size] if n == blocked else x[n] + share * (system[n, size] - x[n])
            x[n] = min(max(moved, low[n]), high[n])
        if blocked >= 0:
            held[blocked] = True
            continue
        strongest, released = 0.0, -1
        for n in range(size):
            pull = normal[n, size]
            for m in range(size):
                pull -= normal[n, m] * x[m]
            inwards = (pull > 0 and x[n] < high[n]) or (pull < 0 and x[n] > low[n])
            if held[n] and inwards and pull * pull / normal[n, n] > strongest:
                strongest, released = pull * pull / normal[n, n], n
        if released < 0:
            return
        held[released] = False
