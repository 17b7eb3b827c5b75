"""The geometry of flux surfaces, and averages over them.

Surfaces lie at ψ̂ = sin²(π t / 2) for even t. A function of ψ̂ is then smooth in t at the axis, and a
separatrix gets many of them. Where pedestals lie there are twice as many, for the shear.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.limits import MU0

T = np.r_[0:48, 48:60:0.5, 60:65] / 64  # doubled from ψ̂ = 0.85 to 0.99
LEVELS = np.sin(np.pi / 2 * T) ** 2
OUTERMOST = -3  # ψ̂ = 0.9976: the last that has averages of its own, inside a separatrix

_RAYS, _CORNERED_RAYS = 128, 192
_NEAR_X_POINT = 0.1  # B_p at the edge, over its usual size there
_PITCH_NODES, _PITCH_WEIGHTS = np.polynomial.legendre.leggauss(12)  # for the trapped fraction


def place_of(psi_norm: Doubles) -> Doubles:
    """The surfaces' coordinate t at values of ψ̂."""
    return np.arcsin(np.sqrt(psi_norm)) * 2 / np.pi


def spline(values: Doubles) -> Any:
    """The cubic spline in t through one value on each surface."""
    unit = _unit_splines()
    return unit.construct_fast(unit.c @ values, T)


@cache
def _unit_splines() -> Any:
    """The splines that are 1 on one surface and 0 on the rest. Any other is a sum of them."""
    from scipy.interpolate import CubicSpline  # slow to import

    return CubicSpline(T, np.eye(len(T)))


def cumulative(values: Doubles) -> Callable[[Doubles], Doubles]:
    """∫ values dψ̂ from the axis, as a function of t."""
    return spline(values * np.pi / 2 * np.sin(np.pi * T)).antiderivative()


def enclosed_current(R: Doubles, Z: Doubles, psi_R: Doubles, psi_Z: Doubles) -> Doubles:
    """The current [A] within anticlockwise loops along the last axis, by Ampère's law."""
    along_R, along_Z = (np.roll(x, -1, -1) - np.roll(x, 1, -1) for x in (R, Z))
    return ((psi_Z * along_R - psi_R * along_Z) / (2 * MU0 * R)).sum(-1)


class Surfaces:
    """The traced flux surfaces. Arrays have a row for each, and a column for each ray."""

    def __init__(self, flux_map: FluxMap) -> None:
        self._boundary, (R_axis, Z_axis) = flux_map.boundary, flux_map.centre
        cornered = self._boundary.has_corner
        angles = np.linspace(0, 2 * np.pi, _CORNERED_RAYS if cornered else _RAYS, endpoint=False)
        dR, dZ = flux_map.reach(angles)
        s, psi_R, psi_Z = flux_map.trace(flux_map.centre, dR, dZ, LEVELS)
        self.R, self.Z = R_axis + s * dR, Z_axis + s * dZ
        _, _, w, h = self._boundary.box
        sector = (dR * dR * h / w + dZ * dZ * w / h) * angles[1]  # dA = sector · s ds
        self.area = (square := s * s) @ sector / 2
        self.volume = 2 * np.pi * (R_axis * self.area + square * s @ (dR * sector / 3))
        steepness = np.maximum(abs((psi_R * dR + psi_Z * dZ) / flux_map.axis[0]), 1e-9)
        self._shells = self.R * s * (2 * np.pi * sector) / steepness  # dV/dψ̂ of each sector
        self._radii, self.gradient = self.R.copy(), np.sqrt(psi_R**2 + psi_Z**2)
        # Ampère's law, with the sign of Ip.
        self.current = np.vecdot(self._shells, (self.gradient / self.R) ** 2)
        self.current /= 2 * np.pi * MU0 * flux_map.axis[0]
        self.beyond_held = np.zeros(len(T))  # the ∫ dA / R that the held averages leave out
        if cornered or steepness[-1].min() < _NEAR_X_POINT * np.median(steepness[-1]):
            # V′ and q are infinite on a separatrix, and B_p is not.
            outer = (values[OUTERMOST:] for values in (self.R, self.Z, psi_R, psi_Z))
            self.current[OUTERMOST:] = enclosed_current(*outer)
            for values in (self._shells, self._radii, self.gradient):
                values[OUTERMOST:] = values[OUTERMOST]
            rings = np.diff(square[OUTERMOST:], axis=0) / (
                self.R[OUTERMOST:-1] + self.R[OUTERMOST + 1 :]
            )
            held = (
                self._shells[-1] @ self._radii[-1] ** -2 / (2 * np.pi) * np.diff(LEVELS[OUTERMOST:])
            )
            self.beyond_held[OUTERMOST + 1 :] = np.cumsum(rings @ sector - held)
        self.volume_slope = self._shells.sum(1)

    def mean(self, values: Doubles) -> Doubles:
        """The flux-surface average."""
        return np.vecdot(self._shells, values) / self.volume_slope

    @cached_property
    def inverse_R(self) -> Doubles:
        return 1 / self._radii

    @cached_property
    def mean_inverse_R2(self) -> Doubles:
        return self.mean(self.inverse_R**2)

    @cached_property
    def mean_gradient2(self) -> Doubles:
        return self.mean(self.gradient**2)

    def field_squared(self, F: Doubles) -> Doubles:
        return (F[:, None] ** 2 + self.gradient**2) * self.inverse_R**2

    def trapped_fraction(self, B2: Doubles) -> Doubles:
        """1 - ¾ ⟨B²⟩ ∫ λ dλ / ⟨√(1 - λ B)⟩, with λ Bmax = 1 - v⁴ to smooth the upper end."""
        B = np.sqrt(B2)
        B /= np.maximum(_extreme(B, B)[0], B.max(1))[:, None]
        v = (_PITCH_NODES + 1) / 2
        # 1 - λ B is a sum of two terms that are never negative, so float32 keeps its digits.
        deficit, field, shells = (a.astype(np.float32) for a in (1 - B, B, self._shells))
        means = [np.vecdot(shells, np.sqrt(deficit + tail * field)) for tail in (v**4).tolist()]
        integral = (_PITCH_WEIGHTS * 2 * v**3 * (1 - v**4)) @ (self.volume_slope / np.array(means))
        trapped = 1 - 0.75 * self.mean(B * B) * integral
        trapped[0] = 0  # it goes as the root of the radius, so even the innermost surface has some
        return trapped

    @cached_property
    def shape(self) -> dict[str, Doubles]:
        """The centre, minor radius, elongation and triangularities of each surface's box."""
        outer, inner = _extreme(self.R, self.Z)[0], -_extreme(-self.R, self.Z)[0]
        (top, R_top), (depth, R_bottom) = _extreme(self.Z, self.R), _extreme(-self.Z, self.R)
        edge_R, edge_Z = self._boundary.points()  # exact, even at a corner
        outer[-1], inner[-1], top[-1], depth[-1] = map(np.max, (edge_R, -edge_R, edge_Z, -edge_Z))
        inner[-1] *= -1
        R_top[-1], R_bottom[-1] = edge_R[edge_Z.argmax()], edge_R[edge_Z.argmin()]
        centre, radius = (outer + inner) / 2, (outer - inner) / 2
        return {
            "R_centre": centre,
            "minor_radius": radius * (T > 0),
            "elongation": (top + depth) / (2 * radius),
            "upper_triangularity": (centre - R_top) / radius,
            "lower_triangularity": (centre - R_bottom) / radius,
        }


def _extreme(values: Doubles, beside: Doubles) -> tuple[Doubles, Doubles]:
    """Each row's maximum between its rays, and another quantity at that place."""
    rows, columns = np.arange(len(values)), values.argmax(1) + np.array([[-1], [0], [1]])
    places = rows * values.shape[1] + columns % values.shape[1]
    triples = np.array([values.take(places), beside.take(places)])
    before, at, after = triples.swapaxes(0, 1)
    slope, bend = (after - before) / 2, after + before - 2 * at
    offset = -slope[0] / np.minimum(bend[0], -1e-300)
    peak, other = at + offset * (slope + offset * bend / 2)
    return peak, other
