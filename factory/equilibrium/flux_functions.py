"""The quantities that are constant on a flux surface, as functions of ψ̂."""

from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError, NoEquilibriumError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.free_case import AnyCase
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.surfaces import (
    LEVELS,
    OUTERMOST,
    Surfaces,
    T,
    cumulative,
    place_of,
    spline,
)

# Integrals take these steps of the surfaces' coordinate t, so that they resolve a pedestal.
_FINE = np.linspace(0, 1, 1025)
_FINE_LEVELS = np.sin(np.pi / 2 * _FINE) ** 2
_FUNCTIONS_OF_F = ("F", "q", "shear", "toroidal_flux", "rho_tor")
_MEANS_WITH_F = ("dV_drho", "grad_rho", "grad_rho2", "grad_rho2_over_R2", "B2", "trapped_fraction")
# Surfaces that miss the boundary's area or Ip by more than these shares mean nothing.
_UNFILLED, _AMPERE = 0.05, 0.3
_DIP = 0.05  # The pressure may fall below zero by this share of its peak.
_NEEDS_B0 = "needs the toroidal field. Give the case a B0 [T], or an F_vacuum [T m] if it is free."


class _Table(dict[str, Any]):
    """Profiles by name. Asking for one that was left out for want of B0 says so."""

    def __missing__(self, name: str) -> Any:
        if name in (*_FUNCTIONS_OF_F, *_MEANS_WITH_F, "j_parallel"):
            raise InputError(f"{name} {_NEEDS_B0}")
        raise KeyError(name)


def lowest_pressure(case: AnyCase, box: Box, psi_axis: float, scale: float) -> float | None:
    """The lowest pressure [Pa] of p′ at that scale, if it is clearly below zero."""
    R, _, width, height = box
    slopes = case.profiles.table(R)[0] * (scale * psi_axis / R)
    if slopes.min() >= 0:
        return None
    pressures = case.edge_pressure + np.cumsum(slopes[::-1]) / len(slopes)
    poloidal = MU0 * case.Ip**2 / (8 * np.pi**2 * width * height)  # about that of β_p = 1
    allowed = _DIP * max(pressures.max(), _DIP * poloidal)
    return float(pressures.min()) if pressures.min() < -allowed else None


class FluxFunctions:
    """The functions of ψ̂ of one flux map, each worked out on first use. Quantities defines them.

    Args:
        case: The case, whose profiles are p′ and FF′.
        flux_map: The interpolant of its ψ.
        scale: The profiles' factor λ. Without one, it is found from Ip.
    """

    def __init__(self, case: Case, flux_map: FluxMap, scale: float | None) -> None:
        self._case, self._map, self._scale = case, flux_map, scale
        self._psi_axis = flux_map.axis[0]

    @cached_property
    def surfaces(self) -> Surfaces:
        """The flux surfaces. Raises NoEquilibriumError if they contradict the case or cross."""
        surfaces, boundary = Surfaces(self._map), self._case.boundary
        R, Z = boundary.points()
        filled = surfaces.area[-1] / ((R[1:] + R[:-1]) / 2 @ np.diff(Z))
        carried = surfaces.current[-1] / self._case.Ip
        rising = (np.diff(surfaces.volume[:OUTERMOST]) > 0).all() and (
            surfaces.volume_slope > 0
        ).all()
        if not (rising and abs(filled - 1) < _UNFILLED and abs(np.log(abs(carried))) < _AMPERE):
            raise NoEquilibriumError(
                f"This ψ has no nested flux surfaces: they fill {filled:.0%} of the boundary and "
                f"carry {carried:.0%} of Ip. Check the boundary for steps, spikes and a waist."
            )
        return surfaces

    @property
    def B0(self) -> float:
        """The vacuum field [T]. Raises InputError if the case has none."""
        if self._case.B0 is None:
            raise InputError(f"This {_NEEDS_B0}")
        return self._case.B0

    def currents_of(self, sources: Any) -> Doubles:
        """The currents [A] that p′ and FF′ each carry, from a function of ψ̂ that gives both."""
        surfaces = self.surfaces
        weights = np.c_[np.ones(len(T)), surfaces.mean_inverse_R2 / MU0]
        density = spline(weights * surfaces.volume_slope[:, None] / (2 * np.pi))(_FINE).T
        return np.trapezoid(density * sources(_FINE_LEVELS), _FINE_LEVELS)

    @cached_property
    def sources(self) -> Any:
        """p′ and FF′ as a function of ψ̂, which gives them along the first axis."""
        from scipy.interpolate import PPoly  # slow to import

        R = (box := self._case.boundary.box).R
        knots, coefficients = self._case.profiles.cubics(R)
        powers = np.ascontiguousarray(coefficients * [1 / R, MU0 * R])
        sources = PPoly.construct_fast(powers, knots, axis=1)
        scale = self._scale or self._case.Ip / self.currents_of(sources).sum()
        if not self._scale and (lowest := lowest_pressure(self._case, box, self._psi_axis, scale)):
            raise NoEquilibriumError(
                f"The pressure would fall to {lowest:.3g} Pa. Check the sign of p′."
            )
        sources.c *= scale
        return sources

    @cached_property
    def _antiderivatives(self) -> Any:
        return self.sources.antiderivative()

    @cached_property
    def _totals(self) -> Doubles:
        return self._antiderivatives(1.0)

    def _above_edge(self, which: int, psi_norm: Doubles) -> Doubles:
        """∫ p′ dψ or ∫ FF′ dψ, from the boundary."""
        return self._psi_axis * (self._totals[which] - self._antiderivatives(psi_norm)[which])

    def pressure(self, psi_norm: Doubles) -> Doubles:
        return self._case.edge_pressure + self._above_edge(0, psi_norm)

    def F(self, psi_norm: Doubles) -> Doubles:
        square = (self.B0 * self._case.boundary.box.R) ** 2 + 2 * self._above_edge(1, psi_norm)
        if (square <= 0).any():
            raise InputError(
                f"B0 = {self.B0:g} T is too weak for this plasma, which would expel it. Raise it."
            )
        return np.sign(self.B0) * np.sqrt(square)

    @cached_property
    def _flux_slope(self) -> Doubles:
        """dΦ/dψ̂ on the surfaces."""
        return (
            self.F(LEVELS) * self.surfaces.mean_inverse_R2 * self.surfaces.volume_slope / 2 / np.pi
        )

    @cached_property
    def _q(self) -> Any:
        return spline(abs(self._flux_slope / (2 * np.pi * self._psi_axis)))

    def q(self, psi_norm: Doubles) -> Doubles:
        return self._q(place_of(psi_norm))[()]

    @cached_property
    def _toroidal_flux(self) -> Any:
        return cumulative(self._flux_slope)

    def toroidal_flux(self, psi_norm: Doubles) -> Doubles:
        t, F = place_of(psi_norm), self.B0 * self._case.boundary.box.R
        return self._toroidal_flux(t) + F * np.interp(t, T, self.surfaces.beyond_held)

    @cached_property
    def _total_flux(self) -> Doubles:
        return self.toroidal_flux(np.ones(()))

    def rho_tor(self, psi_norm: Doubles) -> Doubles:
        return np.sqrt(abs(self.toroidal_flux(psi_norm) / self._total_flux))

    def psi_norm_at(self, rho_tor: Doubles) -> Doubles:
        return np.interp(rho_tor, self.rho_tor(_FINE_LEVELS), np.sqrt(_FINE_LEVELS)) ** 2

    def shear(self, psi_norm: Doubles) -> Doubles:
        t = np.clip(place_of(psi_norm), 1e-9, T[OUTERMOST - 1])  # at both ends it is 0 / 0
        flux = self._toroidal_flux
        return 2 * flux(t) * self._q(t, 1) / (self._q(t) * flux(t, 1))

    @cached_property
    def pressure_integral(self) -> float:
        """∫ (p - p_edge) dV = ∫ V dp [J]"""
        volume = spline(self.surfaces.volume)(_FINE)
        return float(-np.trapezoid(volume, self._above_edge(0, _FINE_LEVELS)))

    @cached_property
    def poloidal_energy(self) -> float:
        """∫ B_p² / (2 μ0) dV = π ∫ I dψ [J]"""
        return float(np.pi * self._psi_axis * cumulative(self.surfaces.current)(np.ones(())))

    def table(self, psi_norm: Doubles) -> dict[str, Any]:
        """Every function by its name, at those values of ψ̂."""
        surfaces, (pprime, ffprime) = self.surfaces, self.sources(psi_norm)
        on_surfaces = surfaces.shape | {
            "volume": surfaces.volume,
            "area": surfaces.area,
            "current": surfaces.current,
            "dV_dpsi": -surfaces.volume_slope / self._psi_axis,
            "inverse_R": surfaces.mean(surfaces.inverse_R),
            "inverse_R2": surfaces.mean_inverse_R2,
            "grad_psi2": surfaces.mean_gradient2,
        }
        table = _Table(psi_norm=psi_norm, psi=self._psi_axis * (1 - psi_norm))
        table |= {"pressure": self.pressure(psi_norm), "pprime": pprime, "ffprime": ffprime}
        if self._case.B0 is not None:
            on_surfaces |= self._with_field()
            table |= {name: getattr(self, name)(psi_norm) for name in _FUNCTIONS_OF_F}
        columns = spline(np.stack(list(on_surfaces.values()), axis=1))(place_of(psi_norm))
        table |= zip(on_surfaces, np.moveaxis(columns, -1, 0), strict=True)
        table["j_tor"] = (pprime + ffprime * table["inverse_R2"] / MU0) / table["inverse_R"]
        if self._case.B0 is not None:
            table["trapped_fraction"] = np.sqrt(abs(table["trapped_fraction"]))
            along_field = table["F"] * pprime + ffprime * table["B2"] / (MU0 * table["F"])
            table["j_parallel"] = along_field / self.B0
        return table

    def _with_field(self) -> dict[str, Doubles]:
        """The flux-surface averages that need B0, on the traced surfaces."""
        surfaces, B2 = self.surfaces, self.surfaces.field_squared(self.F(LEVELS))
        rho = self.rho_tor(np.maximum(LEVELS, 1e-8))  # where the innermost surface lies
        rho_slope = self._flux_slope / (2 * rho * self._total_flux)
        per_psi, poloidal = abs(rho_slope / self._psi_axis), surfaces.gradient * surfaces.inverse_R
        return {
            "dV_drho": surfaces.volume_slope / rho_slope * (T > 0),
            "grad_rho": per_psi * surfaces.mean(surfaces.gradient),
            "grad_rho2": per_psi**2 * surfaces.mean_gradient2,
            "grad_rho2_over_R2": per_psi**2 * surfaces.mean(poloidal**2),
            "B2": surfaces.mean(B2),
            "trapped_fraction": surfaces.trapped_fraction(B2) ** 2,  # Its square is smooth.
        }
