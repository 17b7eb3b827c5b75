"""The quantities that are constant on a flux surface, as functions of ψ̂."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError, NoEquilibriumError
from psiforge._src.factory.equilibrium import integrals
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.free_case import AnyCase
from psiforge._src.factory.equilibrium.levels import (
    FINE_LEVELS,
    LEVELS,
    OUTERMOST,
    T,
    level_rate,
    place_of,
    spline,
)
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.outline_measures import sizes_of
from psiforge._src.factory.equilibrium.piecewise import Piecewise
from psiforge._src.factory.equilibrium.surface_sums import BEYOND_HELD, field_range
from psiforge._src.factory.equilibrium.surfaces import Surfaces

_FUNCTIONS_OF_F = ("F", "q", "shear", "toroidal_flux", "rho_tor")
_WITH_B0 = (
    *(*_FUNCTIONS_OF_F, "j_parallel", "mercier"),
    *("dV_drho", "grad_rho", "grad_rho2", "grad_rho2_over_R2"),
    *("B2", "inverse_B2", "B_min", "B_max", "trapped_fraction"),
)
_DIP = 0.05  # The pressure may fall below zero by this share of its peak.
_NEEDS_B0 = "needs the toroidal field. Give the case a B0 [T], or an F_vacuum [T m] if it is free."
_FINE_ROOTS = np.sqrt(FINE_LEVELS)


class _Table(dict[str, Any]):
    """Profiles by name. Asking for one that was left out for want of B0 says so."""

    def __missing__(self, name: str) -> Any:
        if name in _WITH_B0:
            raise InputError(f"{name} {_NEEDS_B0}")
        raise KeyError(name)


def poloidal_pressure(Ip: float, box: Box) -> float:
    """About the pressure [Pa] at which β_p is 1, for that current [A] in that box."""
    return MU0 * Ip**2 / (8 * np.pi**2 * box.half_width * box.half_height)


def lowest_pressure(case: AnyCase, box: Box, psi_axis: float, scale: float) -> float | None:
    """The lowest pressure [Pa] of p′ at that scale, if it is clearly below zero."""
    slopes = case.profiles.table(box.R)[0] * (scale * psi_axis / box.R)
    if slopes.min() >= 0:
        return None
    pressures = case.edge_pressure + np.cumsum(slopes[::-1]) / len(slopes)
    allowed = _DIP * max(pressures.max(), _DIP * poloidal_pressure(case.Ip, box))
    return float(pressures.min()) if pressures.min() < -allowed else None


def _for_slopes(psi_norm: Doubles) -> Doubles:
    """The t at which to take a derivative by ψ̂, which is 0 / 0 at both ends."""
    return np.minimum(np.maximum(place_of(psi_norm), 1e-9), T[OUTERMOST - 1])


def _interpolated(rows: dict[str, Doubles], psi_norm: Doubles, held: bool) -> dict[str, Doubles]:
    return dict(zip(rows, spline(*rows.values(), held=held)(place_of(psi_norm)), strict=True))


class FluxFunctions:
    """The functions of ψ̂ of one flux map, each worked out on first use. Quantities defines them.

    Args:
        case: The case, whose profiles are p′ and FF′.
        flux_map: The interpolant of its ψ.
        scale: The profiles' factor λ. Without one, it is found from Ip.
    """

    def __init__(self, case: Case, flux_map: FluxMap, scale: float | None) -> None:
        self._case, self._map, self._scale = case, flux_map, scale
        self.psi_axis, self._box = float(flux_map.axis[0]), case.boundary.box

    @cached_property
    def surfaces(self) -> Surfaces:
        """The flux surfaces. Raises NoEquilibriumError if they contradict the case or cross."""
        surfaces, (R, _, w, h), Ip = Surfaces(self._map), self._box, float(self._case.Ip)
        area = sizes_of(self._map.outline, R, w, h)[0]
        if not integrals.are_nested(surfaces.sums, area, Ip):
            filled, carried = surfaces.area[-1] / area, surfaces.current[-1] / Ip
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
        return float(self._case.B0)

    @cached_property
    def sources(self) -> Piecewise:
        """p′ and FF′ as a function of ψ̂, which gives them along the first axis."""
        case, R = self._case, self._box.R
        knots, cubics = case.profiles.cubics(R)
        sources = Piecewise(np.array(knots), np.multiply(cubics, [1 / R, MU0 * R], order="C"))
        if not (scale := self._scale):
            currents = integrals.source_currents(self.surfaces.sums, *sources.integral())
            scale = case.Ip / sum(currents)
            if lowest := lowest_pressure(case, self._box, self.psi_axis, scale):
                raise NoEquilibriumError(
                    f"The pressure would fall to {lowest:.3g} Pa. Check the sign of p′."
                )
        return Piecewise(sources.knots, scale * sources.powers)

    @cached_property
    def _integrated(self) -> Piecewise:
        return self.sources.integral()

    @property
    def currents(self) -> tuple[float, float]:
        """The currents [A] that p′ and FF′ each carry."""
        return integrals.source_currents(self.surfaces.sums, *self._integrated)

    def pressure(self, psi_norm: Doubles) -> Doubles:
        above_edge = self._integrated(1.0)[0] - self._integrated(psi_norm)[0]
        return self._case.edge_pressure + self.psi_axis * above_edge

    def _too_weak(self) -> InputError:
        return InputError(
            f"B0 = {self.B0:g} T is too weak for this plasma, which would expel it. Raise it."
        )

    def F(self, psi_norm: Doubles) -> Doubles:
        F_edge, levels = self.B0 * self._box.R, np.array(psi_norm, np.float64)
        F = integrals.field_function(*self._integrated, self.psi_axis, F_edge, levels.ravel())
        if np.isnan(F).any():
            raise self._too_weak()
        return F.reshape(levels.shape)[()]

    @cached_property
    def _safety_factor(self) -> tuple[Doubles, Piecewise, Piecewise, tuple[float, ...]]:
        """dΦ/dψ̂ on the surfaces, q and Φ as functions of t, and `safety_factors`."""
        F_edge = self.B0 * self._box.R
        slope, q, flux, scalars = integrals.safety_factor(
            self.surfaces.sums, *self._integrated, self.psi_axis, F_edge, self.surfaces.held
        )
        if math.isnan(scalars[-1]):
            raise self._too_weak()
        return slope, Piecewise(T, q), Piecewise(T, flux), scalars

    @property
    def safety_factors(self) -> tuple[float, ...]:
        """q on the axis, the least q, q95, and the whole toroidal flux [Wb]."""
        return self._safety_factor[3]

    def q(self, psi_norm: Doubles) -> Doubles:
        return self._safety_factor[1](place_of(psi_norm))[0]

    def toroidal_flux(self, psi_norm: Doubles) -> Doubles:
        t, F = place_of(psi_norm), self.B0 * self._box.R
        return self._safety_factor[2](t)[0] + F * np.interp(t, T, self.surfaces.sums[BEYOND_HELD])

    def rho_tor(self, psi_norm: Doubles) -> Doubles:
        return np.sqrt(abs(self.toroidal_flux(psi_norm) / self.safety_factors[-1]))

    def psi_norm_at(self, rho_tor: Doubles) -> Doubles:
        return np.interp(rho_tor, self.rho_tor(FINE_LEVELS), _FINE_ROOTS) ** 2

    def shear(self, psi_norm: Doubles) -> Doubles:
        t, (_, q, flux, _) = _for_slopes(psi_norm), self._safety_factor
        q_slope = q.derivative()(t)[0] / (level_rate(t) * abs(self.psi_axis))
        return abs(flux(t)[0]) * q_slope / (np.pi * q(t)[0] ** 2)

    @cached_property
    def pressure_integral(self) -> float:
        """∫ (p - p_edge) dV [J]"""
        return integrals.pressure_integral(self.surfaces.sums, *self._integrated, self.psi_axis)

    @cached_property
    def poloidal_energy(self) -> float:
        """∫ B_p² / (2 μ0) dV [J]"""
        return integrals.poloidal_energy(self.surfaces.sums, self.psi_axis)

    @cached_property
    def _means(self) -> dict[str, Doubles]:
        """The averages that need no B0, on the traced surfaces."""
        surfaces = self.surfaces
        return {
            "dV_dpsi": -surfaces.volume_slope / self.psi_axis,
            "inverse_R": surfaces.mean(surfaces.inverse_R),
            "inverse_R2": surfaces.mean_inverse_R2,
            "grad_psi2": surfaces.mean(surfaces.gradient2),
        }

    @cached_property
    def _field_means(self) -> dict[str, Doubles]:
        """What needs B0, on the traced surfaces. `table` uses up the keys with an underscore."""
        surfaces, F, total = self.surfaces, abs(self.F(LEVELS)), self.safety_factors[-1]
        mean, gradient2, flux_slope = surfaces.mean, surfaces.gradient2, self._safety_factor[0]
        inverse_R2, rho = surfaces.inverse_R**2, self.rho_tor(np.maximum(LEVELS, 1e-8))
        B2, rho_slope = (F[:, None] ** 2 + gradient2) * inverse_R2, flux_slope / (2 * rho * total)
        B, per_psi = np.sqrt(B2), abs(rho_slope / self.psi_axis)
        (B_min, B_max), per_gradient2, inverse_B2 = field_range(B), 1 / gradient2, 1 / B2
        B_min[0] = B_max[0] = mean(B)[0]  # The innermost surface stands for the axis.
        # Mercier's terms are each times V′ / 4π² and shear / q′, so that none is singular.
        factor = abs(rho**2 * total * self.psi_axis / (np.pi * flux_slope**2))
        factor *= surfaces.volume_slope
        current, well = factor * F * mean(per_gradient2), factor**2 * mean(B2 * per_gradient2)
        geodesic = well * (mean(inverse_B2) + F**2 * mean(inverse_B2 * per_gradient2)) - current**2
        return {
            "dV_drho": surfaces.volume_slope / rho_slope * (T > 0),
            "grad_rho": per_psi * mean(np.sqrt(gradient2)),
            "grad_rho2": per_psi**2 * self._means["grad_psi2"],
            "grad_rho2_over_R2": per_psi**2 * mean(gradient2 * inverse_R2),
            "B2": mean(B2),
            "inverse_B2": mean(inverse_B2),
            "B_min": B_min,
            "B_max": B_max,
            "_trapped_squared": surfaces.trapped_fraction(B, B_max) ** 2,  # which is smooth
            "_current_term": current,
            "_well_term": well * (T > 0),
            "_geodesic_term": geodesic * (T > 0),
        }

    def _mercier(self, table: dict[str, Any]) -> Doubles:
        """-shear² D_I. Here p′ and V″ are by |ψ|, which rises outwards."""
        t, surfaces = _for_slopes(table["psi_norm"]), self.surfaces
        volume_slope = spline(surfaces.volume_slope, held=surfaces.held)
        well = volume_slope.derivative()(t)[0] / (volume_slope(t)[0] * level_rate(t))
        drive, shear = -MU0 * table["pprime"] * np.sign(self.psi_axis), table["shear"]
        linear = table.pop("_well_term") * well / abs(self.psi_axis)
        linear -= table.pop("_current_term") * shear
        return shear**2 / 4 + drive * linear - drive**2 * table.pop("_geodesic_term")

    def table(self, psi_norm: Doubles) -> dict[str, Any]:
        """Every function by its name, at those values of ψ̂."""
        surfaces, (pprime, ffprime) = self.surfaces, self.sources(psi_norm)
        table = _Table(psi_norm=psi_norm, psi=self.psi_axis * (1 - psi_norm))
        table |= {"pressure": self.pressure(psi_norm), "pprime": pprime, "ffprime": ffprime}
        enclosed = {name: getattr(surfaces, name) for name in ("volume", "area", "current")}
        table |= _interpolated(surfaces.shape | enclosed, psi_norm, held=False)
        table |= _interpolated(self._means, psi_norm, surfaces.held)
        table["j_tor"] = (pprime + ffprime * table["inverse_R2"] / MU0) / table["inverse_R"]
        if self._case.B0 is not None:
            table |= {name: getattr(self, name)(psi_norm) for name in _FUNCTIONS_OF_F}
            table |= _interpolated(self._field_means, psi_norm, surfaces.held)
            table["trapped_fraction"] = np.sqrt(abs(table.pop("_trapped_squared")))
            along_field = table["F"] * pprime + ffprime * table["B2"] / (MU0 * table["F"])
            table["j_parallel"], table["mercier"] = along_field / self.B0, self._mercier(table)
        return table
