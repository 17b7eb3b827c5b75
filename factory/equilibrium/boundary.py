"""The plasma's boundary, and the paper's family of them."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.limits import check_clearance, check_value

CORNER = np.radians(40)  # an X-point turns by about 90°

_MILLER_ARCS = 64  # on the upper half; they stay within 3e-7 minor radii of the true curve
_TAU = np.linspace(0, np.pi, _MILLER_ARCS + 1)
_SIN, _COS = np.sin(_TAU).round(15), np.cos(_TAU)


class Box(NamedTuple):
    """A boundary's bounding box [m]."""

    R: float  # of its centre
    Z: float
    half_width: float
    half_height: float

    def coordinates(self, R: ArrayLike, Z: ArrayLike) -> tuple[Doubles, Doubles]:
        """Map points [m] to x and y, which run from -1 to 1 over the box and have one shape."""
        x = (np.asarray(R, np.float64) - self.R) / self.half_width
        y = (np.asarray(Z, np.float64) - self.Z) / self.half_height
        if x.shape != y.shape:
            x, y = np.broadcast_arrays(x, y)
        return x, y

    def position(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Map the box's coordinates x and y back to R and Z [m]."""
        return self.R + self.half_width * x, self.Z + self.half_height * y

    def lines(self, nR: int, nZ: int) -> tuple[Doubles, Doubles]:
        """R and Z [m] of an even grid over the box, with so many points each way."""
        return self.position(np.linspace(-1, 1, nR), np.linspace(-1, 1, nZ))


class Boundary:
    """A closed curve on which ψ = 0."""

    symmetric: bool = False  # If it is up-down symmetric, the outline is only its upper half.
    _box: Box
    _outline: Doubles

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>"

    @property
    def box(self) -> Box:
        """The bounding box [m]: its centre `R` and `Z`, its `half_width` and `half_height`."""
        return self._box

    @property
    def outline(self) -> Doubles:
        """The control points of the curve's cubic Bézier arcs, as rows of x and y.

        x and y run from -1 to 1 over the box. A symmetric boundary gives only its upper half.
        """
        # It is copied, since numba would compile every kernel again for a read-only array.
        return self._outline.copy()

    @property
    def whole_outline(self) -> Doubles:
        """The `outline` all the way round, also for a symmetric boundary."""
        outline = self.outline
        return np.hstack([outline, outline[:, -2::-1] * [[1], [-1]]]) if self.symmetric else outline

    def points(self, per_arc: int = 1) -> tuple[Doubles, Doubles]:
        """Sample the curve, anticlockwise and with the first point repeated last.

        Args:
            per_arc: How many points to take on each of its arcs, of which there are 128 or more.

        Returns:
            R and Z [m].
        """
        outline = self.whole_outline
        control = np.stack([outline[:, k : k - 3 or None : 3] for k in range(4)], axis=2)
        arcs = control @ _even_weights(per_arc)
        return self.box.position(*np.concatenate([arcs.reshape(2, -1), outline[:, :1]], axis=1))

    def summary(self) -> str:
        """The size and the shape in a few words, for a repr."""
        R0, _, a, height = self.box
        shape = f"elongation={height / a:.3g}, triangularity={round(self.triangularity, 3) + 0:g}"
        return f"R0={R0:.4g} m, a={a:.4g} m, {shape}"

    @property
    def triangularity(self) -> float:
        """The mean of the upper and the lower triangularity."""
        x, y = self.whole_outline[:, ::3]
        return float(-(x[y.argmax()] + x[y.argmin()]) / 2)

    def elements(self) -> tuple[Doubles, Doubles]:
        """The arcs' middles and their tangents there, for integrals round the curve.

        Returns:
            Two arrays of shape (2, arcs), both in the box's coordinates.
        """
        outline = self.whole_outline
        a, b, c, d = (outline[:, k : k - 3 or None : 3] for k in range(4))
        return (a + d + 3 * (b + c)) / 8, 0.75 * (d + c - b - a)

    @property
    def has_corner(self) -> bool:
        """Whether the curve turns by more than 40° at some point, as it does at an X-point."""
        R, Z = self.points()
        edges = np.diff(R + 1j * Z)
        return bool(len(corners_among(edges[abs(edges) > 1e-9 * self.box.half_width])))


def turns_between(edges: np.ndarray) -> Doubles:
    """The angle by which a closed path turns into each of its edges, which are complex numbers."""
    return abs(np.angle(edges / np.roll(edges, 1)))


def corners_among(edges: np.ndarray) -> np.ndarray:
    """The indices of the edges that start at a corner."""
    return np.flatnonzero(turns_between(edges) > CORNER)


def bezier_weights(t: Doubles) -> tuple[Doubles, ...]:
    """The weights of a cubic arc's four control points, at the parameters t from 0 to 1."""
    return (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3


@cache
def _even_weights(count: int) -> Doubles:
    return np.array(bezier_weights(np.arange(count) / count))


def bezier_chain(joints: np.ndarray, leaving: np.ndarray, arriving: np.ndarray) -> np.ndarray:
    """Control points along the last axis, from the joints and the arcs' slopes there."""
    control = np.empty((*joints.shape[:-1], 3 * joints.shape[-1] - 2), joints.dtype)
    control[..., ::3] = joints
    control[..., 1::3] = joints[..., :-1] + leaving / 3
    control[..., 2::3] = joints[..., 1:] - arriving / 3
    return control


def miller_outlines(delta: Doubles) -> Doubles:
    """The outline of a MillerBoundary for each δ."""
    angle = _TAU + delta[:, None] * _SIN
    joints, slopes = np.empty((2, len(delta), 2, len(_TAU)))
    joints[:, 0], joints[:, 1] = np.cos(angle), _SIN
    slopes[:, 0], slopes[:, 1] = -np.sin(angle) * (1 + delta[:, None] * _COS), _COS
    slopes *= np.pi / _MILLER_ARCS
    return bezier_chain(joints, slopes[..., :-1], slopes[..., 1:])


@lru_cache(maxsize=1)  # a solve and its flux surfaces ask four times
def _miller_outline(delta: float) -> Doubles:
    return miller_outlines(np.array([delta]))[0]


@dataclass(frozen=True)
class MillerBoundary(Boundary):
    """The paper's D-shaped boundary: R = R0 + a cos(τ + δ sin τ), Z = κ a sin τ.

    Args:
        R0: The major radius [m], from 0.001 to 100.
        a: The minor radius [m], below R0.
        kappa: The elongation κ, from 0.1 to 10.
        delta: δ, from -1 to 1. The geometric triangularity is sin δ.

    Raises:
        InputError: A value is outside its limits.

    Example:
        >>> import psiforge as pf
        >>> pf.MillerBoundary(R0=1.5, a=0.5, kappa=2, delta=0.3).box
        Box(R=1.5, Z=0.0, half_width=0.5, half_height=1.0)
    """

    R0: float
    a: float
    kappa: float
    delta: float

    symmetric = True

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_value(name, value)
        check_clearance(self.R0, self.a)

    @property
    def box(self) -> Box:
        return Box(float(self.R0), 0.0, float(self.a), float(self.kappa) * float(self.a))

    @property
    def outline(self) -> Doubles:
        return _miller_outline(float(self.delta)).copy()
