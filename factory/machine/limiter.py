"""The wall that bounds the plasma, as a polygon."""

from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.compiled import entry_point
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.point_boundary import crosses_itself
from psiforge._src.factory.machine.values import lengths, table, within

MOST_POINTS = 5000
TANGLED = "It crosses itself or encloses no area. Give its points in order, once round."
_MARGIN = 0.06  # of the box round the limiter, in the limiter's half-sizes
_SMALLEST = 0.02  # [m] across, either way


@within("the limiter")
def checked_limiter(given: Any) -> Doubles:
    """R and Z of the polygon's distinct corners, anticlockwise from the first that was given."""
    R = lengths("R", table(given, ("R", "Z"), ("R", "Z"))["R"])
    points = R + 1j * lengths("Z", given["Z"], len(R), signed=True)
    if not 3 <= len(points) <= MOST_POINTS:
        raise InputError(f"It has {len(points):,} points, and needs from 3 to {MOST_POINTS:,}.")
    width, height = np.ptp(points.real), np.ptp(points.imag)
    if R.min() == 0 or min(width, height) < _SMALLEST:
        raise InputError(
            f"It starts at R = {R.min():g} m, and is {width:g} m wide and {height:g} m high. "
            f"It must lie at R > 0, and be at least {_SMALLEST:g} m across."
        )
    _check_closed(points, max(width, height))
    points = points[abs(np.roll(points, -1) - points) > 1e-9]
    area = (points.conj() * np.roll(points, -1)).imag.sum() / 2
    # A path that goes round twice encloses more than its box.
    if crosses_itself(points) or not 1e-3 < abs(area) / (width * height) < 1.001:
        raise InputError(TANGLED)
    if area < 0:
        points = np.roll(points[::-1], 1)
    corners = np.array([points.real, points.imag])
    corners.flags.writeable = False
    return corners


def _check_closed(points: np.ndarray, size: float) -> None:
    """Refuse a gap between the ends, unless it is the inner wall or a side like the others."""
    inner = points.real.min() + 0.05 * np.ptp(points.real)
    if max(points[0].real, points[-1].real) < inner:
        return
    gap, sides = abs(points[-1] - points[0]), abs(np.diff(points))
    if gap > 0.2 * size and gap > min(1.5 * sides.max(), 8 * np.median(sides)):
        first, last = (f"({point.real:g}, {point.imag:g})" for point in points[[0, -1]])
        raise InputError(
            f"It is open: it ends at {last}, which is {gap:.3g} m from its start at {first}. "
            "Add the missing points. If a straight wall closes it, repeat the first point last."
        )


def box_round(limiter: Doubles) -> Box:
    """The limiter's bounding box with a margin, which reaches at most halfway to R = 0."""
    low, high = limiter.min(axis=1), limiter.max(axis=1)
    margin = _MARGIN * (high - low) / 2
    inner = low[0] / 2
    low, high = low - margin, high + margin
    low[0] = max(low[0], inner)
    return Box(*((high + low) / 2).tolist(), *((high - low) / 2).tolist())


@entry_point
def encloses(corners: Doubles, R: Doubles, Z: Doubles) -> Flags:
    """Whether each point is inside a polygon: a ray from it crosses an odd number of sides."""
    inside = np.zeros(len(R), np.bool_)
    for side in range(corners.shape[1]):
        R0, Z0, R1, Z1 = (
            corners[0, side - 1],
            corners[1, side - 1],
            corners[0, side],
            corners[1, side],
        )
        if Z0 != Z1:
            slope = (R1 - R0) / (Z1 - Z0)
            for n in range(len(R)):
                inside[n] ^= ((Z[n] < Z0) != (Z[n] < Z1)) & (R[n] < R0 + slope * (Z[n] - Z0))
    return inside
