"""Cases beyond the paper's family."""

import numpy as np

import psiforge as pf
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.limits import MU0

ANGLE = np.linspace(0, 2 * np.pi, 400, endpoint=False)
RHO = np.linspace(0, 1, 201)
D_SHAPE = pf.MillerBoundary(1.7, 0.6, 1.7, 0.3)


def transport(boundary=D_SHAPE, **changes):
    given = {"pressure": 6e4 * (1 - RHO**2) ** 2, "j_tor": 1.05 - RHO**2, "Ip": 1.2e6, "B0": 2.0}
    return pf.Case.from_profiles(boundary, **given | {"rho_tor": RHO} | changes)


def ring(rho, on_axis, place=0.55, width=0.15):
    return on_axis * (1 - rho**2) + np.exp(-(((rho - place) / width) ** 2))


class Solovev:
    """ψ = C [w² - (R² - R0²)² / 4 - (R² + b) Z² / E²], for constant p′ and FF′.

    Its surfaces are ellipses in x = (R² - R0²) / 2 and y = Z √(R² + b) / E, at ψ̂ = ρ².
    """

    R0, E, b, C, F_edge = 1.5, 1.6, 0.4, 0.5, 3.0

    def __init__(self, w=0.8):
        self.w, self.psi_axis = w, self.C * w**2
        self.pprime = self.C * (2 + 2 / self.E**2) / MU0
        self.ffprime = 2 * self.C * self.b / self.E**2
        Ip = self.integral(lambda R, Z: self.J(R) / (2 * np.pi * R))
        R, Z = self.surface(1)
        profiles = pf.TabulatedProfiles([self.pprime] * 2, [self.ffprime] * 2)
        B0 = 2 * self.F_edge / (R.min() + R.max())
        self.case = pf.Case(pf.PointBoundary(R, Z), profiles, Ip, B0)

    def psi(self, R, Z):
        core = self.w**2 - (R**2 - self.R0**2) ** 2 / 4 - (R**2 + self.b) * Z**2 / self.E**2
        return self.C * np.maximum(core, 0)

    def surface(self, rho):
        R = np.sqrt(self.R0**2 + 2 * self.w * rho * np.cos(ANGLE))
        return R, self.E * self.w * rho * np.sin(ANGLE) / np.sqrt(R**2 + self.b)

    def J(self, R):
        return R * self.pprime + self.ffprime / (MU0 * R)

    def F(self, R, Z):
        return np.sqrt(self.F_edge**2 + 2 * self.ffprime * self.psi(R, Z))

    def poloidal_field(self, R, Z):
        along_R = R**2 - self.R0**2 + 2 * Z**2 / self.E**2
        return 2 * self.C * (R**2 + self.b) * Z / (self.E**2 * R), -self.C * along_R

    def shell(self, rho, function):
        """d/dψ̂ of ∫ function dV."""
        R, Z = self.surface(rho)
        return 2 * np.pi**2 * self.E * self.w**2 * np.mean(function(R, Z) / np.sqrt(R**2 + self.b))

    def integral(self, function, psi_norm=1):
        """∫ function dV."""
        nodes, weights = np.polynomial.legendre.leggauss(40)
        shells = [self.shell(np.sqrt(psi_norm * (x + 1) / 2), function) for x in nodes]
        return psi_norm * weights @ shells / 2


def lopsided(flip=1):
    """A single-null shape with a corner, and profiles that are not zero at the edge."""
    t = np.linspace(0, 2 * np.pi, 150)
    boundary = pf.PointBoundary(
        1.7 + 0.6 * np.sin(t + 0.3 * np.cos(t)), flip * (2.2 * np.sin(t / 2) - 1.2)
    )
    x = np.linspace(0, 1, 65)
    return pf.Case(boundary, pf.TabulatedProfiles(2e5 * (1.2 - x**2), 0.5 * (1 - x) ** 2), 1.2e6)


def single_null():
    """A gentler one, of the kind that the shipped model was trained on."""
    usual = {"R0": 1.7, "epsilon": 0.35, "kappa": 1.7, "delta": 0.3, "Ip": 1.2e6, "beta0": 0.5}
    space = Space.from_dict({"base": "shapes", "spread": 0, "variety": 0} | usual)
    boundary = next(c.boundary for c in space.draw(20, 0) if c.boundary.has_corner)
    return pf.Case(boundary, lopsided().profiles, 1.2e6, 2.0)
