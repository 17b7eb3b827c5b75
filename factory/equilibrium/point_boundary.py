"""A boundary through given points."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factory.arrays import Doubles
from factory.compiled import entry_point, kernel
from factory.equilibrium.boundary import Boundary, Box, bezier_chain, corners_among
from factory.equilibrium.profiles import finite_vector
from factory.errors import InputError

_MAX_POINTS = 5000
_FEWEST_ARCS = 128  # crossings and integrals take each arc to be short


class PointBoundary(Boundary):
    """A cubic spline through the points R, Z [m], given in order, either way round.

    A point at which the path turns by more than 40° stays a corner.
    """

    def __init__(self, R: ArrayLike, Z: ArrayLike) -> None:
        control = _spline_through(_closed_path(finite_vector("R", R), finite_vector("Z", Z)))
        low, high = control[:, ::3].min(axis=1), control[:, ::3].max(axis=1)
        if low[0] <= 0:
            raise InputError(f"The boundary reaches R = {low[0]:g} m. It must stay at R > 0.")
        centre, half = (high + low) / 2, (high - low) / 2
        self._box = Box(*centre.tolist(), *half.tolist())
        self._outline = np.ascontiguousarray((control - centre[:, None]) / half[:, None])

    @classmethod
    def of(cls, points: Any) -> "PointBoundary":
        """From the pair (R, Z), or from a row of R and Z for each point."""
        try:
            R, Z = points if len(points) == 2 else np.transpose(points)
        except (TypeError, ValueError):
            raise InputError("The boundary must be the pair (R, Z), or rows of R and Z.") from None
        return cls(R, Z)


def _closed_path(R: Doubles, Z: Doubles) -> Doubles:
    """The distinct points as rows, anticlockwise, with the first repeated last."""
    if len(R) != len(Z) or not 3 <= len(R) <= _MAX_POINTS:
        raise InputError(
            f"The boundary has {len(R)} values of R and {len(Z)} of Z. "
            f"It needs as many of each, from 3 to {_MAX_POINTS:,}."
        )
    points = R + 1j * Z
    points = points[abs(points - np.roll(points, 1)) > 1e-7 * np.ptp(R)]
    area = (points.conj() * np.roll(points, -1)).imag.sum() / 2
    if (
        _crosses_itself(points)
        or abs(area) <= 1e-3 * np.ptp(R) * np.ptp(Z)
        or not np.ptp(R) * np.ptp(Z)
    ):
        raise InputError(
            "The boundary crosses itself or encloses no area. Give its points in order, once round."
        )
    points = points if area > 0 else points[::-1]
    return np.c_[points.real, points.imag][np.r_[: len(points), 0]]


@entry_point
def _crosses_itself(points: np.ndarray) -> bool:
    for one in range(len(points)):
        a, b = points[one - 1], points[one]
        for other in range(one):
            c, d = points[other - 1], points[other]
            if _straddles(a, b, c, d) and _straddles(c, d, a, b):
                return True
    return False


@kernel
def _straddles(start: complex, end: complex, one: complex, other: complex) -> bool:
    """Whether two points lie on either side of an edge's line."""
    turn = (end - start).conjugate()
    square = turn.real**2 + turn.imag**2
    return ((one - start) * turn).imag * ((other - start) * turn).imag < -1e-12 * square**2


def _spline_through(path: Doubles) -> Doubles:
    """Bézier control points of the spline, cut into arcs that are monotonic in R and Z."""
    from scipy.interpolate import CubicSpline, PPoly  # slow to import, and seldom needed

    edges = np.diff(path[:, 0] + 1j * path[:, 1])
    corners = corners_among(edges)
    first = corners[0] if len(corners) else 0
    path = np.r_[path[first:-1], path[: first + 1]]
    length = np.r_[0, np.cumsum(np.roll(abs(edges), -first))]
    even_steps = np.linspace(0, length[-1], _FEWEST_ARCS + 1)
    joints, leaving, arriving = [], [], []
    for start, stop in pairwise(np.unique(np.r_[0, corners - first, len(edges)])):
        knots = length[start : stop + 1]
        spline = CubicSpline(
            knots, path[start : stop + 1], bc_type="not-a-knot" if len(corners) else "periodic"
        )
        slope = spline.derivative()
        extremes = [PPoly(slope.c[..., axis], knots).roots(extrapolate=False) for axis in range(2)]
        cuts = np.unique(np.concatenate([knots, even_steps, *extremes]))
        cuts = cuts[(cuts >= knots[0]) & (cuts <= knots[-1])]
        joints.append(spline(cuts[:-1]))
        leaving.append(slope(cuts[:-1]) * np.diff(cuts)[:, None])
        arriving.append(slope(cuts[1:]) * np.diff(cuts)[:, None])
    joints.append(joints[0][:1])
    return bezier_chain(
        np.concatenate(joints).T, np.concatenate(leaving).T, np.concatenate(arriving).T
    )
