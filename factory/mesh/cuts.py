"""The nodes inside a curve, and the continuation of a field that vanishes on it.

A cut is one end of a run of inside nodes along a grid line. Distances s are in cells, inward
from the curve. Near a cut the field is u = envelope(s) Q(s), where the envelope vanishes on the
curve and the cubic Q passes through the run's first four nodes.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.grid import MARGIN, Grid, mirror
from psiforge._src.factory.mesh.outline import COLUMNS, ROWS, find_crossings

SUPPORT = 4  # nodes that carry Q
_ON_CURVE = 1e-3  # cells; a node this close to the curve along its row counts as on it
_SHORTEST_ARM, _LONGEST_ARM = (
    1e-7,
    1.1,
)  # cells; reached only where the curve runs along a grid line
_REACH = 2 * MARGIN + 1  # along a line at 45° to the curve, the margin is twice as deep

Quotients = tuple[
    np.float32, np.float32, np.float32, np.float32
]  # Q at four nodes, outermost first

# Row n continues a polynomial through n evenly spaced values by one more step.
_NEXT_VALUE = np.array(
    [[0, 0, 0, 0], [1, 0, 0, 0], [2, -1, 0, 0], [3, -3, 1, 0], [4, -6, 4, -1]], np.float32
)

CUT = np.dtype(
    [
        ("node", np.int32),  # the inside node next to the curve
        ("step", np.int32),  # index step to the next node inward
        ("support", np.int32),  # nodes in the run, at most SUPPORT
        ("room", np.int32),  # nodes from here outward that the grid stores
        ("arm", np.float32),  # s at the node, up to about 1
        ("bend", np.float32),  # 1 / length of a run too short for a cubic, else 0
        ("squareness", np.float32),  # see Crossings
        ("reciprocal", np.float32, (SUPPORT,)),  # 1 / envelope at the run's nodes, 0 past its end
    ],
    align=True,
)


class Region(NamedTuple):
    grid: Grid
    inside: Floats  # 1 at the stored nodes inside the curve, else 0
    cuts: Records


@kernel
def envelope(cut: np.void, s: np.float32) -> np.float32:
    """Zero on the curve; on a short run also at the far end, which makes up for missing nodes."""
    return s - s * s * cut["bend"]


@kernel
def quotients(cut: np.void, u: Floats) -> Quotients:
    node, step, reciprocal = cut["node"], cut["step"], cut["reciprocal"]
    return (
        u[np.uint32(node)] * reciprocal[0],
        u[np.uint32(node + step)] * reciprocal[1],
        u[np.uint32(node + 2 * step)] * reciprocal[2],
        u[np.uint32(node + 3 * step)] * reciprocal[3],
    )


@kernel
def step_outward(q: Quotients, support: int) -> Quotients:
    w = _NEXT_VALUE[np.uint32(support)]
    return w[0] * q[0] + (w[1] * q[1] + w[2] * q[2] + w[3] * q[3]), q[0], q[1], q[2]


@kernel
def _describe(cut: np.void, node: int, step: int, nodes: int, arm: float, far_arm: float) -> None:
    cut["node"], cut["step"], cut["support"], cut["arm"] = node, step, min(nodes, SUPPORT), arm
    cut["bend"] = 1 / (arm + nodes - 1 + far_arm) if nodes < SUPPORT else 0.0
    for m in range(SUPPORT):
        cut["reciprocal"][m] = (
            np.float32(1) / envelope(cut, np.float32(arm + m)) if m < nodes else np.float32(0)
        )


@allocating_kernel
def make_region(grid: Grid, outline: Doubles) -> Region:
    by_row = find_crossings(outline, grid.symmetric, ROWS, grid.ny)
    by_column = find_crossings(outline, grid.symmetric, COLUMNS, grid.nx)
    inside = np.zeros(grid.end, np.float32)
    cuts = np.empty(len(by_row.position) + len(by_column.position), CUT)
    count = 0
    bottom = grid.origin - grid.skipped_rows * grid.pitch
    for lines in (ROWS, COLUMNS):
        crossings, cells = (by_row, grid.nx) if lines == ROWS else (by_column, grid.ny)
        step, line_step = (1, grid.pitch) if lines == ROWS else (grid.pitch, 1)
        lowest = 0 if lines == ROWS else grid.skipped_rows  # of the stored nodes along a line
        for line in range(len(crossings.start) - 1):
            base = bottom + line * line_step
            for n in range(crossings.start[line], crossings.start[line + 1] - 1, 2):
                low = (crossings.position[n] + 1) * cells * 0.5
                high = (crossings.position[n + 1] + 1) * cells * 0.5
                if lines == ROWS:
                    first, last = math.ceil(low + _ON_CURVE), math.floor(high - _ON_CURVE)
                    run = inside[base + first : base + last + 1]
                    for i in range(len(run)):
                        run[i] = 1
                else:
                    # Rows alone decide what is inside, so rounding can't make the two disagree.
                    first, last = math.ceil(low - _ON_CURVE), math.floor(high + _ON_CURVE)
                    while last >= max(first, lowest) and inside[base + last * step] == 0:
                        last -= 1
                    while (
                        first <= last and inside[base + (lowest + abs(first - lowest)) * step] == 0
                    ):
                        first += 1
                if last < max(first, lowest):
                    continue
                low_arm = min(max(first - low, _SHORTEST_ARM), _LONGEST_ARM)
                high_arm = min(max(high - last, _SHORTEST_ARM), _LONGEST_ARM)
                if first >= lowest - MARGIN:
                    _describe(
                        cuts[count], base + first * step, step, last - first + 1, low_arm, high_arm
                    )
                    cuts[count]["room"] = first - lowest + MARGIN
                    cuts[count]["squareness"] = crossings.squareness[n]
                    count += 1
                _describe(
                    cuts[count], base + last * step, -step, last - first + 1, high_arm, low_arm
                )
                cuts[count]["room"] = cells - last + MARGIN
                cuts[count]["squareness"] = crossings.squareness[n + 1]
                count += 1
    return Region(grid, inside, cuts[:count])


@allocating_kernel
def extend(region: Region, u: Floats) -> Floats:
    """`u` with the nodes round the curve filled, so that it passes through zero without a kink."""
    grid, inside = region.grid, region.inside
    total, weight = np.zeros(grid.end, np.float32), np.zeros(grid.end, np.float32)
    mirror(grid, u)
    for cut in region.cuts:
        q = quotients(cut, u)
        for m in range(1, min(cut["room"], _REACH) + 1):
            q = step_outward(q, cut["support"])
            s = cut["arm"] - np.float32(m)
            # Extrapolation errors grow steeply with distance, so the nearest cut prevails.
            trust = np.float32(1) / (np.float32(0.3) - s) ** 8
            node = np.uint32(cut["node"] - m * cut["step"])
            total[node] += trust * envelope(cut, s) * q[0]
            weight[node] += trust
    for k in range(grid.end):
        total[k] = u[k] if inside[k] > 0 else total[k] / (weight[k] + np.float32(1e-30))
    mirror(grid, total)
    return total


@allocating_kernel
def pin_to_curve(region: Region, u: Floats) -> None:
    """Make a guess vanish on the curve: Q magnifies any error at a node that almost touches it."""
    shortest = np.zeros(region.grid.end, np.float32)
    mirror(region.grid, u)
    for cut in region.cuts:
        node = cut["node"]
        if cut["arm"] < 0.2 and (shortest[node] == 0 or cut["arm"] < shortest[node]):
            shortest[node] = cut["arm"]
            q = quotients(cut, u)
            u[node] = (
                step_outward((q[1], q[2], q[3], q[3]), cut["support"] - 1)[0] / cut["reciprocal"][0]
            )
