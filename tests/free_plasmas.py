"""Free-boundary cases of the example machine, and measures of their errors."""

from copy import replace
from functools import cache

import numpy as np

import psiforge as pf

X = np.linspace(0, 1, 257)
PROFILES = {
    "smooth": pf.PowerProfiles(2, 2, 2, 2, beta0=0.3),
    "edge current": pf.TabulatedProfiles(1e5 * (1.1 - X), 0.8 * (1.3 - X)),
    "pedestal": pf.TabulatedProfiles(
        1e5 * (1 - X + 1.2 / np.cosh((X - 0.95) / 0.03) ** 2), (1 - X) ** 1.5
    ),
    "hollow": pf.TabulatedProfiles(1e5 * (1 - X), (0.2 + 4 * X) * (1 - X) ** 2),
}
TOPOLOGIES = ("limited", "single null", "double null")


def shape(topology, R0=1.7, a=0.54, kappa=1.9, delta=0.45):
    if topology == "limited":
        return pf.MillerBoundary(R0=1.08 + a, a=a, kappa=kappa - 0.35, delta=delta - 0.2)
    angle = np.linspace(0, 2 * np.pi, 160, endpoint=False)
    sin, cos = np.sin(angle), np.cos(angle)
    pointed = (sin < 0) | (topology == "double null")
    x = np.where(pointed, cos * abs(cos) * (1 + 0.3 * sin**2), cos) - delta * sin**2
    return pf.PointBoundary(R0 + a * x, np.where(pointed, 1, 0.85) * kappa * a * sin)


@cache
def held(topology, profiles="smooth"):
    """A case whose currents hold that kind of plasma."""
    wanted = pf.Case(shape(topology), PROFILES[profiles], 1e6, 2.0)
    return pf.solve_inverse(
        pf.Machine.example(), wanted, regularisation=1e-2, max_distance=0.08
    ).case


def scaled(case, factor):
    return replace(case, currents={name: factor * each for name, each in case.currents.items()})


def flux_error(eq, exact):
    """The largest difference of ψ in the plasma, over the flux between the axis and the edge."""
    return abs(eq.psi - exact.psi)[exact.inside].max() / abs(exact.psi_axis - exact.psi_boundary)
