"""X-points of a fixed boundary or a file's map, and the gap between two separatrices."""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import CORNER, Boundary, MillerBoundary
from psiforge._src.factory.equilibrium.flux_map import GridMap, Point
from psiforge._src.factory.machine.limiter import encloses

_LEVELS = 0.95, 1.25  # the ψ̂ between which a saddle of a file's map counts
_FURTHEST = 1.0  # from the boundary, in minor radii
_SAME_POINT = 0.1  # in minor radii: a corner that lies so near to a saddle is that saddle
_RING = np.exp(2j * np.pi * np.arange(16) / 16)
_LOBED = 0.6  # Real X-points score above 0.85, and ripples beside a plasma below 0.45.
_GAP_STEPS = np.linspace(-0.05, 0.6, 261)  # in minor radii beyond the boundary


def corners_of(boundary: Boundary) -> Doubles:
    """Rows of R and Z [m] of the corners that point outwards, lowest first. B_p is 0 at each."""
    R, Z = boundary.points()
    edges = np.diff(R + 1j * Z)
    kept = np.flatnonzero(abs(edges) > 1e-9 * boundary.box.half_width)
    at = kept[np.angle(edges[kept] / np.roll(edges[kept], 1)) > CORNER]
    if isinstance(boundary, MillerBoundary):  # It is smooth, however sharply it bends.
        at = at[:0]
    return np.c_[R[at], Z[at]][np.argsort(Z[at])]


def _has_lobes(flux_map: GridMap, point: Point, radius: float) -> bool:
    """Whether ψ on a ring round a point has the four lobes of an X-point, or a snowflake's six."""
    ring = complex(*point) + radius * _RING
    rise = flux_map.derivatives(ring.real, ring.imag)[0] - flux_map.derivatives(*point)[0]
    power = abs(np.fft.fft(rise)) ** 2
    return bool(2 * power[2:4].sum() > _LOBED * power.sum())


def saddles_of(flux_map: GridMap, limiter: Doubles | None) -> Doubles:
    """Rows of R and Z [m] of the X-points in a map round the plasma, with the nearest first."""
    from scipy import ndimage  # slow to import

    R, Z = flux_map.box.lines(flux_map.grid.nx + 1, flux_map.grid.ny + 1)
    psi, psi_R, psi_Z, *_ = flux_map.derivatives(R[:, None], Z)
    slope, depth, a = np.hypot(psi_R, psi_Z), flux_map.axis[0], flux_map.boundary.box.half_width
    dips = (slope == ndimage.minimum_filter(slope, 3)) & (abs(psi / depth) < 0.5) & (slope > 0)
    radius = max(a / 10, 2 * (R[1] - R[0]), 2 * (Z[1] - Z[0]))
    edge_R, edge_Z = flux_map.boundary.points(per_arc=4)
    distances: dict[Point, float] = {}
    for i, j in np.argwhere(dips):
        point = flux_map.stationary_point((R[i], Z[j]))
        if not point or any(math.dist(point, other) < a / 100 for other in distances):
            continue
        level = 1 - flux_map.derivatives(*point)[0] / depth
        distance = np.hypot(edge_R - point[0], edge_Z - point[1]).min()
        near = _LEVELS[0] < level < _LEVELS[1] and distance < _FURTHEST * a
        if near and _has_lobes(flux_map, point, radius):
            distances[point] = distance
    points = np.reshape(sorted(distances, key=distances.__getitem__), (-1, 2))
    if limiter is not None:
        points = points[encloses(np.array(limiter), points[:, 0].copy(), points[:, 1].copy())]
    # Where a fill outside the plasma hides the saddle, only the corner is left of it.
    corners = corners_of(flux_map.boundary)
    apart = np.linalg.norm(corners[:, None] - points, axis=2).min(1, initial=math.inf)
    return np.concatenate([corners[apart > _SAME_POINT * a], points])


def midplane_radii(flux_map: GridMap, points: Doubles) -> Doubles:
    """R [m] of the surfaces through rows of points, outside the axis at its height, or NaN."""
    (R_axis, Z_axis), a = flux_map.centre, flux_map.boundary.box.half_width
    R = R_axis + flux_map.reach(np.zeros(1))[0, 0] + a * _GAP_STEPS
    sign = -np.sign(flux_map.axis[0])
    rising, levels = flux_map.derivatives(R, Z_axis)[0], flux_map.derivatives(*points.T)[0]
    rising *= sign
    stop = int(np.argmin(np.r_[np.diff(rising) > 0, False])) + 1
    return np.interp(sign * levels, rising[:stop], R[:stop], math.nan, math.nan)
