"""The smooth interpolant of ψ that an equilibrium holds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, Box
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.outline_measures import steps_to
from psiforge._src.factory.equilibrium.rays import level_point, trace_rays
from psiforge._src.factory.mesh.fitting import fit_nodes
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.mesh.interpolation import sample
from psiforge._src.factory.mesh.outline import contains
from psiforge._src.factory.mesh.peak import Peak

Point = tuple[float, float]  # R and Z [m]


@dataclass(frozen=True)
class Field:
    """ψ over a box, twice differentiable, and with no regard to any boundary."""

    box: Box
    grid: Grid
    values: Floats  # ψ / unit, positive inside the plasma
    unit: float  # [Wb/rad]

    def derivatives(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ, ψ_R, ψ_Z, ψ_RR, ψ_RZ and ψ_ZZ, along a new first axis."""
        (x, y), (_, _, w, h) = self.box.coordinates(R, Z), self.box
        scales = self.unit / np.array([1, w, h, w * w, w * h, h * h])
        found = sample(self.grid, self.values, x.flatten(), y.flatten()) * scales[:, None]
        return found.reshape(6, *x.shape)

    def stationary_point(self, start: Point) -> Point | None:
        """The axis or the X-point that Newton's method finds, within the box."""
        R, Z, w, h = self.box
        x, y = level_point(self.grid, self.values, (start[0] - R) / w, (start[1] - Z) / h)
        return None if math.isnan(x) else (R + w * x, Z + h * y)

    def trace(self, axis: Point, dR: Doubles, dZ: Doubles, psi_norm: Doubles) -> Doubles:
        """(3, levels, rays): s, ψ_R and ψ_Z where axis + s (dR, dZ) meets each of the rising ψ̂."""
        R, Z, w, h = self.box
        rays = float(axis[0] - R) / w, float(axis[1] - Z) / h, dR / w, dZ / h
        scales = self.unit / w, self.unit / h
        return trace_rays(self.grid, self.values, *rays, np.sqrt(psi_norm), *scales)


class FluxMap(ABC):
    """ψ inside a boundary. A subclass says how it is held."""

    box: Box
    unit: float  # [Wb/rad]
    boundary: Boundary
    peak: Peak  # ψ / unit on the axis, and its place in the box

    @abstractmethod
    def derivatives(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ, ψ_R, ψ_Z, ψ_RR, ψ_RZ and ψ_ZZ, along a new first axis."""

    @abstractmethod
    def trace(self, axis: Point, dR: Doubles, dZ: Doubles, psi_norm: Doubles) -> Doubles:
        """(3, levels, rays): s, ψ_R and ψ_Z where axis + s (dR, dZ) meets each of the rising ψ̂."""

    @cached_property
    def centre(self) -> Point:
        """R and Z [m] of the axis, to the last digit, as the surfaces that shrink onto it need."""
        return self.axis[1:]

    @property
    def symmetric(self) -> bool:
        """Whether ψ is the same above and below the midplane."""
        return self.boundary.symmetric

    @cached_property
    def outline(self) -> Doubles:
        """The boundary's whole outline."""
        return self.boundary.whole_outline

    @property
    def axis(self) -> tuple[float, float, float]:
        """ψ [Wb/rad], R and Z [m] on the magnetic axis."""
        return self.unit * self.peak.value, *self.box.position(self.peak.x, self.peak.y)

    def contains(self, R: ArrayLike, Z: ArrayLike, margin: float = 0) -> Flags:
        """Which points lie inside the boundary, once it has grown by that share of its size."""
        boundary = self.boundary
        x, y = (part / (1 + margin) for part in boundary.box.coordinates(R, Z))
        return contains(boundary.outline, boundary.symmetric, x.flatten(), y.flatten()).reshape(
            x.shape
        )

    def inside(self, R: ArrayLike, Z: ArrayLike, outside: float, margin: float = 0) -> Doubles:
        """ψ and its derivatives at points, with the value `outside` beyond the boundary."""
        R, Z = np.broadcast_arrays(np.asarray(R, np.float64), np.asarray(Z, np.float64))
        within = self.contains(R, Z, margin)
        values = np.stack([np.where(np.isnan(R) | np.isnan(Z), np.nan, outside)] * 6)
        values[:, within] = self.derivatives(R[within], Z[within])
        return values

    def __call__(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ [Wb/rad] at points [m], and 0 outside the boundary."""
        return self.inside(R, Z, 0.0)[0]

    def enclosed_current(self) -> float:
        """The plasma current [A], by Ampère's law round the boundary."""
        (middles, (dx, dy)), box = self.boundary.elements(), self.boundary.box
        R, Z = box.position(*middles)
        _, psi_R, psi_Z, *_ = self.derivatives(R, Z)
        return float((psi_Z * box.half_width * dx - psi_R * box.half_height * dy) @ (1 / R) / MU0)

    def reach(self, angles: Doubles) -> Doubles:
        """Rows of the steps in R and Z from the axis to the boundary, by the angle in its box."""
        (R_axis, Z_axis), (R, Z, w, h) = self.centre, self.boundary.box
        steps, visible = steps_to(self.outline, (R_axis - R) / w, (Z_axis - Z) / h, angles)
        if not visible:
            raise InputError(
                "Flux surfaces need a boundary that can all be seen from the magnetic axis. "
                "This one folds back behind itself, so only ψ and the fields are known."
            )
        steps[0] *= w
        steps[1] *= h
        return steps


@dataclass(frozen=True)
class GridMap(Field, FluxMap):
    """ψ on a grid. The nodes' values go on past the boundary, so that ψ has no kink there."""

    boundary: Boundary
    peak: Peak

    @classmethod
    def through(
        cls, boundary: Boundary, psi: Floats, sign: float, box: Box | None = None
    ) -> "GridMap":
        """The interpolant of psi[i, j], which has that sign inside and is ignored outside.

        It covers the boundary's own box, unless a larger one is given.
        """
        # The upper half can stand for the whole only if a row lies on the midplane.
        symmetric = boundary.symmetric and psi.shape[1] % 2 == 1 and box is None
        outline = boundary.outline if symmetric else boundary.whole_outline
        if box:
            outline = np.array(box.coordinates(*boundary.box.position(*outline)))
        values = np.ascontiguousarray(psi * np.float32(sign))
        grid, extended, peak = fit_nodes(np.ascontiguousarray(outline), symmetric, values)
        return cls(box or boundary.box, grid, extended, sign, boundary, peak)

    @property
    def symmetric(self) -> bool:
        return self.grid.symmetric

    @cached_property
    def centre(self) -> Point:
        """R and Z [m] of the axis, refined by Newton's method."""
        return self.stationary_point(self.axis[1:]) or self.axis[1:]
