"""The plasma's boundary, and the paper's family of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from factory.arrays import Doubles
from factory.equilibrium.limits import check_clearance, check_value

_MILLER_ARCS = 64  # on the upper half; they stay within 3e-7 minor radii of the true curve
_TAU = np.linspace(0, np.pi, _MILLER_ARCS + 1)
_SIN, _COS = np.sin(_TAU).round(15), np.cos(_TAU)


class Box(NamedTuple):
    """A boundary's bounding box [m]."""

    R: float  # of its centre
    Z: float
    half_width: float
    half_height: float


class Boundary(ABC):
    """A closed curve on which ψ = 0."""

    symmetric: bool = False  # up-down, in which case the outline is the upper half

    @property
    @abstractmethod
    def box(self) -> Box: ...

    @property
    @abstractmethod
    def outline(self) -> Doubles:
        """The curve in its box's coordinates; see factory.mesh.outline."""

    def points(self) -> tuple[Doubles, Doubles]:
        """R and Z [m] of points on the curve, anticlockwise, with the first repeated last."""
        x, y = self.outline[:, ::3]
        if self.symmetric:
            x, y = np.r_[x, x[-2::-1]], np.r_[y, -y[-2::-1]]
        box = self.box
        return box.R + box.half_width * x, box.Z + box.half_height * y


def bezier_chain(joints: Doubles, leaving: Doubles, arriving: Doubles) -> Doubles:
    """Control points along the last axis, from the joints and the arcs' slopes there."""
    control = np.empty((*joints.shape[:-1], 3 * joints.shape[-1] - 2))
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
        return miller_outlines(np.array([self.delta], np.float64))[0]
