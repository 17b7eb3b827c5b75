"""One solved case."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from factory.arrays import Doubles, Flags, Floats
from factory.equilibrium.case import Case
from factory.equilibrium.flux_map import FluxMap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def grid_line(centre: float | Doubles, half: float | Doubles, points: int) -> Doubles:
    """Evenly spaced coordinates across a box, or a row of them for each of many boxes."""
    return np.asarray(centre)[..., None] + np.asarray(half)[..., None] * np.linspace(-1, 1, points)


@dataclass(frozen=True, eq=False)
class Equilibrium:
    case: Case
    psi: Floats = field(repr=False)  # [Wb/rad] at R[i], Z[j]; 0 outside the boundary
    error_estimate: float  # relative L2
    source: str  # "solver" or "surrogate"
    profile_scale: float | None = None  # λ, by which the solver scaled both profiles to meet Ip
    solver_map: FluxMap | None = field(default=None, repr=False)  # on the solver's own grid

    @cached_property
    def flux_map(self) -> FluxMap:
        """The one interpolant of ψ, from which the axis and `psi_at` come."""
        return self.solver_map or FluxMap.through(
            self.case.boundary, self.psi, np.sign(self.case.Ip)
        )

    @property
    def R(self) -> Doubles:
        """[m]"""
        box = self.case.boundary.box
        return grid_line(box.R, box.half_width, self.psi.shape[0])

    @property
    def Z(self) -> Doubles:
        """[m]"""
        box = self.case.boundary.box
        return grid_line(box.Z, box.half_height, self.psi.shape[1])

    @property
    def inside(self) -> Flags:
        """Which grid points lie inside the boundary."""
        return self.psi.astype(np.bool_)

    @property
    def psi_axis(self) -> float:
        """[Wb/rad]"""
        return self.flux_map.axis[0]

    @property
    def R_axis(self) -> float:
        """[m]"""
        return self.flux_map.axis[1]

    @property
    def Z_axis(self) -> float:
        """[m]"""
        return self.flux_map.axis[2]

    def psi_at(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ [Wb/rad] at any points, and 0 outside the boundary. R and Z [m] broadcast."""
        return self.flux_map(R, Z)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the flux surfaces, on a new pyplot figure unless axes are given."""
        from factory.equilibrium.plot import draw_flux  # matplotlib is slow to import

        return draw_flux(self, ax)
