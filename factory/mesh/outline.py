"""Where a closed curve crosses grid lines.

An outline is a chain of cubic Bézier arcs, each monotonic in x and y, that runs anticlockwise.
Its shape is (2, 3 * arcs + 1): the control points' x and y. A symmetric one is its upper half.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Integers
from psiforge._base.compiled import allocating_kernel, entry_point, kernel

COLUMNS, ROWS = 0, 1  # lines of constant x, and of constant y
ON_CURVE = 1e-9  # points closer to the curve than this are not inside it
_BLOCK = 16  # arcs


class Crossings(NamedTuple):
    """Line n enters and leaves the plasma at position[start[n] : start[n + 1]], in rising order."""

    start: Integers
    position: Doubles
    squareness: Doubles  # cos² of the angle between the line and the curve's normal


@kernel
def arc_at(control: Doubles, arc: int, t: float) -> tuple[float, float]:
    """One coordinate of an arc and its derivative, at 0 <= t <= 1."""
    k = np.uint64(3 * arc)
    p0, p1, p2, p3 = (
        control[k],
        control[k + np.uint8(1)],
        control[k + np.uint8(2)],
        control[k + np.uint8(3)],
    )
    c1, c2, c3 = 3 * (p1 - p0), 3 * (p0 - 2 * p1 + p2), p3 - p0 + 3 * (p1 - p2)
    return p0 + t * (c1 + t * (c2 + t * c3)), c1 + t * (2 * c2 + 3 * t * c3)


@kernel
def parameter_at(control: Doubles, arc: int, level: float) -> float:
    """Where an arc takes a value: Newton's method, kept within a shrinking bracket."""
    rise = control[3 * arc + 3] - control[3 * arc]
    t, low, high = (level - control[3 * arc]) / rise, 0.0, 1.0
    for _ in range(40):
        value, slope = arc_at(control, arc, t)
        step = (value - level) / slope
        if abs(step) < 2e-3:
            return t - step
        low, high = (low, t) if (value - level) * rise > 0 else (t, high)
        t = t - step if low < t - step < high else (low + high) / 2
    return t


@kernel
def _lines_crossed(control: Doubles, arc: int, cells: int) -> tuple[int, int]:
    """Half-open, so that a line through a joint crosses the curve an even number of times."""
    one = math.ceil((control[3 * arc] + 1) * cells * 0.5)
    other = math.ceil((control[3 * arc + 3] + 1) * cells * 0.5)
    return max(min(one, other), 1), min(max(one, other), cells)


@kernel
def _insert(crossings: Crossings, line: int, slot: int, position: float, squareness: float) -> None:
    while slot > crossings.start[line] and crossings.position[slot - 1] > position:
        crossings.position[slot] = crossings.position[slot - 1]
        crossings.squareness[slot] = crossings.squareness[slot - 1]
        slot -= 1
    crossings.position[slot] = position
    crossings.squareness[slot] = squareness


@allocating_kernel
def find_crossings(outline: Doubles, symmetric: bool, lines: int, cells: int) -> Crossings:
    """The crossings of the ROWS or COLUMNS that divide the box into `cells` strips."""
    across, along = outline[lines], outline[1 - lines]
    arcs = len(across) // 3
    copies = 2 if symmetric and lines == COLUMNS else 1
    start, filled = np.zeros(cells + 2, np.int64), np.zeros(cells + 2, np.int64)
    for arc in range(arcs):
        first, stop = _lines_crossed(across, arc, cells)
        for line in range(first, stop):
            start[line + 1] += copies
    for line in range(cells + 1):
        start[line + 1] += start[line]
    crossings = Crossings(start, np.empty(start[-1], np.float64), np.empty(start[-1], np.float64))
    for arc in range(arcs):
        first, stop = _lines_crossed(across, arc, cells)
        for line in range(first, stop):
            t = parameter_at(across, arc, (2 * line - cells) / cells)
            position, drift = arc_at(along, arc, t)
            climb = arc_at(across, arc, t)[1]
            squareness = climb * climb / (climb * climb + drift * drift + 1e-300)
            for copy in range(copies):
                _insert(
                    crossings,
                    line,
                    start[line] + filled[line],
                    position * (1 - 2 * copy),
                    squareness,
                )
                filled[line] += 1
    return crossings


@entry_point
def contains(outline: Doubles, symmetric: bool, x: Doubles, y: Doubles) -> Flags:
    """Which points lie inside the curve: those with an odd number of crossings on each side."""
    inside, heights = np.empty(len(x), np.bool_), outline[1, ::3]
    # Blocks of arcs that a point's level misses are passed over at once.
    blocks = np.empty((2, (len(heights) - 2) // _BLOCK + 1))
    for block in range(blocks.shape[1]):
        joints = heights[block * _BLOCK : (block + 1) * _BLOCK + 1]
        blocks[0, block], blocks[1, block] = joints.min(), joints.max()
    for n in range(len(x)):
        level = abs(y[n]) if symmetric else y[n]
        left = right = 0
        for block in range(blocks.shape[1]):
            if not blocks[0, block] <= level < blocks[1, block]:
                continue
            for arc in range(block * _BLOCK, min((block + 1) * _BLOCK, len(heights) - 1)):
                if (heights[arc] <= level) != (heights[arc + 1] <= level):
                    # Only a point beside the arc needs the very place of the crossing.
                    position, end = outline[0, 3 * arc], outline[0, 3 * arc + 3]
                    if abs(x[n] - position) <= abs(end - position) + ON_CURVE:
                        position = arc_at(outline[0], arc, parameter_at(outline[1], arc, level))[0]
                    left += position < x[n] - ON_CURVE
                    right += position > x[n] + ON_CURVE
        inside[n] = left & right & 1
    return inside
