"""A case's two profiles in the dimensionless form that the kernels take."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import inlined_kernel

SOURCES, CURRENT_DENSITY, FIELD_SOURCE, PARALLEL_CURRENT, SAFETY_FACTOR = range(5)


class Drive(NamedTuple):
    """Two dimensionless profiles, as cubics between knots.

    For SOURCES they are P and F, with one unknown scale. Otherwise the first is the pressure, which
    is held. The second is then the mean current density, F or ⟨j·B⟩, with an unknown scale; or it
    is q, and the unknown scale is the total current.
    """

    kind: int
    knots: Doubles
    cubics: Doubles  # (interval, profile, falling power)
    in_rho: bool = False  # whether the knots are values of ρ_tor, and not of ψ̂
    edge_field: float = 0.0  # half the squared toroidal field, in the pressure's unit; 0 if unused
    last: float = 1.0  # the place up to which q is held


INVERSE_FLUX, SCALE, MISS, FLUX_SLOPE, SCALE_SLOPE = range(5)


def first_memory() -> Doubles:
    """What one search leaves for the next, here as it is for a uniform current in a circle.

    That is 1 / u on the axis, the profile's scale, the total current's miss, and two slopes.
    """
    return np.array([4.0, 1.0, 0.0, 1.0, 0.3])


@inlined_kernel
def look_up(drive: Drive, x: float, interval: int) -> tuple[float, float, float, int]:
    """Both profiles, the first one's slope, and the interval of x, which is no earlier one."""
    x = min(x, 1.0)
    while interval + 1 < len(drive.cubics) and x > drive.knots[np.uint64(interval + 1)]:
        interval += 1
    c, t = drive.cubics[np.uint64(interval)], max(x - drive.knots[np.uint64(interval)], 0.0)
    square = t * t
    return (
        (c[0, 3] + t * c[0, 2]) + square * (c[0, 1] + t * c[0, 0]),
        (c[1, 3] + t * c[1, 2]) + square * (c[1, 1] + t * c[1, 0]),
        c[0, 2] + 2 * t * c[0, 1] + 3 * square * c[0, 0],
        interval,
    )
