"""Local Miller parameters of flux surfaces, as gyrokinetic codes take them."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.levels import LEVELS, OUTERMOST
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.scalars import Scalars
from psiforge._src.factory.equilibrium.surface_sums import extreme_points
from psiforge._src.factory.equilibrium.surfaces import shape_of

_ANGLES = np.arange(720) * np.pi / 360
_INNERMOST, _OUTERMOST = 1e-5, LEVELS[OUTERMOST - 1]  # in ψ̂; beyond the second, the shear is held


def _extremes(eq: Scalars, psi_norm: Doubles) -> tuple[Doubles, Doubles]:
    """R and Z of the surfaces' outer, top, inner and bottom points, and their derivatives by ψ."""
    flux_map, (levels, places) = eq.flux_map, np.unique(psi_norm, return_inverse=True)
    steps = flux_map.reach(_ANGLES)
    s = flux_map.trace(flux_map.centre, steps[0], steps[1], levels)[0]
    points = extreme_points(s, steps)[..., places] + np.reshape(flux_map.centre, (2, 1, 1))
    _, psi_R, psi_Z, psi_RR, psi_RZ, _ = flux_map.derivatives(points[0], points[1])
    # The sides stay where ψ_Z = 0, and the top and the bottom where ψ_R = 0.
    rates, sides, ends = np.zeros_like(points), slice(0, 4, 2), slice(1, 4, 2)
    rates[0, sides], rates[1, ends] = 1 / psi_R[sides], 1 / psi_Z[ends]
    rates[0, ends] = -psi_RZ[ends] / (psi_RR[ends] * psi_Z[ends])
    return points, rates


def miller_parameters(eq: Scalars, psi_norm: Doubles) -> dict[str, Doubles]:
    """See `Quantities.miller`. Each array has the shape of `psi_norm`."""
    levels = psi_norm.ravel()
    if len(beyond := levels[(levels < _INNERMOST) | (levels > _OUTERMOST)]):
        raise InputError(
            f"The surface at psi_norm = {beyond[0]:.4g} is too near the axis or the boundary for "
            f"Miller parameters. Choose one from psi_norm = {_INNERMOST:g} to {_OUTERMOST:.4f}."
        )
    table, (points, rates) = eq.functions.table(levels), _extremes(eq, levels)
    shape, (R_rates, Z_rates) = shape_of(points), rates
    R0, r, kappa = shape["R_centre"], shape["minor_radius"], shape["elongation"]
    delta = (shape["upper_triangularity"] + shape["lower_triangularity"]) / 2
    dpsi_dr = 2 / (R_rates[0] - R_rates[2])
    shift = (R_rates[0] + R_rates[2]) / 2 * dpsi_dr
    delta_rate = shift - (R_rates[1] + R_rates[3]) / 2 * dpsi_dr - delta  # r dδ/dr
    q, B0, volume = table["q"], abs(table["F"]) / R0, table["volume"]
    beta_slope = 2 * MU0 * table["pprime"] * dpsi_dr / B0**2
    drive = -2 * MU0 * table["pprime"] * table["dV_dpsi"] / (2 * np.pi) ** 2
    found = {
        "psi_norm": levels,
        "rho_tor": table["rho_tor"],
        "r": r,
        "r_over_a": r / eq.minor_radius,
        "R0": R0,
        "Z0": (points[1, 1] + points[1, 3]) / 2,
        "kappa": kappa,
        "delta": delta,
        "shift": shift,
        "dZ0_dr": (Z_rates[1] + Z_rates[3]) / 2 * dpsi_dr,
        "s_kappa": (Z_rates[1] - Z_rates[3]) / 2 * dpsi_dr / kappa - 1,
        "s_delta": delta_rate / np.sqrt(1 - delta**2),
        "q": q,
        "s_hat": table["shear"] * np.pi * q * r * abs(dpsi_dr / table["toroidal_flux"]),
        "alpha": -(q**2) * R0 * beta_slope,
        "alpha_miller": drive * np.sqrt(volume / (2 * np.pi**2 * R0)),
        "beta_prime": eq.minor_radius * beta_slope,
        "B0": B0,
        "B_unit": q * abs(dpsi_dr) / r,
    }
    return {name: values.reshape(psi_norm.shape)[()] for name, values in found.items()}
