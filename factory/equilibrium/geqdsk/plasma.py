"""Finding the plasma in a file's flux map: its axis, its edge, and its X-points.

The file's boundary points and header only say where to look. The boundary is traced anew on the
map, since a coarse polygon is the largest error in solving a file again.
"""

import numpy as np

from factory.arrays import Doubles
from factory.equilibrium.boundary import Box
from factory.equilibrium.flux_map import Field, FluxMap, Point
from factory.equilibrium.geqdsk.sections import Sections
from factory.equilibrium.point_boundary import PointBoundary
from factory.errors import InputError
from factory.mesh.fitting import lay_out
from factory.mesh.grid import MARGIN
from factory.mesh.peak import Peak

_RAYS, _REFINEMENTS, _SHARPEST_TURN = 192, 3, np.radians(7)
_SAME_LEVEL = 2e-3  # in ψ̂: the header's edge is used if the boundary points lie so near it
_ON_SEPARATRIX = 1e-4  # in ψ̂: an X-point no further out than this is a corner
_OFF_CONTOUR = 0.03  # in ψ̂: boundary points that scatter by more belong to another map
_EDGE = np.ones(1)


def find_plasma(file: Sections) -> tuple[FluxMap, float]:
    """The map in the file's unit and positive inside, and the sign that this took."""
    psi = file.psirz
    blank = ~np.isfinite(psi) | (psi == psi[0, 0])
    if blank.mean() > 0.05:
        return _with_blank_outside(file, blank)
    if not np.isfinite(psi).all():
        raise InputError("its flux map, psirz, holds values that are not finite. Write it again.")
    raw = _field(file.box, psi - np.median(psi))
    axis, edge = _axis_and_edge(file, raw, float(np.median(psi)))
    sign = np.sign(raw.derivatives(*axis)[0] + np.median(psi) - edge)
    field = _field(file.box, sign * (psi - edge))
    corners = _x_points(field, axis)
    if corners:  # the innermost closes the plasma off
        flux = field.derivatives(*np.transpose(corners))[0]
        depth = field.derivatives(*axis)[0]
        corners = [corners[n] for n in np.flatnonzero(flux > flux.max() - _ON_SEPARATRIX * depth)]
        field = _field(file.box, sign * (psi - edge) - flux.max())
    boundary = PointBoundary(*_contour(field, axis, corners))
    peak = Peak(float(field.derivatives(*axis)[0]), *map(float, file.box.coordinates(*axis)))
    return FluxMap(**vars(field), boundary=boundary, peak=peak), float(sign)


def _with_blank_outside(file: Sections, blank: np.ndarray) -> tuple[FluxMap, float]:
    """Some fixed-boundary codes write one value, or none, beyond the boundary."""
    if blank.all() or file.boundary.shape[1] < 3:
        raise InputError(
            "its flux map is blank, or is so outside a boundary that it does not give."
        )
    edge = file.psirz[0, 0] if np.isfinite(file.psirz[0, 0]) else file.levels[1]
    psi = np.where(blank, 0, file.psirz - edge)
    sign, boundary = float(np.sign(psi.sum())), PointBoundary(*file.boundary)
    if np.abs(file.box.coordinates(*boundary.points())).max() > 1 + 1e-3:
        raise InputError("its boundary reaches outside its grid.")
    return FluxMap.through(boundary, (sign * psi).astype(np.float32), 1.0, file.box), sign


def _field(box: Box, psi: Doubles) -> Field:
    """Cubics fill the margin, since a grid may hug the plasma."""
    for _ in range(2):
        for _ in range(MARGIN):
            ends = [[4, -6, 4, -1] @ rows[:4] for rows in (psi, psi[::-1])]
            psi = np.vstack([ends[0], psi, ends[1]])
        psi = psi.T
    return Field(box, *lay_out(np.ascontiguousarray(psi, np.float32)), 1.0)


def _axis_and_edge(file: Sections, raw: Field, offset: float) -> tuple[Point, float]:
    R, Z = file.boundary[:, (file.boundary[0] > 0)]  # some codes pad the list with zeros
    starts = [file.axis, *([(np.mean([R.min(), R.max()]), Z.mean())] if len(R) >= 3 else [])]
    found = [point for start in starts if (point := raw.stationary_point(start))]
    axis = next((point for point in found if not _is_saddle(raw, point)), None)
    if axis is None:
        raise InputError(
            "its flux map has no magnetic axis near R = {:g} m, Z = {:g} m.".format(*file.axis)
        )
    on_axis, candidates = raw.derivatives(*axis)[0] + offset, np.array(file.levels)
    if len(R) < 3:  # the header's pair whose first, or else second, is the map's axis
        pairs = np.r_[candidates.reshape(2, 2), candidates.reshape(2, 2)[:, ::-1]]
        pairs = np.r_[pairs, -pairs]
        misses = abs(pairs[:, 0] - on_axis) / (abs(pairs[:, 1] - on_axis) + 1e-300)
        if not (misses < 0.01).any():
            raise InputError("it has no boundary points, and its header's ψ does not fit its map.")
        return axis, float(pairs[(misses < 0.01).argmax(), 1])
    on_points = raw.derivatives(R, Z)[0] + offset
    edge = float(np.median(on_points))
    depth, scatter = abs(on_axis - edge), np.quantile(abs(on_points - edge), 0.8)
    if not scatter < _OFF_CONTOUR * depth:
        raise InputError(
            f"its boundary is no contour of its flux map: ψ varies along it by {scatter:.2g}, "
            f"and changes by {depth:.2g} to the axis. Check that the map is not transposed."
        )
    candidates = np.r_[candidates, -candidates]
    nearest = float(candidates[abs(candidates - edge).argmin()])
    return axis, nearest if abs(nearest - edge) < _SAME_LEVEL * depth else edge


def _is_saddle(field: Field, point: Point) -> bool:
    _, _, _, RR, RZ, ZZ = field.derivatives(*point)
    return bool(RR * ZZ <= RZ * RZ)


def _on_rays(field: Field, axis: Point, angles: Doubles) -> tuple[np.ndarray, Doubles]:
    """Where they leave the plasma, as R + i Z, and |∇ψ| there."""
    (x, y), (_, _, w, h) = field.box.coordinates(*axis), field.box
    dx, dy = np.cos(angles), np.sin(angles) * w / h
    room = 1 / np.maximum(abs(dx) / (1 - np.sign(dx) * x), abs(dy) / (1 - np.sign(dy) * y))
    s, psi_R, psi_Z = field.trace(axis, 1.02 * room * w * dx, 1.02 * room * h * dy, _EDGE)[:, 0]
    return complex(*axis) + 1.02 * s * room * w * np.exp(1j * angles), np.hypot(psi_R, psi_Z)


def _x_points(field: Field, axis: Point) -> list[Point]:
    """Those on or within the edge's level, and next to the plasma."""
    points, slope = _on_rays(field, axis, np.linspace(0, 2 * np.pi, _RAYS, endpoint=False))
    size, depth = np.ptp(points.real), field.derivatives(*axis)[0]
    found: list[Point] = []
    dips = (slope <= np.roll(slope, 1)) & (slope < np.roll(slope, -1)) & (slope < slope.max() / 3)
    for start in points[dips]:
        point = field.stationary_point((start.real, start.imag))
        if point and _is_saddle(field, point) and abs(complex(*point) - start) < size / 8:
            is_new = all(abs(complex(*point) - complex(*other)) > size / 100 for other in found)
            if is_new and -_ON_SEPARATRIX < field.derivatives(*point)[0] / depth < _OFF_CONTOUR:
                found.append(point)
    return found


def _contour(field: Field, axis: Point, corners: list[Point]) -> tuple[Doubles, Doubles]:
    """Rays are added where the contour bends."""
    tips = np.array([complex(*corner) for corner in corners], complex)
    at_tips = np.angle(tips - complex(*axis)) % (2 * np.pi)
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    for tip in at_tips:
        angles = angles[abs(np.angle(np.exp(1j * (angles - tip)))) > np.pi / _RAYS]
    angles = np.r_[angles, at_tips]
    for _ in range(_REFINEMENTS):
        angles = np.sort(angles)
        points, is_tip = _on_rays(field, axis, angles)[0], np.isin(angles, at_tips)
        points[is_tip] = tips[np.argsort(at_tips)]
        edges = np.roll(points, -1) - points
        bends = (abs(np.angle(edges / np.roll(edges, 1))) > _SHARPEST_TURN) & ~is_tip
        halves = np.diff(angles, append=angles[0] + 2 * np.pi) / 2
        coarse = bends | np.roll(bends, -1) | (abs(edges) > 2 * np.median(abs(edges)))
        angles = np.r_[angles, (angles + halves)[coarse] % (2 * np.pi)]
    return points.real, points.imag
