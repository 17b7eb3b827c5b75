"""The geometry of flux surfaces, and averages over them."""

from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium import surface_sums
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.integrals import CORNERED_ANGLES, SMOOTH_ANGLES
from psiforge._src.factory.equilibrium.levels import LEVELS, OUTERMOST, T
from psiforge._src.factory.equilibrium.outline_measures import turns_sharply


def shape_of(extremes: Doubles) -> dict[str, Doubles]:
    """The shape of surfaces' boxes, from R and Z of their outer, top, inner and bottom points."""
    (outer, R_top, inner, R_bottom), (_, top, _, bottom) = extremes
    centre, radius = (outer + inner) / 2, (outer - inner) / 2
    return {
        "R_centre": centre,
        "minor_radius": radius,
        "elongation": (top - bottom) / (2 * radius),
        "upper_triangularity": (centre - R_top) / radius,
        "lower_triangularity": (centre - R_bottom) / radius,
    }


class Surfaces:
    """The traced flux surfaces. Arrays have a row for each, and a column for each ray."""

    def __init__(self, flux_map: FluxMap) -> None:
        self._map, (_, _, w, h) = flux_map, flux_map.boundary.box
        R, Z = flux_map.centre
        self._axis = float(flux_map.axis[0]), float(R), float(Z)
        cornered = turns_sharply(flux_map.outline, h / w)
        self._steps = flux_map.reach(CORNERED_ANGLES if cornered else SMOOTH_ANGLES)
        dR, dZ = self._steps[:, : self._steps.shape[1] // 2 + 1 if flux_map.symmetric else None]
        traced = flux_map.trace((R, Z), dR, dZ, LEVELS)
        self._traced = surface_sums.mirrored(traced) if flux_map.symmetric else traced
        self.sums, self._sectors, self.held = surface_sums.sum_surfaces(
            self._traced, self._steps, h / w, self._axis, cornered
        )
        self.area, self.volume, self.volume_slope, self.mean_inverse_R2, self.current, _ = self.sums

    @cached_property
    def _points(self) -> Doubles:
        points = surface_sums.describe_points(self._traced, self._steps, self._sectors, self._axis)
        if self.held:
            points[:, OUTERMOST + 1 :] = points[:, OUTERMOST, None]
        return points

    @property
    def inverse_R(self) -> Doubles:
        return self._points[0]

    @property
    def gradient2(self) -> Doubles:
        """|∇ψ|²."""
        return self._points[1]

    def mean(self, values: Doubles) -> Doubles:
        """The flux-surface average."""
        return np.vecdot(self._points[2], values)

    def trapped_fraction(self, B: Doubles, B_max: Doubles) -> Doubles:
        """1 - ¾ ⟨B²⟩ ∫ λ dλ / ⟨√(1 - λ B)⟩, for λ from 0 to 1 / B_max."""
        integrals = surface_sums.pitch_integrals(self._points[2], B, B_max)
        trapped = 1 - 0.75 * self.mean(B * B) / B_max**2 * integrals
        trapped[0] = 0  # it goes as the root of the radius, so even the innermost surface has some
        return trapped

    @cached_property
    def shape(self) -> dict[str, Doubles]:
        """The centre, minor radius, elongation and triangularities of each surface's box."""
        extremes = surface_sums.extreme_points(self._traced[0], self._steps)
        extremes += np.reshape(self._axis[1:], (2, 1, 1))
        x, y = self._map.outline[:, ::3]  # The boundary's joints are exact, even at a corner.
        ends = [x.argmax(), y.argmax(), x.argmin(), y.argmin()]
        extremes[..., -1] = self._map.boundary.box.position(x[ends], y[ends])
        shape = shape_of(extremes)
        return shape | {"minor_radius": shape["minor_radius"] * (T > 0)}
