"""Tracing a plasma's edge on a flux that is 0 there, through its X-points."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import turns_between
from psiforge._src.factory.equilibrium.flux_map import Field, Point

ON_SEPARATRIX = 1e-4  # in ψ̂: an X-point no further out than this is a corner
RAYS = 192

_REFINEMENTS, _SHARPEST_TURN = 3, np.radians(7)
_EDGE = np.ones(1)


def on_rays(field: Field, axis: Point, angles: Doubles) -> tuple[np.ndarray, Doubles]:
    """Where rays from the axis at these angles leave the plasma, as R + i Z, and |∇ψ| there."""
    (x, y), (_, _, w, h) = field.box.coordinates(*axis), field.box
    dx, dy = np.cos(angles), np.sin(angles) * w / h
    room = 1 / np.maximum(abs(dx) / (1 - np.sign(dx) * x), abs(dy) / (1 - np.sign(dy) * y))
    s, psi_R, psi_Z = field.trace(axis, 1.02 * room * w * dx, 1.02 * room * h * dy, _EDGE)[:, 0]
    return complex(*axis) + 1.02 * s * room * w * np.exp(1j * angles), np.hypot(psi_R, psi_Z)


def trace_edge(field: Field, axis: Point, corners: list[Point]) -> tuple[Doubles, Doubles]:
    """Trace the boundary along rays from the axis, with more rays where it bends."""
    tips = np.array([complex(*corner) for corner in corners], complex)
    at_tips = np.angle(tips - complex(*axis)) % (2 * np.pi)
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    for tip in at_tips:
        angles = angles[abs(np.angle(np.exp(1j * (angles - tip)))) > np.pi / RAYS]
    fresh, angles, points = angles, at_tips, tips
    for _ in range(_REFINEMENTS):
        order = np.argsort(angles := np.concatenate([angles, fresh]))
        angles = angles[order]
        points = np.concatenate([points, on_rays(field, axis, fresh)[0]])[order]
        edges = np.roll(points, -1) - points
        bends = (turns_between(edges) > _SHARPEST_TURN) & ~np.isin(angles, at_tips)
        halves = np.diff(angles, append=angles[0] + 2 * np.pi) / 2
        coarse = bends | np.roll(bends, -1) | (abs(edges) > 2 * np.median(abs(edges)))
        if not len(fresh := (angles + halves)[coarse] % (2 * np.pi)):
            break
    return points.real, points.imag
