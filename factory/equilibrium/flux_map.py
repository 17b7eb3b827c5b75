"""The smooth interpolant of ψ that an equilibrium holds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from factory.arrays import Doubles, Floats
from factory.equilibrium.boundary import Boundary
from factory.mesh.fitting import fit_nodes
from factory.mesh.grid import Grid
from factory.mesh.interpolation import sample
from factory.mesh.outline import contains
from factory.mesh.peak import Peak


@dataclass(frozen=True)
class FluxMap:
    """Nodal values that go on past the boundary, so that ψ has no kink there."""

    boundary: Boundary
    grid: Grid
    values: Floats  # ψ / unit, positive inside
    unit: float  # [Wb/rad]
    peak: Peak

    @classmethod
    def through(cls, boundary: Boundary, psi: Floats, sign: float) -> "FluxMap":
        """The interpolant of psi[i, j] over the boundary's box, which has that sign inside."""
        outline, symmetric = boundary.outline, boundary.symmetric
        if symmetric and psi.shape[1] % 2 == 0:  # no row lies on the midplane
            outline, symmetric = np.c_[outline, outline[:, -2::-1] * [[1], [-1]]], False
        values = np.ascontiguousarray(psi * np.float32(sign))
        grid, extended, peak = fit_nodes(np.ascontiguousarray(outline), symmetric, values)
        return cls(boundary, grid, extended, sign, peak)

    @property
    def axis(self) -> tuple[float, float, float]:
        """ψ [Wb/rad], R and Z [m] on the magnetic axis."""
        box, peak = self.boundary.box, self.peak
        return (
            self.unit * peak.value,
            box.R + box.half_width * peak.x,
            box.Z + box.half_height * peak.y,
        )

    def __call__(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """ψ [Wb/rad] at points [m], and 0 outside the boundary."""
        box = self.boundary.box
        x, y = np.broadcast_arrays(
            (np.asarray(R, np.float64) - box.R) / box.half_width,
            (np.asarray(Z, np.float64) - box.Z) / box.half_height,
        )
        inside = contains(
            self.boundary.outline, self.boundary.symmetric, x.flatten(), y.flatten()
        ).reshape(x.shape)
        psi = np.where(np.isnan(x) | np.isnan(y), np.nan, 0.0)
        psi[inside] = self.unit * sample(self.grid, self.values, x[inside], y[inside])
        return psi[()]
