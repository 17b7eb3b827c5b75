"""What follows from ψ and the profiles, whatever gave ψ. docs/quantities.md has the definitions."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.checks import check_whole
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.limits import MU0

Coordinate = ArrayLike | None

_ON_BOUNDARY = 1e-3  # of the size; points of a polygon lie so near the curve


class Quantities:
    """Functions of ψ̂ take `psi_norm` or `rho_tor`. Fields take R and Z [m], or else the grid."""

    case: Case
    psi: Floats
    source: str
    flux_map: FluxMap
    functions: FluxFunctions
    R: Doubles
    Z: Doubles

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

    def B_R(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """[T]; NaN outside the boundary, where it depends on the coils."""
        R, psi = self._at(R, Z)
        return -psi[2] / R

    def B_Z(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """[T]; NaN outside the boundary."""
        R, psi = self._at(R, Z)
        return psi[1] / R

    def B_phi(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """[T]; the vacuum field outside the boundary."""
        R, psi = self._at(R, Z)
        return self.functions.F(self._normalised(psi[0])) / R

    def J_phi(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """[A/m²]; 0 outside the boundary."""
        R, psi = self._at(R, Z)
        pprime, ffprime = self.functions.sources(self._normalised(psi[0]))
        return np.isfinite(psi[0]) * (R * pprime + ffprime / (MU0 * R))

    def pressure(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """[Pa]"""
        return self.functions.pressure(self._levels(psi_norm, rho_tor))

    def F(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """R B_φ [T m]"""
        return self.functions.F(self._levels(psi_norm, rho_tor))

    def q(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """The safety factor, which is positive for any signs of Ip and B0."""
        return self.functions.q(self._levels(psi_norm, rho_tor))

    def shear(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """d ln q / d ln ρ_tor"""
        return self.functions.shear(self._levels(psi_norm, rho_tor))

    def profiles(
        self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None
    ) -> dict[str, Any]:
        """Every function of ψ̂ by its name, by default at 101 even values of ψ̂."""
        if psi_norm is None and rho_tor is None:
            psi_norm = np.linspace(0, 1, 101)
        return self.functions.table(self._levels(psi_norm, rho_tor))

    def flux_surface(
        self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None, points: int = 257
    ) -> tuple[Doubles, Doubles]:
        """R and Z [m] round each surface: anticlockwise, with the first point repeated last."""
        check_whole("points", points, 4, 100_000)
        wanted, flux_map = self._levels(psi_norm, rho_tor), self.flux_map
        levels, places = np.unique(wanted, return_inverse=True)
        dR, dZ = flux_map.reach(np.linspace(0, 2 * np.pi, points) % (2 * np.pi))
        s = flux_map.trace(flux_map.centre, dR, dZ, levels)[0]
        s[levels == 0], s[levels == 1] = 0, 1
        s = s[places].reshape(*wanted.shape, points)
        return flux_map.centre[0] + s * dR, flux_map.centre[1] + s * dZ

    @property
    def area(self) -> float:
        """Of the cross-section [m²]."""
        return self._sizes[0]

    @property
    def volume(self) -> float:
        """[m³]"""
        return self._sizes[1]

    @property
    def elongation(self) -> float:
        box = self.case.boundary.box
        return box.half_height / box.half_width

    @property
    def triangularity(self) -> float:
        """The mean of the upper and the lower one."""
        x, y = self.case.boundary.whole_outline[:, ::3]
        return float(-(x[y.argmax()] + x[y.argmin()]) / 2)

    @property
    def shafranov_shift(self) -> float:
        """From the centre of the boundary's box to the axis [m]."""
        return self.flux_map.axis[1] - self.case.boundary.box.R

    @property
    def toroidal_flux(self) -> float:
        """[Wb], with the sign of B0."""
        return float(self.functions.toroidal_flux(np.ones(())))

    @property
    def stored_energy(self) -> float:
        """3/2 ∫ p dV [J]"""
        return 1.5 * self.volume * self._mean_pressure

    @property
    def beta_p(self) -> float:
        return 2 * MU0 * self._mean_pressure / self._edge_field**2

    @property
    def beta_t(self) -> float:
        """As a fraction."""
        return 2 * MU0 * self._mean_pressure / self.functions.B0**2

    @property
    def beta_N(self) -> float:
        """[% m T / MA]"""
        a = self.case.boundary.box.half_width
        return 100 * self.beta_t * a * abs(self.functions.B0 / (1e-6 * self.case.Ip))

    @property
    def li1(self) -> float:
        return self.functions.poloidal_energy * 2 * MU0 / (self.volume * self._edge_field**2)

    @property
    def li3(self) -> float:
        return (
            4 * self.functions.poloidal_energy / (MU0 * self.case.Ip**2 * self.case.boundary.box.R)
        )

    @property
    def _edge_field(self) -> float:
        """The mean of B_p round the boundary [T]."""
        return MU0 * self.case.Ip / self._sizes[2]

    @cached_property
    def _mean_pressure(self) -> float:
        return self.case.edge_pressure + self.functions.pressure_integral / self.volume

    @cached_property
    def _sizes(self) -> tuple[float, float, float]:
        """The area, the volume and the perimeter, of a very fine polygon."""
        R, Z = self.case.boundary.points(per_arc=16)
        dR, dZ, middle = np.diff(R), np.diff(Z), (R[1:] + R[:-1]) / 2
        perimeter = np.sqrt(dR * dR + dZ * dZ).sum()
        return float(middle @ dZ), float(np.pi * middle**2 @ dZ), float(perimeter)

    def _at(self, R: Coordinate, Z: Coordinate) -> tuple[Doubles, Doubles]:
        """R, and the derivatives of ψ."""
        if R is None and Z is None:
            R, Z = self.R[:, None], self.Z
        if R is None or Z is None:
            raise InputError("Give both R and Z, or neither for the whole grid.")
        return np.asarray(R, np.float64), self.flux_map.inside(R, Z, np.nan, _ON_BOUNDARY)

    def _normalised(self, psi: Doubles) -> Doubles:
        return np.clip(1 - np.nan_to_num(psi) / self.flux_map.axis[0], 0, 1)

    def _levels(self, psi_norm: Coordinate, rho_tor: Coordinate) -> Doubles:
        if (psi_norm is None) == (rho_tor is None):
            raise InputError("Give either the normalised flux or rho_tor, as in q(0.95).")
        name, given = ("psi_norm", psi_norm) if rho_tor is None else ("rho_tor", rho_tor)
        values = np.asarray(given, np.float64)
        if len(beyond := values[~(abs(values - 0.5) <= 0.5 + 1e-9)]):
            raise InputError(f"{name} = {beyond[0]:g} must be from 0 on the axis to 1 at the edge.")
        values = np.clip(values, 0, 1)
        return np.asarray(values if rho_tor is None else self.functions.psi_norm_at(values))
