"""The cubic spline through a closed path, as Bézier arcs. Points are complex numbers, R + i Z."""

import math
from itertools import pairwise

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point, kernel
from psiforge._src.factory.equilibrium.boundary import bezier_chain, corners_among
from psiforge._src.factory.equilibrium.cubics import spline_slopes

_FEWEST_ARCS = 128  # crossings and integrals take each arc to be short
_OVERLAP = 50  # points; an end's effect on the slopes at least halves with each
_SHORTEST_ARC = 1e-9  # of the perimeter


def spline_through(points: np.ndarray) -> Doubles:
    """Control points of the spline in chord length, cut into arcs that are monotonic in R and Z.

    It is periodic, or has not-a-knot ends at each corner.
    """
    count = len(points)
    corners = corners_among(np.diff(points, append=points[:1]))
    if len(corners):
        path = points.take(np.arange(count + 1) + corners[0], mode="wrap")
        ends = pairwise([*(corners - corners[0]), count])
        sides = [_slopes(path[start : stop + 1]) for start, stop in ends]
    else:
        longer = points.take(np.arange(-_OVERLAP, count + 1 + _OVERLAP), mode="wrap")
        path, sides = longer[_OVERLAP:-_OVERLAP], [_slopes(longer)[_OVERLAP:-_OVERLAP]]
    leaving = np.concatenate([slopes[:-1] for slopes in sides])
    arriving = np.concatenate([slopes[1:] for slopes in sides])
    arcs = np.empty((3, 5 * count + _FEWEST_ARCS + 2), np.complex128)
    used = _cut(path, leaving, arriving, float(abs(np.diff(path)).sum()), arcs)
    control = bezier_chain(arcs[0, : used + 1], arcs[1, :used], arcs[2, :used])
    return np.array([control.real, control.imag])


def _slopes(path: np.ndarray) -> np.ndarray:
    """The not-a-knot spline's derivative by the chord length, at each point."""
    edges = path[1:] - path[:-1]
    lengths = abs(edges)
    return spline_slopes(lengths, edges / lengths)


@kernel
def _edge(path: np.ndarray, n: int) -> tuple[float, complex]:
    """An edge's length and direction."""
    edge = path[n + 1] - path[n]
    length = math.sqrt(edge.real**2 + edge.imag**2)
    return length, edge * (1 / length)


@entry_point
def _cut(
    path: np.ndarray, leaving: np.ndarray, arriving: np.ndarray, perimeter: float, arcs: np.ndarray
) -> int:
    """Fill the rows of `arcs` with the joints and each arc's two slopes. Returns the arcs' count.

    Joints lie at the points, at the extremes of R and Z, and at even steps of length.
    """
    used, walked, step = 0, 0.0, perimeter / _FEWEST_ARCS
    for n in range(len(path) - 1):
        length, way = _edge(path, n)
        c1 = leaving[n] * length
        c2 = (3 * way - 2 * leaving[n] - arriving[n]) * length
        c3 = (leaving[n] + arriving[n] - 2 * way) * length
        start, least = 0.0, _SHORTEST_ARC * perimeter / length
        while start < 1:
            after = start + least
            stop = min(
                ((math.floor((walked + after * length) / step) + 1) * step - walked) / length,
                _next_root(3 * c3.real, 2 * c2.real, c1.real, after),
                _next_root(3 * c3.imag, 2 * c2.imag, c1.imag, after),
            )
            stop = stop if stop < 1 - least else 1.0
            arcs[0, used] = path[n] + start * (c1 + start * (c2 + start * c3))
            arcs[1, used] = (c1 + start * (2 * c2 + 3 * start * c3)) * (stop - start)
            arcs[2, used] = (c1 + stop * (2 * c2 + 3 * stop * c3)) * (stop - start)
            used, start = used + 1, stop
        walked += length
    arcs[0, used] = path[0]
    return used


@kernel
def _next_root(a: float, b: float, c: float, after: float) -> float:
    """The first root of a t² + b t + c beyond a place, or 1."""
    if b * b <= 4 * a * c:
        return 1.0
    q = -(b + math.copysign(math.sqrt(b * b - 4 * a * c), b)) / 2
    one, other = q / a, c / q
    return min(one if one > after else 1.0, other if other > after else 1.0)
