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
        """x and y, which run from -1 to 1 over it, with one shape."""
        x = (np.asarray(R, np.float64) - self.R) / self.half_width
        y = (np.asarray(Z, np.float64) - self.Z) / self.half_height
        if x.shape != y.shape:
            x, y = np.broadcast_arrays(x, y)
        return x, y

    def position(self, x: Any, y: Any) -> tuple[Any, Any]:
        return self.R + self.half_width * x, self.Z + self.half_height * y

    def lines(self, nR: int, nZ: int) -> tuple[Doubles, Doubles]:
        """R and Z of a grid over it."""
        return self.position(np.linspace(-1, 1, nR), np.linspace(-1, 1, nZ))


class Boundary:
    """A closed curve on which ψ = 0."""

    symmetric: bool = False  # up-down, in which case the outline is the upper half
    _box: Box
    _outline: Doubles

    @property
    def box(self) -> Box:
        return self._box

    @property
    def outline(self) -> Doubles:
        """The curve in its box's coordinates; see factory/mesh/outline.py."""
        # A copy, since numba would compile every kernel again for a read-only array.
        return self._outline.copy()

    @property
    def whole_outline(self) -> Doubles:
        outline = self.outline
        return np.hstack([outline, outline[:, -2::-1] * [[1], [-1]]]) if self.symmetric else outline

    def points(self, per_arc: int = 1) -> tuple[Doubles, Doubles]:
        """R and Z [m] of points on the curve, anticlockwise, with the first repeated last."""
        outline = self.whole_outline
        control = np.stack([outline[:, k : k - 3 or None : 3] for k in range(4)], axis=2)
        arcs = control @ _even_weights(per_arc)
        return self.box.position(*np.concatenate([arcs.reshape(2, -1), outline[:, :1]], axis=1))

    def elements(self) -> tuple[Doubles, Doubles]:
        """(2, arcs) each: the middles of the arcs and their tangents, to integrate round the curve.

        Both are in the box's coordinates.
        """
        outline = self.whole_outline
        a, b, c, d = (outline[:, k : k - 3 or None : 3] for k in range(4))
        return (a + d + 3 * (b + c)) / 8, 0.75 * (d + c - b - a)

    @property
    def has_corner(self) -> bool:
        R, Z = self.points()
        edges = np.diff(R + 1j * Z)
        return bool(len(corners_among(edges[abs(edges) > 1e-9 * self.box.half_width])))


def turns_between(edges: np.ndarray) -> Doubles:
    """The angle by which a closed path turns into each of its edges, which are complex numbers."""
    return abs(np.angle(edges / np.roll(edges, 1)))


def corners_among(edges: np.ndarray) -> np.ndarray:
    """The edges that start at a corner."""
    return np.flatnonzero(turns_between(edges) > CORNER)


def bezier_weights(t: Doubles) -> tuple[Doubles, ...]:
    """Of an arc's four control points."""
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
    """One outline for each triangularity."""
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
    """R = R0 + a cos(τ + δ sin τ), Z = κ a sin τ."""

    R0: float  # major radius [m]
    a: float  # minor radius [m]
    kappa: float  # elongation
    delta: float  # the geometric triangularity is sin δ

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
