"""A boundary through given points."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import entry_point, kernel
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, Box
from psiforge._src.factory.equilibrium.limits import check_extent, check_off_axis
from psiforge._src.factory.equilibrium.profiles import finite_vector
from psiforge._src.factory.equilibrium.roughness import is_rough, measure_noise
from psiforge._src.factory.equilibrium.spline import spline_through

_MAX_POINTS = 5000
_MOST_UNCERTAINTY = 2.5e-3  # relative, of the mean radius; q is some three times as uncertain
_DISORDER = 0.15  # points that scatter by more of the radius than this are not in order
_TANGLED = "The boundary crosses itself or encloses no area. Give its points in order, once round."


class PointBoundary(Boundary):
    """A boundary through given points, which a cubic spline joins.

    A point at which the path turns by more than 40° stays a corner, as an X-point should. Points
    that are rounded or noisy get a smooth curve within their scatter instead, which keeps the
    corners that stand out from it.

    Args:
        R: The major radii [m] of 3 to 5,000 points, in order, either way round.
        Z: Their heights [m].

    Raises:
        InputError: The path crosses itself, is too rough to smooth, or has no tokamak's size.

    Example:
        >>> import numpy as np
        >>> import psiforge as pf
        >>> angle = np.linspace(0, 2 * np.pi, 65)
        >>> pf.PointBoundary(1.7 + 0.6 * np.cos(angle), 0.9 * np.sin(angle))
        <PointBoundary: R0=1.7 m, a=0.6 m, elongation=1.5, triangularity=0>
    """

    def __init__(self, R: ArrayLike, Z: ArrayLike) -> None:
        self._join(finite_vector("R", R), finite_vector("Z", Z))

    def _join(self, R: Doubles, Z: Doubles, exact: bool = False) -> None:
        """Make the curve. Points that are known to be exact are never smoothed."""
        points = _closed_path(R, Z)
        if not exact and is_rough(points):
            points = _without_noise(points)
        if crosses_itself(points):
            raise InputError(_TANGLED)
        control = spline_through(points)
        low, high = control[:, ::3].min(axis=1), control[:, ::3].max(axis=1)
        check_off_axis(low[0])  # the spline can bulge past its points
        centre, half = (high + low) / 2, (high - low) / 2
        self._box = Box(*centre.tolist(), *half.tolist())
        self._outline = (control - centre[:, None]) / half[:, None]

    @classmethod
    def of(cls, points: Any) -> "PointBoundary":
        """Make a boundary from points in one argument.

        Args:
            points: The pair (R, Z), or a row of R and Z for each point [m].

        Returns:
            The boundary through them.
        """
        try:
            R, Z = points if len(points) == 2 else np.transpose(points)
        except TypeError, ValueError:
            raise InputError("The boundary must be the pair (R, Z), or rows of R and Z.") from None
        return cls(R, Z)


def _closed_path(R: Doubles, Z: Doubles) -> np.ndarray:
    """The distinct points as R + i Z, anticlockwise."""
    if len(R) != len(Z) or not 3 <= len(R) <= _MAX_POINTS:
        raise InputError(
            f"The boundary has {len(R)} values of R and {len(Z)} of Z. "
            f"It needs as many of each, from 3 to {_MAX_POINTS:,}."
        )
    inner, outer, bottom, top = float(R.min()), float(R.max()), float(Z.min()), float(Z.max())
    if inner == outer or bottom == top:
        raise InputError(_TANGLED)
    check_extent(inner, outer, bottom, top)
    points = R + 1j * Z
    points = points[abs(np.diff(points, prepend=points[-1:])) > 1e-7 * (outer - inner)]
    area = (points.conj() * np.diff(points, append=points[:1])).imag.sum() / 2
    # A path that goes round twice encloses more than its box.
    if not 1e-3 < abs(area) / ((outer - inner) * (top - bottom)) < 1.001:
        raise InputError(_TANGLED)
    return points if area > 0 else points[::-1].copy()


def _without_noise(points: np.ndarray) -> np.ndarray:
    """Points of a smooth curve within the scatter of a rough path, unless it is too rough."""
    from psiforge._src.factory.equilibrium.smoothing import (  # scipy loads slowly
        INDEPENDENT_POINTS,
        smoothed,
    )

    noise = measure_noise(points)
    radius = min(np.ptp(points.real), np.ptp(points.imag)) / 2
    allowed = _MOST_UNCERTAINTY * radius * math.sqrt(min(len(points), INDEPENDENT_POINTS))
    if noise.scatter > _DISORDER * radius and crosses_itself(points):
        raise InputError(f"{_TANGLED} If they are in order, give them with less noise.")
    curve, misfit = smoothed(points, noise) if noise.scatter <= allowed else (points, 0.0)
    if (scatter := max(noise.scatter, misfit)) > allowed:
        raise InputError(
            f"The boundary is too rough to give q within 2%: its {len(points):,} distinct points "
            f"scatter by {1e3 * scatter:.3g} mm about a smooth curve, and {1e3 * allowed:.3g} mm "
            "is allowed. Give them with more digits or less noise, and in order."
        )
    return curve


@entry_point
def crosses_itself(points: np.ndarray) -> bool:
    for one in range(len(points)):
        a, b = points[one - 1], points[one]
        low, high = min(a.imag, b.imag), max(a.imag, b.imag)
        for other in range(one):
            c, d = points[other - 1], points[other]
            if max(c.imag, d.imag) < low or min(c.imag, d.imag) > high:
                continue
            if _straddles(a, b, c, d) and _straddles(c, d, a, b):
                return True
    return False


@kernel
def _straddles(start: complex, end: complex, one: complex, other: complex) -> bool:
    """Whether two points lie on either side of an edge's line."""
    turn = (end - start).conjugate()
    square = turn.real**2 + turn.imag**2
    return ((one - start) * turn).imag * ((other - start) * turn).imag < -1e-12 * square**2
