"""When a file's own boundary points are better than a contour of its map."""

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import corners_among, turns_between
from psiforge._src.factory.equilibrium.flux_map import Field
from psiforge._src.factory.equilibrium.point_boundary import PointBoundary
from psiforge._src.factory.io.maps.fill import beside
from psiforge._src.factory.io.maps.stored import StoredEquilibrium

_SHARP = np.radians(7)
_NEAR_CONTOUR, _NEAR_FILL = 0.015, 0.1  # of a cell; beside a fill the map is less sure
_FEWEST_POINTS = 16  # on a boundary that is taken as it stands
_FEW, _HIDDEN = 0.07, 0.2  # shares of those: that may turn sharply, and that lie beside a fill


def stated_boundary(
    file: StoredEquilibrium, field: Field, points: Doubles, diverted: bool, fill: Flags
) -> PointBoundary | None:
    """The boundary through the file's own points, or None if a contour of its map is better.

    The points must lie on the map's edge. They are better where a fill hides that edge. Fine points
    are also better unless the map has a separatrix, since a fixed-boundary code's grid rounds
    corners off.
    """
    path = points[0] + 1j * points[1]
    path = path[abs(path - np.roll(path, 1)) > 1e-7 * file.box.half_width]
    nodes, last = file.nodes_at(path.real, path.imag), np.array(fill.shape)[:, None] - 1
    if len(path) < _FEWEST_POINTS or (abs(nodes - last / 2) > last / 2 + 0.1).any():
        return None
    cell = 2 * np.array(file.box[2:])[:, None] / last
    hidden = beside(fill, nodes).mean() > _HIDDEN
    if not hidden and (diverted or not _is_fine(path, cell.min())):
        return None
    try:
        boundary = PointBoundary(path.real, path.imag)
    except InputError:
        return None
    psi, *slopes = field.derivatives(*boundary.points())[:3]
    steepness = np.hypot(*slopes * cell)
    misses = abs(psi) / np.maximum(steepness, np.median(steepness) / 5)  # it is 0 at an X-point
    if hidden:  # few points may lie on the contour, and their spline yet miss a corner
        return boundary if np.median(misses) < _NEAR_FILL and misses.max() < 1 else None
    return boundary if np.median(misses) < _NEAR_CONTOUR else None


def _is_fine(path: np.ndarray, cell: float) -> bool:
    """Whether few of a path's points turn sharply, and no corner is just a coarsely drawn bend."""
    edges = np.roll(path, -1) - path
    turns, corners = turns_between(edges), corners_among(edges)
    before, after = corners - 1, (corners + 1) % len(path)
    next_to, lengths = turns[np.r_[before, after]], abs(edges[np.r_[before, corners]])
    bends = (next_to > 3 * _SHARP) & (lengths > cell / 2)
    return bool(np.mean(turns > _SHARP) < _FEW and not bends.any())
