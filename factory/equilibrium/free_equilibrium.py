"""One solved free-boundary case."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import Field, FluxMap, GridMap
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary
from psiforge._src.factory.equilibrium.profiles import tabulated
from psiforge._src.factory.equilibrium.quantities import Coordinate
from psiforge._src.factory.equilibrium.separatrix import ON_SEPARATRIX, on_rays, trace_edge
from psiforge._src.factory.io.maps.storing import Surroundings
from psiforge._src.factory.machine.measurements import Measurements
from psiforge._src.factory.mesh.peak import Peak
from psiforge._src.factory.solver.free.level import positions
from psiforge._src.factory.solver.free.locating import Landmarks, locate
from psiforge._src.factory.solver.free.signals import signals_of
from psiforge._src.factory.solver.free.solution import MeshSolution
from psiforge._src.factory.solver.methods import on_flux_surfaces

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class FreeBoundaryEquilibrium(Equilibrium):
    """The whole flux of a machine's coils and plasma, and every quantity of an Equilibrium.

    `solve` and a model's `predict` return one for a FreeBoundaryCase. Here ψ is 0 at infinity, and
    `psi_boundary` on the plasma's edge. The flux and the field are known everywhere.

    Attributes:
        case: The FreeBoundaryCase that this solves.
        psi: The whole ψ [Wb/rad] over `case.machine.box`, as float32. `psi[i, j]` lies at `R[i]`,
            `Z[j]`.
        error_estimate: For the solver, the estimated largest error of ψ in the plasma, over the
            flux between the axis and the edge. For a surrogate, what its card's check estimates.
        source: What gave `psi`: "solver" or "surrogate".
        profile_scale: The factor λ by which the solver scaled both profiles to meet Ip.
        known_map: Unused here, as is `settled_case`.
        known_solution: The solver's own flux and current, on its mesh.

    Example:
        >>> import psiforge as pf
        >>> eq = pf.solve(pf.FreeBoundaryCase.example())
        >>> eq.topology, eq.x_points[0].round(1).tolist()
        ('single null', [1.4, -1.1])
    """

    case: FreeBoundaryCase  # type: ignore[assignment]
    known_solution: MeshSolution | None = None

    @cached_property
    def solution(self) -> MeshSolution:
        """The flux and the current on a mesh, from which the plasma's edge is found."""
        return self.known_solution or MeshSolution.through(self.case, self.psi)

    @cached_property
    def _landmarks(self) -> Landmarks:
        solution, Ip = self.solution, np.array([self.case.Ip], np.float64)
        return Landmarks.of(self.case.machine, solution.mesh, solution.plasmas, Ip)

    @property
    def psi_axis(self) -> float:
        """ψ on the magnetic axis [Wb/rad]. Its excess over `psi_boundary` has the sign of Ip."""
        return float(self._landmarks.psi_axis[0])

    @property
    def R_axis(self) -> float:
        """The major radius of the magnetic axis [m]."""
        return float(self._landmarks.R_axis[0])

    @property
    def Z_axis(self) -> float:
        """The height of the magnetic axis [m]."""
        return float(self._landmarks.Z_axis[0])

    @property
    def psi_boundary(self) -> float:
        """ψ on the last closed flux surface [Wb/rad]."""
        return float(self._landmarks.psi_boundary[0])

    @property
    def limited(self) -> bool:
        """Whether the limiter sets the plasma's edge, and not an X-point."""
        return bool(self._landmarks.limited[0])

    @property
    def topology(self) -> str:
        """One of "limited", "single null", and "double null" for two X-points within 0.01 in ψ̂."""
        return str(self._landmarks.topology[0])

    @property
    def x_points(self) -> Doubles:
        """Rows of R and Z [m] for up to four X-points in the limiter, with the innermost first."""
        points = self._landmarks.x_points[0]
        return points[~np.isnan(points[:, 0])]

    @property
    def R(self) -> Doubles:  # type: ignore[override]
        """The major radius of each row of `psi` [m], in even steps."""
        return self.case.machine.box.lines(*self.psi.shape)[0]

    @property
    def Z(self) -> Doubles:  # type: ignore[override]
        """The height of each column of `psi` [m], in even steps."""
        return self.case.machine.box.lines(*self.psi.shape)[1]

    @cached_property
    def inside(self) -> Flags:
        """Which points of `psi` lie inside the boundary, as an array of booleans."""
        return locate(self.case.machine, self.psi[None], np.array([self.case.Ip])).inside[0]

    def psi_at(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """Give the whole ψ at any points, also beyond the grid.

        Args:
            R: The points' major radii [m].
            Z: Their heights [m], which broadcast with R.

        Returns:
            ψ [Wb/rad].
        """
        return self.solution.flux_at(R, Z)

    def signals(self) -> Measurements:
        """Work out what the machine's flux loops and probes read, with no noise.

        Returns:
            Their signals, with the coils' currents, Ip and F_vacuum.
        """
        case, solution, Ip = self.case, self.solution, np.array([self.case.Ip], np.float64)
        shares, currents = solution.currents[None], case.current_vector[None]
        signals = signals_of(case.machine, solution.mesh, shares, Ip, currents)[0]
        flux_loops, probes = np.split(signals, [len(case.machine.flux_loops)])
        return Measurements(
            case.machine, flux_loops, probes, case.currents, case.Ip, F_vacuum=case.F_vacuum
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the flux, the separatrix and the X-points, with the coils and the limiter.

        Args:
            ax: The axes to draw on. By default they are those of a new pyplot figure.

        Returns:
            The axes.
        """
        from psiforge._src.factory.equilibrium.plot import draw_in_machine  # slow to import

        return draw_in_machine(self, ax)

    @cached_property
    def _above_edge(self) -> Field:
        """The interpolant of ψ less its value on the edge."""
        solution = self.solution
        return solution.field(solution.whole - np.float32(solution.plasmas["u_edge"][0]))

    def edge_towards(self, angles: ArrayLike) -> tuple[Doubles, Doubles]:
        """Find where rays from the magnetic axis leave the plasma.

        Args:
            angles: A flat list of the rays' angles [rad], from +R towards +Z.

        Returns:
            R and Z [m].
        """
        axis = self.R_axis, self.Z_axis
        points = on_rays(self._above_edge, axis, np.array(angles, np.float64, ndmin=1))[0]
        return points.real, points.imag

    @cached_property
    def edge_points(self) -> tuple[Doubles, Doubles]:
        """R and Z [m] of the traced points through which `boundary` runs, anticlockwise."""
        solution = self.solution
        plasma = solution.plasmas[0]
        levels, i, j = plasma["x_points"][: plasma["x_count"]].T
        is_corner = plasma["u_edge"] - levels < ON_SEPARATRIX * (
            plasma["u_axis"] - plasma["u_edge"]
        )
        corners = list(zip(*positions(solution.mesh, i[is_corner], j[is_corner]), strict=True))
        axis = positions(solution.mesh, plasma["i_axis"], plasma["j_axis"])
        return trace_edge(self._above_edge, axis, corners)  # type: ignore[arg-type]

    @cached_property
    def fixed_case(self) -> Case:
        """The fixed-boundary Case of this plasma, with the boundary that was found."""
        case, boundary = self.case, PointBoundary(*self.edge_points)
        B0 = None if case.F_vacuum is None else case.F_vacuum / boundary.box.R
        profiles = tabulated(case.profiles, case.machine.box.R)
        return Case(boundary, profiles, case.Ip, B0, case.edge_pressure)

    @cached_property
    def _inside_boundary(self) -> tuple[FluxMap, float | None]:
        """The interpolant of ψ - `psi_boundary` in the plasma, and the profiles' scale for it.

        A pedestal is narrower than a cell, so the solver's answer is resolved on flux surfaces.
        """
        if self.known_solution and (resolved := on_flux_surfaces(self.fixed_case)):
            return resolved.flux_map, resolved.profile_scale
        return self._map_beyond_boundary, self.profile_scale

    @property
    def _map_beyond_boundary(self) -> GridMap:
        field, plasma = self._above_edge, self.solution.plasmas[0]
        axis = map(float, field.box.coordinates(self.R_axis, self.Z_axis))
        peak = Peak(float(plasma["u_axis"] - plasma["u_edge"]), *axis)
        return GridMap(**vars(field), boundary=self.boundary, peak=peak)

    @property
    def flux_map(self) -> FluxMap:  # type: ignore[override]
        """The smooth interpolant of ψ - `psi_boundary` inside the plasma."""
        return self._inside_boundary[0]

    @cached_property
    def functions(self) -> FluxFunctions:  # type: ignore[override]
        """The functions of ψ̂ that lie behind `q`, `pressure` and `profiles`."""
        return FluxFunctions(self.fixed_case, *self._inside_boundary)

    def _slopes(self, R: Coordinate, Z: Coordinate) -> Doubles:
        slopes = np.array(super()._slopes(R, Z))
        R, Z = np.broadcast_arrays(*self._points(R, Z))
        outside = np.isnan(slopes[0])
        slopes[:, outside] = self.solution.slopes_at(R[outside], Z[outside])
        return slopes

    def _surroundings(self) -> Surroundings:
        machine = self.case.machine

        def flux(R: Doubles, Z: Doubles) -> tuple[Doubles, Flags]:
            R, Z = np.meshgrid(R, Z, indexing="ij")
            inside, own = self.flux_map.contains(R, Z), self.solution.field(self.solution.own)
            vacuum = np.tensordot(self.case.current_vector, machine.flux_table(R.shape), 1)
            psi = vacuum + own.derivatives(R, Z)[0] - self.psi_boundary
            psi[inside] = self.flux_map.derivatives(R[inside], Z[inside])[0]
            return psi, inside

        return Surroundings([machine.box], np.c_[machine.limiter, machine.limiter[:, 0]], flux)
