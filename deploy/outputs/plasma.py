"""What both kinds of boundary give: the axis, the edge, and the flux surfaces between them."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor
from psiforge._src.deploy.outputs.grid_map import GridMap, Stationary
from psiforge._src.deploy.outputs.outline import POINTS, Outline, along_sides
from psiforge._src.deploy.outputs.rays import Rays

# The surfaces' ψ̂: Chebyshev's points beyond the axis, and then that of q95.
NODES = np.sin(np.linspace(0, np.pi / 2, 12)[1:]) ** 2
LEVELS = np.r_[NODES, 0.95]
# From the first three surfaces on to the axis: along a straight line, and as suits the shapes in
# networks' maps of made-up cases, whose innermost surface is the least exact.
_ONWARD = np.array([NODES[1], -NODES[0], 0]) / (NODES[1] - NODES[0])
_FITTED_ONWARD = np.array([0.9, 0.58, -0.48])


class Plasma(ABC):
    """The plasma in a flux map. Each part is added to the graph only if it is asked for."""

    def __init__(self, flux: GridMap, ray_count: int) -> None:
        """The rays run from the axis to so many of the outline's points."""
        self.flux, self.ray_count = flux, ray_count

    @property
    @abstractmethod
    def axis(self) -> Stationary: ...

    @property
    @abstractmethod
    def psi_boundary(self) -> Tensor: ...

    @property
    @abstractmethod
    def outline(self) -> Outline: ...

    @property
    @abstractmethod
    def rays(self) -> tuple[Rays, Tensor, Tensor]:
        """The flux on them, and the extent of each in R and Z [m]."""

    @abstractmethod
    def at_points(self, points: Doubles) -> tuple[Tensor, Tensor, Tensor]:
        """ψ [Wb/rad], B_R and B_Z [T] at rows of R and Z [m]."""

    @property
    def depth(self) -> Tensor:
        """ψ on the axis less that on the boundary."""
        return self.axis.psi - self.psi_boundary

    @cached_property
    def on_boundary(self) -> tuple[Tensor, Tensor, Tensor]:
        """ψ, B_R and B_Z at every second point of the outline, if the map goes on beyond it."""
        i, j = self.flux.place(*(each[::2] for each in self.outline))
        patch = self.flux.patch(i, j)
        return patch.at(i, j), *self.flux.field(patch, i, j)

    @cached_property
    def surfaces(self) -> "Surfaces":
        return Surfaces(self)


class Surfaces:
    """Where the rays cross the LEVELS, as arrays of (levels, rays)."""

    def __init__(self, plasma: Plasma) -> None:
        rays, dR, dZ = plasma.rays
        self._count = count = plasma.ray_count
        self.R_axis, Z_axis = plasma.flux.metres(plasma.axis.i, plasma.axis.j)
        s = rays.crossing(LEVELS[:, None], 2)
        # The boundary is known better than the polynomials give it, where ψ has no slope.
        R, Z = plasma.outline.R - self.R_axis, plasma.outline.Z - Z_axis
        ends, (along_R, along_Z) = np.s_[:: POINTS // count], plasma.outline.steps(count)
        edge = (R[ends] * dR + Z[ends] * dZ) / (dR * dR + dZ * dZ)
        s = f.where(LEVELS[:, None] == 1, edge, s)
        self.slope = rays.at(s)[1] * s  # of ψ̂, by the logarithm of the distance
        self.dR, self.dZ = s * dR, s * dZ  # from the axis
        self.R = self.R_axis + self.dR
        # Twice the area of each ray's wedge, up to each surface.
        self.wedges = s * s * ((R[ends] * along_Z - Z[ends] * along_R) / (edge * edge))

    @property
    def volumes(self) -> Tensor:
        """Within each surface [m³]."""
        return np.pi * (self.wedges * (self.R_axis + 2 / 3 * self.dR)).sum(1)

    @property
    def inverse_radii(self) -> Tensor:
        """∫ dA / R within each surface [m]."""
        z = self.dR / self.R_axis
        series = f.polynomial([(-1) ** k / (k + 2) for k in range(6)], z)
        share = f.where(abs(z) < 0.15, series, (z - f.log(1 + z)) / (z * z))
        return (self.wedges * share).sum(1) / self.R_axis

    def field_terms(self, levels: slice) -> tuple[Tensor, Tensor]:
        """Each ray's part of ∮ B_R dR and of ∮ B_Z dZ on those surfaces, for a depth of -1."""
        dR, dZ = (x[levels] @ along_sides(self._count, self._count, 1) for x in (self.dR, self.dZ))
        wedges = self.dR[levels] * dZ - self.dZ[levels] * dR
        factor = self.slope[levels] / (self.R[levels] * wedges)
        return dR * dR * factor, dZ * dZ * factor

    @property
    def q95_times_depth_over_F(self) -> Tensor:
        return (self.wedges[-1] / (self.R[-1] * self.slope[-1])).sum() / (2 * np.pi)

    @property
    def core_area(self) -> Tensor:
        """The area [m²] for a step of ψ̂ on the axis."""
        return (self.wedges[:3].sum(1) / (2 * NODES[:3])) @ _ONWARD

    @property
    def flatness(self) -> tuple[Tensor, Tensor]:
        """κ + 1 / κ on the axis, and of the innermost surface."""
        wedges, dR, dZ = self.wedges[:3], self.dR[:3], self.dZ[:3]
        RR, RZ, ZZ = ((wedges * a * b).sum(1) for a, b in ((dR, dR), (dR, dZ), (dZ, dZ)))
        values = (RR + ZZ) / f.sqrt(RR * ZZ - RZ * RZ)
        return values @ _FITTED_ONWARD, values[0]
