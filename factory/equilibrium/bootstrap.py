"""The bootstrap current of Redl et al., Physics of Plasmas 28, 022502 (2021).

The collisionalities and the Coulomb logarithms are those of Sauter et al., Physics of Plasmas 6,
2834 (1999), for hydrogen isotopes.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.flux_functions import FluxFunctions
from psiforge._src.factory.equilibrium.piecewise import Piecewise
from psiforge._src.factory.equilibrium.profiles import on_nodes
from psiforge._src.factory.equilibrium.transport_profiles import (
    CoordinateName,
    chosen_coordinate,
    joined,
)

_ELECTRON_VOLT = 1.602176634e-19  # [J]
# A profile's peak must lie within these, which catches keV, joules and densities in 1e19 m⁻³.
_PEAKS = {"n": (1e16, 1e23, "m⁻³"), "T": (50.0, 1e6, "eV")}
_MOST_CHARGE = 20


@dataclass(frozen=True)
class KineticProfiles:
    """Densities [m⁻³], temperatures [eV] and the effective charge, at nodes of a coordinate."""

    n_e: Doubles
    T_e: Doubles
    n_i: Doubles
    T_i: Doubles
    Z_eff: Doubles
    nodes: Doubles
    coordinate: CoordinateName

    @classmethod
    def checked(
        cls, given: dict[str, Any], psi_norm: ArrayLike | None, rho_tor: ArrayLike | None
    ) -> Self:
        """From a user's n_e, T_e, n_i, T_i and Z_eff. Ions that are None are like the electrons."""
        coordinate, nodes = chosen_coordinate(psi_norm, rho_tor)
        lists = {name: values for name, values in given.items() if values is not None}
        lists |= {"n_e": given["n_e"], "T_e": given["T_e"], "Z_eff": given["Z_eff"]}
        count = np.size(np.array(given["T_e"], object))
        for name in ("n_e", "n_i", "Z_eff"):
            if np.isscalar(lists.get(name)):
                lists[name] = [lists[name]] * count
        *vectors, nodes = on_nodes(lists, coordinate, nodes, cell_centred=True)
        found = dict(zip(lists, vectors, strict=True))
        for name, values in found.items():
            _check_range(name, values)
        ions = {"n_i": found["n_e"], "T_i": found["T_e"]}
        return cls(**ions | found, nodes=nodes, coordinate=coordinate)

    @property
    def pressure(self) -> Doubles:
        """The thermal pressure [Pa]."""
        return _ELECTRON_VOLT * (self.n_e * self.T_e + self.n_i * self.T_i)

    def joined(self, first: Doubles, second: Doubles) -> Piecewise:
        """The splines through two lists on the nodes, as the solver joins its profiles."""
        return Piecewise(*joined(self.coordinate, self.nodes, first, second))

    def levels(self, functions: FluxFunctions, places: Doubles) -> Doubles:
        """The ψ̂ at values of the coordinate."""
        places = np.clip(places, 0, 1)
        return functions.psi_norm_at(places) if self.coordinate == "rho_tor" else places

    def bootstrap_current(self, functions: FluxFunctions) -> Doubles:
        """⟨j·B⟩ / B0 [A/m²] at the nodes: F (L31 p′ + L32 n_e T_e′ + L31 α n_i T_i′) / B0."""
        B0, table = functions.B0, functions.table(self.levels(functions, self.nodes))
        trapped, Z = table["trapped_fraction"], self.Z_eff
        epsilon = np.maximum(table["minor_radius"] / table["R_centre"], 1e-9)
        orbit = table["q"] * table["R_centre"] / epsilon**1.5
        # Profiles may fall to 0 on the boundary, where the logarithms must stay finite.
        n_e, T_e, n_i, T_i = np.maximum([self.n_e, self.T_e, self.n_i, self.T_i], 1.0)
        log_e = np.maximum(31.3 - np.log(np.sqrt(n_e) / T_e), 1)
        log_i = np.maximum(30 - np.log(np.sqrt(n_i) / T_i**1.5), 1)
        nu_e = 6.921e-18 * orbit * n_e * Z * log_e / T_e**2
        nu_i = 4.9e-18 * orbit * n_i * Z**4 * log_i / T_i**2

        pressure_slope, _ = self.joined(self.pressure, self.T_e).derivative()(self.nodes)
        T_e_slope, T_i_slope = self.joined(self.T_e, self.T_i).derivative()(self.nodes)
        of_ions = pressure_slope + _alpha(trapped, nu_i, Z) * _ELECTRON_VOLT * n_i * T_i_slope
        drive = _L31(trapped, nu_e, Z) * of_ions
        drive += _L32(trapped, nu_e, Z) * _ELECTRON_VOLT * n_e * T_e_slope
        per_psi = -1 / functions.psi_axis
        if self.coordinate == "rho_tor":
            whole = abs(functions.safety_factors[-1]) * np.maximum(self.nodes, 1e-9)
            per_psi = -np.sign(functions.psi_axis) * np.pi * table["q"] / whole
        return table["F"] / B0 * drive * per_psi


def _check_range(name: str, values: Doubles) -> None:
    if name == "Z_eff":
        if len(bad := values[(values < 1) | (values > _MOST_CHARGE)]):
            raise InputError(f"Z_eff = {bad[0]:g} must be from 1 to {_MOST_CHARGE}.")
        return
    low, high, unit = _PEAKS[name[0]]
    if not low <= values.max() <= high:
        raise InputError(
            f"{name} peaks at {values.max():g}, and must peak between {low:g} and {high:g}. "
            f"Give it in {unit}."
        )
    if values.min() < 0:
        raise InputError(f"{name} falls to {values.min():g} {unit}. Keep it at 0 or above.")


def _L31(trapped: Doubles, nu: Doubles, Z: Doubles) -> Doubles:
    """Equations 10 and 11, for the electrons' collisionality ν."""
    plateau = 0.67 * (1 - 0.7 * trapped) * nu**0.5 / (0.56 + 0.44 * Z)
    collisional = (0.52 + 0.086 * nu**0.5) * (1 + 0.87 * trapped) / (1 + 1.13 * (Z - 1) ** 0.5)
    x = trapped / (1 + plateau + collisional * nu)
    return x + x * (0.15 + x * (-0.22 + x * (0.01 + 0.06 * x))) / (Z**1.2 - 0.71)


def _L32(trapped: Doubles, nu: Doubles, Z: Doubles) -> Doubles:
    """Equations 12 to 16. x is for collisions among electrons, and y for those with ions."""
    spread = (1 + 2 * (Z - 1) ** 0.5) ** 0.5
    spread += trapped**2 * (nu * (0.075 + 0.25 * (Z - 1) ** 2)) ** 0.5
    plateau = 0.23 * (1 - 0.96 * trapped) * (nu / Z) ** 0.5
    x = trapped / (1 + plateau + 0.13 * (1 - 0.38 * trapped) * nu * spread / Z**2)
    plateau = 0.87 * (1 + 0.39 * trapped) * nu**0.5 / (1 + 2.95 * (Z - 1) ** 2)
    y = trapped / (1 + plateau + 1.53 * (1 - 0.37 * trapped) * nu * (2 + 0.375 * (Z - 1)))
    return (
        (x - x**4) * (0.1 + 0.6 * Z) / (Z * (1.4 + 0.63 * (Z - 1) ** 1.1))
        + (x**2 - 1.2 * x**3 + 0.2 * x**4) * 0.7 / (1 + 0.2 * Z)
        - (y - y**4) * (0.4 + 1.93 * Z) / (Z * (0.8 + 0.6 * Z))
        + (y**2 - 0.8 * y**3 - 0.2 * y**4) * 5.5 / (1.5 + 2 * Z)
        + (x**4 - y**4) * 1.3 / (1 + 0.5 * Z)
    )


def _alpha(trapped: Doubles, nu: Doubles, Z: Doubles) -> Doubles:
    """Equations 20 and 21, for the ions' collisionality ν."""
    banana = (trapped - 1) * (0.62 + 0.055 * (Z - 1)) / (0.53 + 0.17 * (Z - 1))
    banana /= 1 - trapped * (0.31 - 0.065 * (Z - 1) + 0.25 * trapped)
    plateau = (banana + 0.7 * Z * (trapped * nu) ** 0.5) / (1 + 0.18 * nu**0.5)
    collisional = 0.002 * nu**2 * trapped**6
    return (plateau - collisional) / (1 + 2 * collisional)
