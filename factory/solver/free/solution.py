"""One plasma's flux on a mesh, and the whole field that follows from it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._base.errors import NoEquilibriumError
from psiforge._src.factory.equilibrium.flux_map import Field
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.machine.greens import loop_field, loop_flux
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.solver.free.level import Mesh, cells
from psiforge._src.factory.solver.free.locating import currents_in, padded, search


class MeshSolution(NamedTuple):
    """Fluxes are u = ψ / (μ0 Ip) at the mesh's nodes."""

    case: FreeBoundaryCase
    mesh: Mesh
    own: Floats  # of the plasma alone
    whole: Floats
    currents: Floats  # each node's share of Ip
    plasmas: Records  # of one row

    @classmethod
    def through(cls, case: FreeBoundaryCase, psi: Floats) -> "MeshSolution":
        """From a map of the whole flux [Wb/rad] over the machine's box, such as a network gives."""
        machine, scale = case.machine, 1 / (MU0 * case.Ip)
        mesh, plasmas, _ = search(machine, psi[None], np.array([case.Ip], np.float64))
        if np.isnan(plasmas["u_edge"][0]):
            raise NoEquilibriumError("This ψ has no closed flux surfaces inside the limiter.")
        vacuum = np.tensordot(case.current_vector, machine.flux_table(psi.shape), 1)
        own, whole = (padded(mesh, np.array(u, np.float32), scale) for u in (psi - vacuum, psi))
        currents = currents_in(mesh, whole, case.profiles.table(machine.box.R), plasmas)
        return cls(case, mesh, own, whole, currents, plasmas)

    def field(self, u: Floats) -> Field:
        """The interpolant, in Wb/rad, of a flux at the nodes."""
        return Field(self.case.machine.box, self.mesh.grid, u, MU0 * self.case.Ip)

    def flux_at(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ [Wb/rad] anywhere."""
        return self._at(R, Z, slopes=False)[0]

    def slopes_at(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ_R / R and ψ_Z / R [T] anywhere, along a new first axis."""
        return self._at(R, Z, slopes=True)

    def _at(self, R: ArrayLike, Z: ArrayLike, slopes: bool) -> Doubles:
        """Outside the plasma the coils' part is exact, and outside the box the plasma's is too."""
        R, Z = np.broadcast_arrays(np.asarray(R, np.float64), np.asarray(Z, np.float64))
        machine, mesh = self.case.machine, self.mesh
        values = np.full((1 + slopes, *R.shape), np.nan)
        in_box = np.abs(machine.box.coordinates(R, Z)).max(0) <= 1 + 1e-9
        i, j = (np.rint(np.where(in_box, at, 0)).astype(int) + MARGIN for at in cells(mesh, R, Z))
        in_plasma = in_box & (self.currents[j * len(mesh.R) + i] != 0)
        in_vacuum = (R >= 0) & np.isfinite(R + Z) & ~in_plasma

        def interpolated(u: Floats, where: np.ndarray) -> Doubles:
            found = self.field(u).derivatives(R[where], Z[where])
            return found[1:3] / R[where] if slopes else found[:1]

        def as_slopes(field: Doubles) -> Doubles:
            return np.array([field[1], -field[0]])

        values[:, in_plasma] = interpolated(self.whole, in_plasma)
        if not in_vacuum.any():
            return values
        values[:, in_box & in_vacuum] = interpolated(self.own, in_box & in_vacuum)
        nodes, far = np.flatnonzero(self.currents), in_vacuum & ~in_box
        rows, columns = np.divmod(nodes, len(mesh.R))
        loops = mesh.R[columns], mesh.Z[rows], self.case.Ip * self.currents[nodes]
        points, currents = (R[in_vacuum], Z[in_vacuum]), self.case.current_vector
        if slopes:
            values[:, far] = as_slopes(loop_field(R[far], Z[far], *loops))
            values[:, in_vacuum] += as_slopes(currents @ machine.coil_field(*points))
        else:
            values[:, far] = loop_flux(R[far], Z[far], *loops)
            values[:, in_vacuum] += currents @ machine.coil_flux(*points)
        return values
