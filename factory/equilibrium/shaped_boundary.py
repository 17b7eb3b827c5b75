"""Boundaries by their elongation, triangularity and squareness, and changes of those."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_choice
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, MillerBoundary
from psiforge._src.factory.equilibrium.limits import check_clearance, check_value
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary

type UpperAndLower = float | tuple[float, float]  # one value for both halves, or one for each

_TAU = np.linspace(0, 2 * np.pi, 256, endpoint=False)  # so each extreme is one of the points
_X_POINTS = {None: (0, 0), "upper": (1, 0), "lower": (0, 1), "both": (1, 1)}


class ShapedBoundary(PointBoundary):
    """A D whose halves may differ, may be square, and may each end in an X-point.

    The curve is R = R0 + a cos(τ + asin δ sin τ), Z = Z0 + κ a sin(τ + ζ sin 2τ), where κ, δ and ζ
    pass smoothly from their upper to their lower values. A half with an X-point is narrowed until
    its sides meet there at a right angle. Its tip stays at R = R0 - δ a, κ a from Z0.

    Args:
        R0: The major radius [m].
        a: The minor radius [m], below R0.
        elongation: κ, the height of a half over `a`. This and the next two are one number, or the
            pair (upper, lower).
        triangularity: δ, from -0.9 to 0.9. It is the geometric one, which `eq.triangularity` gives.
        squareness: ζ, from -0.25 to 0.4. A positive value fills the corners of the box.
        x_points: "lower", "upper" or "both". By default there is none.
        Z0: The height at which the plasma is widest [m].

    Raises:
        InputError: A value is outside its limits.

    Example:
        >>> import psiforge as pf
        >>> pf.ShapedBoundary(
        ...     6.2, 2.0, elongation=(1.7, 2.0), triangularity=(0.4, 0.56), x_points="lower"
        ... )
        <ShapedBoundary: R0=6.2 m, a=2 m, elongation=1.85, triangularity=0.48>
    """

    def __init__(
        self,
        R0: float,
        a: float,
        elongation: UpperAndLower = 1.0,
        triangularity: UpperAndLower = 0.0,
        squareness: UpperAndLower = 0.0,
        x_points: Literal["lower", "upper", "both"] | None = None,
        Z0: float = 0.0,
    ) -> None:
        for name, value in {"R0": R0, "a": a, "Z0": Z0}.items():
            check_value(name, value)
        check_clearance(R0, a)
        if x_points is not None:
            check_choice("x_points", x_points, ("lower", "upper", "both"))
        kappa, zeta = _blended("elongation", elongation), _blended("squareness", squareness)
        tilt = np.arcsin(_blended("triangularity", triangularity))
        across, up = np.cos(_TAU), np.sin(_TAU)
        tip = np.where(up > 0, *_X_POINTS[x_points]) * up**4  # which leaves the midplane smooth
        # With this weight, the two sides' slopes at the tip multiply to -1.
        weight = 8 / ((kappa / np.cos(tilt)) ** 2 + tilt**2)
        across *= np.sqrt((1 - tip) / (1 + (weight - 1) * tip))
        R = R0 + a * np.cos(np.arccos(across) + tilt * abs(up))
        Z = Z0 + a * kappa * np.sin(_TAU + zeta * (1 - tip) * np.sin(2 * _TAU))
        self._join(R, Z, exact=True)


def _halves(name: str, given: UpperAndLower) -> tuple[float, float]:
    """The upper and the lower value, each within its limits."""
    values = list(given) if isinstance(given, tuple | list | np.ndarray) else [given, given]
    if len(values) != 2:
        raise InputError(f"{name} = {given!r} must be one number, or the pair (upper, lower).")
    for value in values:
        check_value(name, value)
    return values[0], values[1]


def _blend(upper: float, lower: float, height: Doubles) -> Doubles:
    """Pass from one value at the height 1 to the other at -1, with no slope at either."""
    return (upper + lower) / 2 + (upper - lower) / 4 * height * (3 - height * height)


def _blended(name: str, given: UpperAndLower) -> Doubles:
    return _blend(*_halves(name, given), np.sin(_TAU))


def reshaped(
    boundary: Boundary, elongation: float | None, triangularity: UpperAndLower | None
) -> Boundary:
    """The boundary with that elongation or triangularity, and the same width and centre.

    One number for the triangularity is its mean, and keeps the difference between the halves.
    """
    if elongation is None and triangularity is None:
        return boundary
    box = boundary.box
    if elongation is not None:
        check_value("elongation", elongation)
        box = box._replace(half_height=elongation * box.half_width)
    x, y = boundary.box.coordinates(*boundary.points())
    old = new = -x[[y.argmax(), y.argmin()]]
    if triangularity is not None:
        new = np.array(_halves("triangularity", triangularity))
        new = new + (old - old.mean()) * (np.ndim(triangularity) == 0)
        for value in new:
            check_value("triangularity", value)
    if isinstance(boundary, MillerBoundary) and math.isclose(*new, abs_tol=1e-9):
        delta = boundary.delta if triangularity is None else math.asin(new[0])
        return replace(boundary, kappa=box.half_height / box.half_width, delta=delta)
    # This map of x keeps -1 and 1, and the order of all between, so the curve can't cross itself.
    upper, lower = (old - new) / (1 - old * new)
    shift = _blend(upper, lower, y)
    return PointBoundary(*box.position((x + shift) / (1 + shift * x), y))
