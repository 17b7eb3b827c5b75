"""What an equilibrium puts into one time of the IMAS structure `equilibrium`."""

import math
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.free_case import FreeBoundaryCase
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.maps.storing import flux_on_grid, outline_of

_FEWEST_LEVELS, _OUTLINE_POINTS = 129, 385
# Each profile's name in IMAS, its name in `Equilibrium.profiles`, and the power of ψ in its unit.
_PROFILES = {
    "psi": ("psi", 1),
    "psi_norm": ("psi_norm", 0),
    "pressure": ("pressure", 0),
    "f": ("F", 0),
    "dpressure_dpsi": ("pprime", -1),
    "f_df_dpsi": ("ffprime", -1),
    "j_phi": ("j_tor", 0),
    "q": ("q", 0),
    "magnetic_shear": ("shear", 0),
    "phi": ("toroidal_flux", 0),
    "rho_tor_norm": ("rho_tor", 0),
    "volume": ("volume", 0),
    "area": ("area", 0),
    "dvolume_dpsi": ("dV_dpsi", -1),
    "geometric_axis.r": ("R_centre", 0),
    "elongation": ("elongation", 0),
    "triangularity_upper": ("upper_triangularity", 0),
    "triangularity_lower": ("lower_triangularity", 0),
    "trapped_fraction": ("trapped_fraction", 0),
    "b_field_min": ("B_min", 0),
    "b_field_max": ("B_max", 0),
    "gm1": ("inverse_R2", 0),
    "gm4": ("inverse_B2", 0),
    "gm5": ("B2", 0),
    "gm9": ("inverse_R", 0),
}
# The same for the power of ρ_tor, which IMAS has in metres, and we from 0 to 1.
_WITH_RHO = {
    "rho_tor": ("rho_tor", 1),
    "dvolume_drho_tor": ("dV_drho", -1),
    "gm2": ("grad_rho2_over_R2", 2),
    "gm3": ("grad_rho2", 2),
    "gm7": ("grad_rho", 1),
}


class Frame(NamedTuple):
    """What all the times of one file share."""

    cocos: Cocos
    R0: float  # the reference radius [m]
    grid: tuple[int, int] | None  # None lets the first time choose it


def slice_nodes(time: float, eq: Equilibrium, frame: Frame) -> dict[str, Any]:
    """The values of one time, by their paths in dictionary 4. What needs an unknown B0 is NaN."""
    unit, box, Ip, R0 = frame.cocos.flux, eq.boundary.box, eq.Ip, frame.R0
    b0 = (eq.fixed_case.B0 or math.nan) * box.R / R0
    R, Z, psi = _flux_map(eq, frame.grid)
    profiles = _profiles(eq, max(len(R), _FEWEST_LEVELS), unit, b0, R0)
    profiles["q"] *= (sign := frame.cocos.q * np.sign(Ip * b0))
    mean_pressure = eq.stored_energy / (1.5 * eq.volume)
    beta_tor = 2 * MU0 * mean_pressure / b0**2
    scalars = {
        "ip": Ip,
        "beta_pol": 4 * mean_pressure * eq.volume / (R0 * MU0 * Ip**2),
        "beta_tor": beta_tor,
        "beta_tor_norm": 1e8 * beta_tor * box.half_width * abs(b0 / Ip),
        "li_3": eq.li3 * box.R / R0,
        "volume": eq.volume,
        "area": eq.area,
        "energy_mhd": eq.stored_energy,
        "psi_axis": unit * eq.psi_axis,
        "psi_magnetic_axis": unit * eq.psi_axis,
        "psi_boundary": unit * eq.psi_boundary,
        "magnetic_axis.r": eq.R_axis,
        "magnetic_axis.z": eq.Z_axis,
        "magnetic_axis.b_field_phi": profiles["f"][0] / eq.R_axis,
        "q_axis": profiles["q"][0],
        "q_95": math.nan if math.isnan(b0) else sign * eq.q95,
    }
    outline = outline_of(eq, _OUTLINE_POINTS)
    boundary = {
        "type": int(not getattr(eq, "limited", not eq.boundary.has_corner)),
        "outline.r": outline[0],
        "outline.z": outline[1],
        "psi": unit * eq.psi_boundary,
        "geometric_axis.r": box.R,
        "geometric_axis.z": box.Z,
        "minor_radius": box.half_width,
        "elongation": eq.elongation,
        "triangularity": eq.triangularity,
        "triangularity_upper": profiles["triangularity_upper"][-1],
        "triangularity_lower": profiles["triangularity_lower"][-1],
    }
    grid = {
        "type.index": 0,
        "grid_type.index": 1,
        "grid.dim1": R,
        "grid.dim2": Z,
        "psi": unit * psi,
    }
    parts = {"global_quantities": scalars, "boundary": boundary}
    parts |= {"profiles_1d": profiles, "profiles_2d": grid}
    return {"time": time, "vacuum_toroidal_field.b0": b0, "time_slice.time": time} | {
        f"time_slice.{part}.{name}": value
        for part, values in parts.items()
        for name, value in values.items()
    }


def _flux_map(eq: Equilibrium, grid: tuple[int, int] | None) -> tuple[Doubles, Doubles, Doubles]:
    """R, Z and ψ [Wb/rad]. A free boundary's own map already reaches past the plasma."""
    if isinstance(eq.case, FreeBoundaryCase) and grid in (None, eq.psi.shape):
        return eq.R, eq.Z, eq.psi.astype(np.float64)
    box, psi = flux_on_grid(eq, eq._surroundings(), grid)
    return *box.lines(*psi.shape), psi


def _profiles(eq: Equilibrium, count: int, unit: float, b0: float, R0: float) -> dict[str, Doubles]:
    # The nodes crowd on the axis, where transport codes need even steps of ρ, and in the pedestal.
    levels = np.sin(np.linspace(0, np.pi / 2, count)) ** 2
    ours, unknown = eq.profiles(levels), levels * math.nan
    profiles = {
        name: ours.get(key, unknown) * unit**power for name, (key, power) in _PROFILES.items()
    }
    rho_edge = np.sqrt(profiles["phi"][-1] / (np.pi * b0))
    for name, (key, power) in _WITH_RHO.items():
        profiles[name] = ours.get(key, unknown) * rho_edge**power
    return profiles | {
        "dpsi_drho_tor": profiles["dvolume_drho_tor"] / profiles["dvolume_dpsi"],
        "j_parallel": ours.get("j_parallel", unknown) * R0 / eq.boundary.box.R,  # ⟨j·B⟩ / b0
        "r_inboard": ours["R_centre"] - ours["minor_radius"],
        "r_outboard": ours["R_centre"] + ours["minor_radius"],
    }
