"""One solved case."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from factory.arrays import Doubles, Flags, Floats
from factory.equilibrium.case import Case
from factory.equilibrium.flux_functions import FluxFunctions
from factory.equilibrium.flux_map import FluxMap, GridMap
from factory.equilibrium.geqdsk.writing import geqdsk_text
from factory.equilibrium.quantities import Quantities

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from factory.storage import Location, PathLike


@dataclass(frozen=True, eq=False)
class Equilibrium(Quantities):
    case: Case
    psi: Floats = field(repr=False)  # [Wb/rad] at R[i], Z[j]; 0 outside the boundary
    error_estimate: float  # relative L2
    source: str  # "solver", "surrogate" or "file"
    # What the solver scaled both profiles by to meet Ip; after Case.from_profiles, the current's.
    profile_scale: float | None = None
    known_map: FluxMap | None = field(default=None, repr=False)  # the solver's or the file's own
    settled_case: Case | None = field(default=None, repr=False)  # from_profiles, as p′ and FF′

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The one interpolant of ψ, from which all else comes."""
        return self.known_map or GridMap.through(
            self.case.boundary, self.psi, np.sign(self.case.Ip)
        )

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        if self.settled_case:
            return FluxFunctions(self.settled_case, self.flux_map, 1.0)
        return FluxFunctions(self.case, self.flux_map, self.profile_scale)

    @property
    def R(self) -> Doubles:  # type: ignore[override]
        """[m]"""
        return (self.known_map or self.case.boundary).box.lines(*self.psi.shape)[0]

    @property
    def Z(self) -> Doubles:  # type: ignore[override]
        """[m]"""
        return (self.known_map or self.case.boundary).box.lines(*self.psi.shape)[1]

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

    def write_geqdsk(
        self,
        path: "PathLike | Location",
        cocos: int = 1,
        grid: tuple[int, int] | None = None,
        positive: bool = False,
    ) -> None:
        """Write a G-EQDSK file in that COCOS. The case needs a B0.

        `grid` counts the file's points in R and Z. By default it is 129 x 129, or finer where a
        pedestal needs it. `positive` drops the directions of Ip and B0, for codes that take only
        positive ones.
        """
        from factory.protection import write_output  # pyarrow is slow to import

        write_output(path, geqdsk_text(self, cocos, grid, positive).encode())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the flux surfaces, on a new pyplot figure unless axes are given."""
        from factory.equilibrium.plot import draw_flux  # matplotlib is slow to import

        return draw_flux(self, ax)
