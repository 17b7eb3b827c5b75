"""A boundary as its left and right ends along fixed rows: how datasets and networks hold any shape.

The rows are even in φ = arcsin y, in which both a rounded top and a corner are smooth.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.boundary import Boundary, Box, bezier_chain
from psiforge._src.factory.mesh.outline import arc_at, parameter_at

CHORDS = 65
_STEP = math.pi / (CHORDS - 1)
_ANGLES = np.linspace(-math.pi / 2, math.pi / 2, CHORDS)
CHORD_ROWS = np.sin(_ANGLES)

_FAITHFUL = 5e-3  # The ends may miss the outline by this share of the box's half-width.


@entry_point
def find_chords(outline: Doubles, left: Doubles, right: Doubles) -> bool:
    """Fill `left` and `right` from a whole outline, and return whether they describe it.

    They do not if a row crosses the outline more than twice, or if it has finer detail than they
    do.
    """
    x, y = outline[0, ::3], outline[1, ::3]
    places = np.empty(len(y))
    for n in range(len(y)):
        places[n] = math.asin(min(max(y[n], -1.0), 1.0)) / _STEP + (CHORDS - 1) / 2
    left[:], right[:] = 1, -1
    left[0] = right[0] = x[y.argmin()]
    left[-1] = right[-1] = x[y.argmax()]
    for arc in range(len(y) - 1):
        one, other = math.ceil(places[arc]), math.ceil(places[arc + 1])
        for row in range(max(min(one, other), 1), min(max(one, other), CHORDS - 1)):
            end = arc_at(outline[0], arc, parameter_at(outline[1], arc, CHORD_ROWS[row]))[0]
            left[row], right[row] = min(left[row], end), max(right[row], end)
    for n in range(1, len(y) - 1):
        run, rise = x[n + 1] - x[n - 1], y[n + 1] - y[n - 1]
        side, row = right if rise > 0 else left, min(int(places[n]), CHORDS - 2)
        miss = side[row] + (places[n] - row) * (side[row + 1] - side[row]) - x[n]
        if (miss * rise) ** 2 > _FAITHFUL**2 * (run * run + rise * rise):
            return False
    return True


def chord_outlines(left: Doubles, right: Doubles) -> Doubles:
    """An outline for each row of ends: up the right side, and down the left."""
    sides = []
    for ends, direction in ((right, 1), (left[:, ::-1], -1)):
        y, climb = direction * CHORD_ROWS, direction * _STEP * np.cos(_ANGLES)
        joints = np.stack(np.broadcast_arrays(ends, y), axis=1)
        slopes = np.stack(np.broadcast_arrays(_monotonic_slopes(ends), climb), axis=1)
        sides.append(bezier_chain(joints, slopes[..., :-1], slopes[..., 1:]))
    return np.concatenate([sides[0], sides[1][..., 1:]], axis=2)


def _monotonic_slopes(ends: Doubles) -> Doubles:
    """Slopes from differences, limited by Hyman's filter so that no arc turns back."""
    slopes = np.gradient(ends, axis=1, edge_order=2)
    slopes[:, 2:-2] += (slopes[:, 2:-2] - (ends[:, 4:] - ends[:, :-4]) / 4) / 3
    steps = np.pad(np.diff(ends), ((0, 0), (1, 1)), mode="edge")
    before, after = 3 * steps[:, :-1], 3 * steps[:, 1:]
    lowest, highest = np.maximum(before, after), np.minimum(before, after)
    return np.clip(slopes, np.minimum(lowest, 0), np.maximum(highest, 0))


class ChordBoundary(Boundary):
    """The boundary through the left and right ends of the fixed rows in a box."""

    def __init__(self, box: Box, left: Doubles, right: Doubles) -> None:
        self._box, self._outline = box, chord_outlines(left[None], right[None])[0]
