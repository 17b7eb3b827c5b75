"""The quantities of the whole plasma. docs/quantities.md has the definitions."""

import math
from functools import cached_property

from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Boundary, Box
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.outline_measures import sizes_of

SCALARS = (
    *("Ip", "B0", "psi_axis", "psi_boundary", "R_axis", "Z_axis", "shafranov_shift"),
    *("major_radius", "minor_radius", "elongation", "triangularity", "area", "volume"),
    *("stored_energy", "beta_p", "beta_t", "beta_N", "li1", "li3"),
    *("q_axis", "q_min", "q95", "toroidal_flux"),
)


class Scalars:
    """The quantities of an Equilibrium that are one number each."""

    case: Case
    settled_case: Case | None
    flux_map: FluxMap
    functions: FluxFunctions

    @property
    def fixed_case(self) -> Case:
        """The fixed-boundary Case of this plasma: its boundary, its profiles and its current."""
        return self.case

    @property
    def boundary(self) -> Boundary:
        """The last closed flux surface. Its `points()` gives R and Z [m]."""
        return self.fixed_case.boundary

    @property
    def Ip(self) -> float:
        """The plasma current [A]."""
        return float((self.settled_case or self.case).Ip)

    @property
    def B0(self) -> float:
        """The vacuum toroidal field at `major_radius` [T]. The case needs one."""
        return self.functions.B0

    @property
    def psi_boundary(self) -> float:
        """ψ on the boundary [Wb/rad], which is 0 if the boundary is fixed."""
        return 0.0

    @property
    def psi_axis(self) -> float:
        """ψ on the magnetic axis [Wb/rad]. It has the sign of Ip."""
        return self.flux_map.axis[0]

    @property
    def R_axis(self) -> float:
        """The major radius of the magnetic axis [m]."""
        return self.flux_map.axis[1]

    @property
    def Z_axis(self) -> float:
        """The height of the magnetic axis [m]."""
        return self.flux_map.axis[2]

    def scalars(self) -> dict[str, float]:
        """Gather every quantity of the whole plasma.

        Returns:
            Numbers under their attributes' names: Ip, B0, psi_axis, psi_boundary, R_axis, Z_axis,
            shafranov_shift, major_radius, minor_radius, elongation, triangularity, area, volume,
            stored_energy, beta_p, beta_t, beta_N, li1, li3, q_axis, q_min, q95 and toroidal_flux.
            One that this equilibrium lacks, such as q95 without a B0, is NaN. Its attribute then
            raises an error that says why.

        Example:
            >>> import psiforge as pf
            >>> case = pf.Case.parametric(
            ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
            ... )
            >>> round(pf.solve(case).scalars()["q95"], 1)
            4.1
        """
        row = {}
        for name in SCALARS:
            try:
                row[name] = float(getattr(self, name))
            except InputError:
                row[name] = math.nan
        return row

    @property
    def q_axis(self) -> float:
        """The safety factor on the magnetic axis."""
        return self._safety_factors[0]

    @property
    def q_min(self) -> float:
        """The least safety factor, which lies off the axis if the shear is reversed."""
        return self._safety_factors[1]

    @property
    def q95(self) -> float:
        """The safety factor at ψ̂ = 0.95."""
        return self._safety_factors[2]

    @property
    def major_radius(self) -> float:
        """R0, the centre of the boundary's box [m]."""
        return self._box.R

    @property
    def minor_radius(self) -> float:
        """a, half the boundary's width [m]."""
        return self._box.half_width

    @property
    def area(self) -> float:
        """The area of the plasma's poloidal cross-section [m²]."""
        return self._sizes[0]

    @property
    def volume(self) -> float:
        """The plasma's volume [m³]."""
        return self._sizes[1]

    @property
    def elongation(self) -> float:
        """The boundary's height over its width."""
        box = self._box
        return box.half_height / box.half_width

    @property
    def triangularity(self) -> float:
        """The mean of the boundary's upper and lower triangularity, (R0 - R_top) / a at the top."""
        return self.boundary.triangularity

    @property
    def shafranov_shift(self) -> float:
        """How far the magnetic axis lies outside the boundary's centre, R_axis - R0 [m]."""
        return self.R_axis - self._box.R

    @property
    def toroidal_flux(self) -> float:
        """The toroidal flux within the boundary, ∫ B_φ dA [Wb]. It has the sign of B0."""
        return self._safety_factors[3]

    @property
    def stored_energy(self) -> float:
        """The plasma's thermal energy, 3/2 ∫ p dV [J]."""
        return 1.5 * self.volume * self._mean_pressure

    @property
    def beta_p(self) -> float:
        """The poloidal beta, 2 μ0 ⟨p⟩ / B_a².

        ⟨p⟩ is the mean over the volume, and B_a = μ0 Ip / L for a boundary of length L.
        """
        return 2 * MU0 * self._mean_pressure / self._edge_field**2

    @property
    def beta_t(self) -> float:
        """The toroidal beta, 2 μ0 ⟨p⟩ / B0², as a fraction. ⟨p⟩ is the mean over the volume."""
        return 2 * MU0 * self._mean_pressure / self.B0**2

    @property
    def beta_N(self) -> float:
        """The normalised beta, β_t a B0 / Ip [% m T / MA]."""
        a = self._box.half_width
        return 100 * self.beta_t * a * abs(self.B0 / (1e-6 * self.Ip))

    @property
    def li1(self) -> float:
        """The internal inductance l_i(1) = ⟨B_p²⟩ / B_a², with ⟨·⟩ and B_a as in `beta_p`."""
        return self._poloidal_energy * 2 * MU0 / (self.volume * self._edge_field**2)

    @property
    def li3(self) -> float:
        """The internal inductance l_i(3) = 2 ∫ B_p² dV / (μ0² Ip² R0), which has no unit."""
        return 4 * self._poloidal_energy / (MU0 * self.Ip**2 * self._box.R)

    @property
    def _edge_field(self) -> float:
        """The mean of B_p round the boundary [T]."""
        return MU0 * self.Ip / self._sizes[2]

    @property
    def _mean_pressure(self) -> float:
        return self._edge_pressure + self._pressure_integral / self.volume

    # All of the above is arithmetic on the rest, so it also serves columns of many cases.

    @cached_property
    def _box(self) -> Box:
        return self.boundary.box

    @cached_property
    def _sizes(self) -> tuple[float, float, float]:
        """The area [m²], the volume [m³] and the perimeter [m]."""
        R, _, width, height = self._box
        return sizes_of(self.boundary.whole_outline, R, width, height)

    @property
    def _edge_pressure(self) -> float:
        return self.case.edge_pressure

    @property
    def _pressure_integral(self) -> float:
        return self.functions.pressure_integral

    @property
    def _poloidal_energy(self) -> float:
        return self.functions.poloidal_energy

    @property
    def _safety_factors(self) -> tuple[float, ...]:
        return self.functions.safety_factors
