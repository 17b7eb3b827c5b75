"""Finding the plasma in a file's flux map: its axis, its edge, and its X-points.

The header only says where to look. Unless the file's boundary points are fine, the boundary is
traced anew on the map, since a coarse polygon is the largest error in solving a file again.
"""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.flux_map import Field, GridMap, Point
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary
from psiforge._src.factory.equilibrium.separatrix import ON_SEPARATRIX, RAYS, on_rays, trace_edge
from psiforge._src.factory.io.maps.axis import find_axis, is_saddle
from psiforge._src.factory.io.maps.fill import beside, bridged, find_fill
from psiforge._src.factory.io.maps.noise import denoised
from psiforge._src.factory.io.maps.stated_boundary import stated_boundary
from psiforge._src.factory.io.maps.stored import StoredEquilibrium
from psiforge._src.factory.mesh.fitting import lay_out
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.peak import Peak

_SAME_LEVEL = 2e-3  # in ψ̂: an edge and boundary points that differ by more get a note
_OFF_CONTOUR = 0.03  # in ψ̂: what misses the edge by more than this is no guide to it


def find_plasma(file: StoredEquilibrium, notes: list[str]) -> tuple[GridMap, Doubles, float]:
    """Find the axis and the boundary in a file's map, and add notes on what was corrected.

    Returns:
        The interpolant, in the file's unit, 0 at the edge and positive inside; its values at the
        file's nodes; and the sign by which the file's ψ was multiplied.
    """
    fill = find_fill(file.psirz, abs(file.levels[0] - file.levels[1]))
    if fill.all():
        raise InputError("its flux map, psirz, is blank. Write it again.")
    psi = bridged(file.psirz, fill)
    offset = float(np.median(psi[~fill]))  # a large one would cost float32 its digits
    raw = _field(file.box, np.nan_to_num(psi - offset))
    points = file.boundary[:, file.boundary[0] > 0]
    axis = find_axis(file, psi, raw, points)
    on_axis, on_points = (raw.derivatives(*where)[0] + offset for where in (axis, points))
    astray = abs(complex(*axis) - complex(*file.axis)) > file.box.half_width / 4
    edge = _edge(np.array(file.levels), float(on_axis), on_points, astray, notes)
    sign, depth = float(np.sign(on_axis - edge)), float(abs(on_axis - edge))
    psi = np.nan_to_num(sign * (psi - edge), nan=-depth)
    i, j = np.rint(file.nodes_at(*axis)).astype(int)
    field = _field(file.box, psi := denoised(psi, (i, j)))
    axis = field.stationary_point(axis) or axis
    corners = _x_points(field, axis)
    diverted = any(_has_legs(field, axis, corner) for corner in corners)
    boundary = stated_boundary(file, field, points, diverted, fill)
    if corners and not boundary:  # The innermost X-point closes the plasma off.
        flux = field.derivatives(*np.transpose(corners))[0]
        corners = [corners[n] for n in np.flatnonzero(flux > flux.max() - ON_SEPARATRIX * depth)]
        if not beside(fill, file.nodes_at(*np.transpose(corners))).any():  # A fill would hide it.
            field = _field(file.box, psi := psi - flux.max())
    boundary = boundary or PointBoundary(*trace_edge(field, axis, corners))
    peak = Peak(float(field.derivatives(*axis)[0]), *map(float, file.box.coordinates(*axis)))
    return GridMap(**vars(field), boundary=boundary, peak=peak), psi, sign


def _has_legs(field: Field, axis: Point, x_point: Point) -> bool:
    """Whether ψ rises again behind an X-point, which is then no ripple of the interpolant."""
    tip = complex(*x_point)
    arc = tip + (tip - complex(*axis)) / 10 * np.exp(1j * np.linspace(-0.8, 0.8, 9))
    behind = field.derivatives(arc.real, arc.imag)[0].max()
    return bool(behind > _SAME_LEVEL / 2 * field.derivatives(*axis)[0])


def _field(box: Box, psi: Doubles) -> Field:
    """Interpolate ψ over a box. Cubics fill the margin, since a grid may hug the plasma."""
    for _ in range(2):
        for _ in range(MARGIN):
            ends = [[4, -6, 4, -1] @ rows[:4] for rows in (psi, psi[::-1])]
            psi = np.vstack([ends[0], psi, ends[1]])
        psi = psi.T
    return Field(box, *lay_out(np.ascontiguousarray(psi, np.float32)), 1.0)


def _edge(
    stated: Doubles, on_axis: float, on_points: Doubles, astray: bool, notes: list[str]
) -> float:
    """Choose ψ at the plasma's edge, from the header's `stated` levels and the boundary points.

    The header's levels may be swapped or negated, or right in only one of their two copies. If its
    axis is `astray`, its ψ for the axis says nothing.
    """
    level = float(np.median(on_points)) if len(on_points) >= 3 else np.nan
    depth = abs(on_axis - level)
    if depth > 0 and np.quantile(abs(on_points - level), 0.8) < _OFF_CONTOUR * depth:
        candidates = np.r_[stated, -stated]
        nearest = float(candidates[abs(candidates - level).argmin()])
        miss = abs(nearest - level) / depth
        if miss > _SAME_LEVEL:
            used = "header's" if miss < _OFF_CONTOUR else "points'"
            notes.append(
                f"The file's header and boundary points differ by {miss:.1%} of the flux on where "
                f"the edge is. The {used} level was used."
            )
        return nearest if miss < _OFF_CONTOUR else level
    pairs = np.r_[stated.reshape(2, 2), stated.reshape(2, 2)[:, ::-1]]
    for first, second in np.r_[pairs, -pairs]:
        if abs(first - on_axis) < 0.01 * abs(second - on_axis):
            if len(on_points):
                notes.append(
                    "The file's boundary points are no contour of its map, and were ignored."
                )
            return float(second)
    if astray and not len(on_points) and stated[1] != on_axis:
        return float(stated[1])
    raise InputError(
        "neither its boundary points nor its header's ψ fit its flux map. Check that the map is "
        "not transposed."
    )


def _x_points(field: Field, axis: Point) -> list[Point]:
    """The X-points that lie next to the plasma, on or within the edge's level."""
    points, slope = on_rays(field, axis, np.linspace(0, 2 * np.pi, RAYS, endpoint=False))
    size, depth = np.ptp(points.real), field.derivatives(*axis)[0]
    found: list[Point] = []
    dips = (slope <= np.roll(slope, 1)) & (slope < np.roll(slope, -1)) & (slope < slope.max() / 3)
    for start in points[dips]:
        point = field.stationary_point((start.real, start.imag))
        if point and is_saddle(field, point) and abs(complex(*point) - start) < size / 8:
            is_new = all(abs(complex(*point) - complex(*other)) > size / 100 for other in found)
            if is_new and -ON_SEPARATRIX < field.derivatives(*point)[0] / depth < _OFF_CONTOUR:
                found.append(point)
    return found
