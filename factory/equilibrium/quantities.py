"""The quantities that follow from ψ and the profiles. docs/quantities.md has the definitions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.checks import check_whole
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.bootstrap import KineticProfiles
from psiforge._src.factory.equilibrium.levels import FINE_LEVELS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.miller import miller_parameters
from psiforge._src.factory.equilibrium.scalars import Scalars

Coordinate = ArrayLike | None

_ON_BOUNDARY = 1e-3  # A point counts as inside if it is within this share of the plasma's size.


class Quantities(Scalars):
    """The quantities of an Equilibrium, which are the same code whatever gave its ψ."""

    psi: Floats
    source: str
    R: Doubles
    Z: Doubles

    def psi_at(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """Interpolate ψ at any points.

        Args:
            R: The points' major radii [m].
            Z: Their heights [m], which broadcast with R.

        Returns:
            ψ [Wb/rad], which is 0 outside the boundary.
        """
        return self.flux_map(R, Z)

    def B_R(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """The radial field, B_R = -(∂ψ/∂Z) / R.

        Args:
            R: The points' major radii [m]. Without R and Z, the points are the grid of `psi`.
            Z: Their heights [m], which broadcast with R.

        Returns:
            B_R [T]. It is NaN outside a fixed boundary, where it depends on the coils.
        """
        return -self._slopes(R, Z)[1]

    def B_Z(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """The vertical field, B_Z = (∂ψ/∂R) / R.

        Args:
            R: The points' major radii [m]. Without R and Z, the points are the grid of `psi`.
            Z: Their heights [m], which broadcast with R.

        Returns:
            B_Z [T]. It is NaN outside a fixed boundary, where it depends on the coils.
        """
        return self._slopes(R, Z)[0]

    def B_phi(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """The toroidal field, B_φ = F / R. The case needs a B0.

        Args:
            R: The points' major radii [m]. Without R and Z, the points are the grid of `psi`.
            Z: Their heights [m], which broadcast with R.

        Returns:
            B_φ [T], which is the vacuum field outside the boundary.
        """
        R, psi = self._at(R, Z)
        return self.functions.F(self._normalised(psi[0])) / R

    def J_phi(self, R: Coordinate = None, Z: Coordinate = None) -> Doubles:
        """The toroidal current density, J_φ = R p′ + FF′ / (μ0 R).

        Args:
            R: The points' major radii [m]. Without R and Z, the points are the grid of `psi`.
            Z: Their heights [m], which broadcast with R.

        Returns:
            J_φ [A/m²], which is 0 outside the boundary.
        """
        R, psi = self._at(R, Z)
        pprime, ffprime = self.functions.sources(self._normalised(psi[0]))
        return np.isfinite(psi[0]) * (R * pprime + ffprime / (MU0 * R))

    def pressure(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """The pressure on flux surfaces: the integral of p′, from the case's `edge_pressure`.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, from 0 on the axis to 1 on the boundary.
            rho_tor: Their ρ_tor, from 0 to 1, in place of `psi_norm`. This needs B0.

        Returns:
            The pressure [Pa], in the shape of the argument.
        """
        return self.functions.pressure(self._levels(psi_norm, rho_tor))

    def F(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """The poloidal current function F = R B_φ on flux surfaces. The case needs a B0.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, from 0 on the axis to 1 on the boundary.
            rho_tor: Their ρ_tor, from 0 to 1, in place of `psi_norm`. This needs B0.

        Returns:
            F [T m], in the shape of the argument. It is B0 R0 on the boundary.
        """
        return self.functions.F(self._levels(psi_norm, rho_tor))

    def q(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """The safety factor |dΦ/dψ| / 2π on flux surfaces. The case needs a B0.

        q is infinite on a separatrix. So if the boundary has an X-point, q is held at its value at
        ψ̂ = 0.9976 from there outwards.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, from 0 on the axis to 1 on the boundary.
            rho_tor: Their ρ_tor, from 0 to 1, in place of `psi_norm`. This needs B0.

        Returns:
            q, in the shape of the argument. It is positive for any signs of Ip and B0.
        """
        return self.functions.q(self._levels(psi_norm, rho_tor))

    def shear(self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None) -> Doubles:
        """The magnetic shear d ln q / d ln ρ_tor on flux surfaces. The case needs a B0.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, from 0 on the axis to 1 on the boundary.
            rho_tor: Their ρ_tor, from 0 to 1, in place of `psi_norm`. This needs B0.

        Returns:
            The shear, in the shape of the argument. It is held constant beyond ψ̂ = 0.9946.
        """
        return self.functions.shear(self._levels(psi_norm, rho_tor))

    def profiles(
        self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None
    ) -> dict[str, Any]:
        """Every quantity that is constant on a flux surface, by default at 101 even values of ψ̂.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, from 0 on the axis to 1 on the boundary.
            rho_tor: Their ρ_tor, from 0 to 1, in place of `psi_norm`. This needs B0.

        Returns:
            Arrays by name, where ⟨·⟩ is the flux-surface average and ρ is ρ_tor:

            - psi_norm; psi [Wb/rad]; pressure [Pa]; pprime and ffprime, which are per Wb/rad.
            - volume [m³], area [m²] and current [A], which the surface encloses.
            - dV_dpsi; inverse_R, ⟨1/R⟩; inverse_R2, ⟨1/R²⟩; grad_psi2, ⟨|∇ψ|²⟩.
            - j_tor, ⟨J_φ/R⟩ / ⟨1/R⟩ [A/m²].
            - R_centre and minor_radius [m]; elongation; upper_ and lower_triangularity.

            If the case has a B0, there are also:

            - F [T m]; toroidal_flux [Wb]; rho_tor; q; shear; trapped_fraction; B2, ⟨B²⟩ [T²].
            - inverse_B2, ⟨1/B²⟩ [1/T²]; B_min and B_max [T], the extremes of |B| on the surface.
            - j_parallel, ⟨j·B⟩ / B0 [A/m²], which has the sign of Ip.
            - mercier, Mercier's criterion as -shear² D_I, which is positive where it is met.
            - dV_drho; grad_rho, ⟨|∇ρ|⟩; grad_rho2, ⟨|∇ρ|²⟩; grad_rho2_over_R2, ⟨|∇ρ|²/R²⟩.
        """
        if psi_norm is None and rho_tor is None:
            psi_norm = np.linspace(0, 1, 101)
        table = self.functions.table(self._levels(psi_norm, rho_tor))
        table["psi"] += self.psi_boundary
        return table

    def miller(
        self,
        psi_norm: Coordinate = None,
        *,
        rho_tor: Coordinate = None,
        r_over_a: Coordinate = None,
    ) -> dict[str, Any]:
        """The local Miller parameters of flux surfaces, for gyrokinetic codes. This needs B0.

        They describe R = R0 + r cos(θ + arcsin δ sin θ), Z = Z0 + κ r sin θ, which has the same
        box as the surface, and its mean triangularity. Derivatives are by r.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, between 0 and 0.9946.
            rho_tor: Their ρ_tor, in place of `psi_norm`.
            r_over_a: Their half-width over the boundary's, in place of `psi_norm`.

        Returns:
            Numbers by name, or arrays in the shape of the argument:

            - psi_norm; rho_tor; r [m]; r_over_a; R0 and Z0 [m]; kappa; delta.
            - shift, dR0/dr; dZ0_dr; s_kappa, (r/κ) dκ/dr; s_delta, r (dδ/dr) / √(1 - δ²).
            - q; s_hat, (r/q) dq/dr.
            - B0, |F| / R0 [T]; B_unit, (q/r) |dψ/dr| [T].
            - beta_prime, a dβ/dr with β = 2 μ0 p / B0²; alpha, -q² R0 dβ/dr.
            - alpha_miller, -2 μ0 V′ p′ √(V / 2π² R0) / 4π², with both derivatives by ψ.

        Raises:
            InputError: The case has no B0, or a surface is the axis or the boundary.

        Example:
            >>> import psiforge as pf
            >>> case = pf.Case.parametric(
            ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
            ... )
            >>> local = pf.solve(case).miller(rho_tor=0.5)
            >>> print(f"κ = {local['kappa']:.1f}, q = {local['q']:.1f}")
            κ = 1.4, q = 1.4
        """
        if r_over_a is None:
            return miller_parameters(self, self._levels(psi_norm, rho_tor))
        if psi_norm is not None or rho_tor is not None:
            raise InputError("r_over_a stands in place of psi_norm and rho_tor. Give only one.")
        radii = self.functions.table(FINE_LEVELS)["minor_radius"] / self.minor_radius
        roots = np.interp(_from_axis_to_edge("r_over_a", r_over_a), radii, np.sqrt(FINE_LEVELS))
        return miller_parameters(self, np.asarray(roots**2))

    def bootstrap_current(
        self,
        *,
        n_e: ArrayLike,
        T_e: ArrayLike,
        n_i: ArrayLike | None = None,
        T_i: ArrayLike | None = None,
        Z_eff: ArrayLike = 1.0,
        psi_norm: Coordinate = None,
        rho_tor: Coordinate = None,
    ) -> Doubles:
        """Redl's bootstrap current on these flux surfaces. The case needs a B0.

        The equilibrium stays as it is; `solve_with_bootstrap` makes the two agree. The values lie
        at even steps of ψ̂, unless `psi_norm` or `rho_tor` says where. Splines give the gradients.

        Args:
            n_e: The electron density [m⁻³], from the axis to the edge, or one number.
            T_e: The electron temperature [eV].
            n_i: The density of all thermal ions [m⁻³]. By default it is `n_e`, with no dilution.
            T_i: The ion temperature [eV]. By default it is `T_e`.
            Z_eff: The effective charge, as a profile or one number.
            psi_norm: The normalised poloidal flux at each value, rising from 0 to 1.
            rho_tor: The root of the normalised toroidal flux at each value.

        Returns:
            ⟨j·B⟩ / B0 [A/m²] at each value. Where the pressure falls outwards, it has Ip's sign.

        Raises:
            InputError: The case has no B0, or a profile has the wrong length, sign or unit.
        """
        given = {"n_e": n_e, "T_e": T_e, "n_i": n_i, "T_i": T_i, "Z_eff": Z_eff}
        return KineticProfiles.checked(given, psi_norm, rho_tor).bootstrap_current(self.functions)

    def flux_surface(
        self, psi_norm: Coordinate = None, *, rho_tor: Coordinate = None, points: int = 257
    ) -> tuple[Doubles, Doubles]:
        """Trace flux surfaces, anticlockwise and with the first point repeated last.

        Args:
            psi_norm: The surfaces' normalised flux ψ̂, from 0 on the axis to 1 on the boundary.
            rho_tor: Their ρ_tor, from 0 to 1, in place of `psi_norm`. This needs B0.
            points: How many points each surface gets, from 4 to 100,000.

        Returns:
            R and Z [m]. Each has the shape of the argument, and a last axis for the points.
        """
        check_whole("points", points, 4, 100_000)
        wanted, flux_map = self._levels(psi_norm, rho_tor), self.flux_map
        levels, places = np.unique(wanted, return_inverse=True)
        dR, dZ = flux_map.reach(np.linspace(0, 2 * np.pi, points) % (2 * np.pi))
        s = flux_map.trace(flux_map.centre, dR, dZ, levels)[0]
        s[levels == 0], s[levels == 1] = 0, 1
        s = s[places].reshape(*wanted.shape, points)
        return flux_map.centre[0] + s * dR, flux_map.centre[1] + s * dZ

    def _points(self, R: Coordinate, Z: Coordinate) -> tuple[Doubles, Doubles]:
        if R is None and Z is None:
            return self.R[:, None], self.Z
        if R is None or Z is None:
            raise InputError("Give both R and Z, or neither for the whole grid.")
        return np.asarray(R, np.float64), np.asarray(Z, np.float64)

    def _at(self, R: Coordinate, Z: Coordinate) -> tuple[Doubles, Doubles]:
        """R as an array, and ψ with its derivatives at the points, which are NaN outside."""
        R, Z = self._points(R, Z)
        return R, self.flux_map.inside(R, Z, np.nan, _ON_BOUNDARY)

    def _slopes(self, R: Coordinate, Z: Coordinate) -> Doubles:
        """ψ_R / R and ψ_Z / R [T] at the points, along a new first axis."""
        R, psi = self._at(R, Z)
        return psi[1:3] / R

    def _normalised(self, psi: Doubles) -> Doubles:
        return np.clip(1 - np.nan_to_num(psi) / self.flux_map.axis[0], 0, 1)

    def _levels(self, psi_norm: Coordinate, rho_tor: Coordinate) -> Doubles:
        """The ψ̂ of the surfaces that a user has named by either coordinate."""
        if (psi_norm is None) == (rho_tor is None):
            raise InputError("Give either the normalised flux or rho_tor, as in q(0.95).")
        if psi_norm is not None:
            return _from_axis_to_edge("psi_norm", psi_norm)
        return np.asarray(self.functions.psi_norm_at(_from_axis_to_edge("rho_tor", rho_tor)))


def _from_axis_to_edge(name: str, given: Coordinate) -> Doubles:
    values = np.asarray(given, np.float64)
    if len(beyond := values[~(abs(values - 0.5) <= 0.5 + 1e-9)]):
        raise InputError(f"{name} = {beyond[0]:g} must be from 0 on the axis to 1 at the edge.")
    return np.asarray(np.clip(values, 0, 1))
