"""Which O-point of a file's map is the magnetic axis."""

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.flux_map import Field, Point
from psiforge._src.factory.io.maps.stored import StoredEquilibrium

# These radii, in half-widths of the grid, are wider than a coil and mostly lie within a plasma.
_RINGS = np.outer([0.1, 0.2, 0.3], np.exp(2j * np.pi * np.arange(16) / 16)).ravel()


def is_saddle(field: Field, point: Point) -> bool:
    _, _, _, RR, RZ, ZZ = field.derivatives(*point)
    return bool(RR * ZZ <= RZ * RZ)


def find_axis(file: StoredEquilibrium, psi: Doubles, field: Field, points: Doubles) -> Point:
    """Find the O-point within the boundary points. The header's axis may be a coil's O-point."""
    outline = points[0] + 1j * points[1]
    stated = _o_point(field, file.axis)
    if stated and _winds_round(outline, stated):
        return stated
    found = [_o_point(field, start) or start for start in _extrema(file, psi)]
    within = [point for point in found if _winds_round(outline, point)]
    if not found:
        raise InputError(
            "its flux map has no magnetic axis near R = {:g} m, Z = {:g} m.".format(*file.axis)
        )
    return max(within or found, key=lambda point: _current_around(field, point))


def _o_point(field: Field, start: Point) -> Point | None:
    point = field.stationary_point(start)
    return point if point and not is_saddle(field, point) else None


def _winds_round(outline: np.ndarray, point: Point) -> bool:
    spokes = outline - complex(*point)
    return bool(abs(np.angle(spokes * np.roll(spokes, 1).conj()).sum()) > np.pi)


def _extrema(file: StoredEquilibrium, psi: Doubles) -> list[Point]:
    """The nodes that lie above, or below, all their neighbours. Rounding may tie the later ones."""
    (R, Z), (columns, rows) = file.box.lines(*psi.shape), psi.shape
    shifts = [(a, b) for a in range(3) for b in range(3) if (a, b) != (1, 1)]
    steps = np.array([psi[a : a + columns - 2, b : b + rows - 2] for a, b in shifts])
    steps -= psi[1:-1, 1:-1]
    peaks = [(side[:4] > 0).all(0) & (side[4:] >= 0).all(0) for side in (steps, -steps)]
    return [(R[i + 1], Z[j + 1]) for i, j in np.argwhere(peaks[0] | peaks[1])[:200]]


def _current_around(field: Field, point: Point) -> float:
    """The share of an O-point's surroundings with a current like its own. A coil's have none."""
    places = complex(*point) + np.r_[0, _RINGS] * field.box.half_width
    _, _, _, RR, _, ZZ = field.derivatives(places.real, places.imag)
    inside = np.abs(field.box.coordinates(places.real, places.imag)).max(0) < 1
    return float(np.mean(inside & ((RR + ZZ) / (RR + ZZ)[0] > 0.1)))
