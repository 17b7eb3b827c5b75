"""One solved case."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Floats
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap, GridMap
from psiforge._src.factory.equilibrium.quantities import Quantities
from psiforge._src.factory.io.geqdsk.writing import geqdsk_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from psiforge._base.storage.location import Location, PathLike


@dataclass(frozen=True, eq=False)
class Equilibrium(Quantities):
    case: Case
    psi: Floats = field(repr=False)  # [Wb/rad] at R[i], Z[j]; 0 outside the boundary
    error_estimate: float  # relative L2
    source: str  # "solver", "surrogate" or "file"
    # What the solver scaled both profiles by to meet Ip; after Case.from_profiles, the current's.
    profile_scale: float | None = None
    known_map: FluxMap | None = field(default=None, repr=False)  # the solver's or the file's own
    tabulated_case: Case | None = field(default=None, repr=False)  # from_profiles, as p′ and FF′

    @cached_property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The one interpolant of ψ, from which all else comes."""
        return self.known_map or GridMap.through(
            self.case.boundary, self.psi, np.sign(self.case.Ip)
        )

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        if self.tabulated_case:
            return FluxFunctions(self.tabulated_case, self.flux_map, 1.0)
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
        from psiforge._base.storage.protection import write_output  # pyarrow is slow to import

        write_output(path, geqdsk_text(self, cocos, grid, positive).encode())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the flux surfaces, on a new pyplot figure unless axes are given."""
        from psiforge._src.factory.equilibrium.plot import draw_flux  # matplotlib is slow to import

        return draw_flux(self, ax)
