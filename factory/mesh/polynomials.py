"""The grids' interpolant along one line, kept as a quintic for each cell."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, inlined_kernel, kernel
from psiforge._src.factory.mesh.interpolation import TAP_POLYNOMIALS, TAPS, cell_of


@allocating_kernel
def cell_polynomials(values: Doubles) -> Doubles:
    """(cells, powers), from values that begin two nodes early and end two nodes late."""
    polynomials = np.zeros((len(values) - TAPS + 1, TAPS))
    for cell in range(len(polynomials)):
        for tap in range(TAPS):
            for power in range(TAPS):
                polynomials[cell, power] += values[cell + tap] * TAP_POLYNOMIALS[tap, power]
    return polynomials


@inlined_kernel
def evaluate(polynomials: Doubles, position: float) -> tuple[float, float, float]:
    """The value and its first two derivatives, at a position that counts cells."""
    cell, t = cell_of(position, len(polynomials))
    c = polynomials[np.uint64(cell)]
    return (
        c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5])))),
        c[1] + t * (2 * c[2] + t * (3 * c[3] + t * (4 * c[4] + t * 5 * c[5]))),
        2 * c[2] + t * (6 * c[3] + t * (12 * c[4] + t * 20 * c[5])),
    )


@kernel
def invert(polynomials: Doubles, value: float, start: int) -> float:
    """The position at which a rising function has that value. The search begins at cell `start`."""
    cell = start
    while cell + 1 < len(polynomials) and polynomials[cell + 1, 0] <= value:
        cell += 1
    low, high, c = float(cell), cell + 1.0, polynomials[cell]
    position = cell + min(max((value - c[0]) / (c[1] + c[2] + c[3] + c[4] + c[5]), 0.0), 1.0)
    for _ in range(40):  # Newton's method, kept within a shrinking bracket
        found, slope, _ = evaluate(polynomials, position)
        step = (value - found) / slope
        if abs(step) < 1e-4:
            return position + step
        low, high = (position, high) if found < value else (low, position)
        position = position + step if low < position + step < high else (low + high) / 2
    return position
