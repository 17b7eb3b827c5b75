"""Made-up shapes that fit a machine's limiter. docs/free_boundary.md describes what they cover."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Integers
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems.problem import Extent

TOPOLOGIES = ("limited", "lower_null", "upper_null", "double_null")
DETAILS = ("lopsided", "twist", "narrowness", "taper", "waist", "headroom")

_HAS_X_POINT = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.bool_)  # at the bottom, and the top
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_TIPS = [12, 4]  # the lowest and the highest of those points
_CLEARANCE = 0.02  # of a diverted plasma from the limiter, in minor radii
_HEADROOM = (
    0.3  # the share of the greatest height that fits, by which a diverted plasma may be lower
)
_WAIST = 0.15  # how far a single null's widest chord may lie from its middle, in half-heights
_DELTA_DIFFERENCE = 0.3  # between the halves, at most
_LEG_SLOPE = 2.2  # dx/dy
_SEARCH_POINTS = 61


class Chamber(NamedTuple):
    """The main chamber, without its divertors and ports: the largest circle in the limiter [m]."""

    R: float
    Z: float
    radius: float
    half_height: float  # of the limiter, above and below the circle's inner half


class TargetShapes(NamedTuple):
    """The shapes that coils' currents are to be fitted to."""

    points: Doubles  # (n, 2, points): R and Z [m]
    x_points: Doubles  # (n, 2, 2): R and Z [m] of each, padded with NaN
    fits: Flags  # whether the shape is inside the limiter


@lru_cache(maxsize=8)
def chamber_of(machine: Machine) -> Chamber:
    """Find the machine's main chamber, from its limiter alone."""
    R, Z = np.meshgrid(*machine.box.lines(_SEARCH_POINTS, 2 * _SEARCH_POINTS - 1), indexing="ij")
    corners = machine.limiter[0] + 1j * machine.limiter[1]
    distance = np.full(R.shape, np.inf)
    for start, side in zip(corners, np.roll(corners, -1) - corners, strict=True):
        offset = R + 1j * Z - start
        distance = np.minimum(distance, abs(offset - side * np.clip((offset / side).real, 0, 1)))
    distance *= (inside := machine.contains(R, Z))
    # In a tall vessel many circles are as large, and the middle one serves best.
    radius, largest = distance.max(), distance >= 0.9 * distance.max()
    centre_R, centre_Z = R[largest].mean(), Z[largest].mean()
    # A baffle can push the circle off the midplane, about which coils are nearly always paired.
    coils = np.concatenate([circuit.Z for circuit in machine.circuits.values()])
    centre_Z += np.clip((coils.min() + coils.max()) / 2 - centre_Z, -radius / 4, radius / 4)
    heights = Z[inside & (abs(R - centre_R + radius / 2) <= radius / 2)]
    return Chamber(*map(float, (centre_R, centre_Z, radius, np.ptp(heights) / 2)))


def target_shapes(
    machine: Machine, drawn: dict[str, Doubles], topology: Integers, ranges: Extent
) -> TargetShapes:
    """D shapes, each with one of the TOPOLOGIES. `drawn` has the DETAILS too, between 0 and 1.

    A limited shape is moved inwards until it meets the wall. One on the outer wall would mostly be
    radially unstable, and a cold solve would find its stable twin. A diverted shape gets a height
    within the `ranges` that brings its X-points near the wall, where the coils can make them.
    """
    column = {name: each[:, None] for name, each in drawn.items()}
    R0, a, pointed = column["R0"], column["a"], _HAS_X_POINT[topology]
    is_diverted, is_double = pointed.any(1, keepdims=True), pointed.all(1, keepdims=True)
    lean = 1.0 * pointed[:, 1:] - pointed[:, :1]  # 1 for an upper single null, -1 for a lower

    # Coils that are wired in pairs make a single null by moving a double null off the midplane.
    midplane = chamber_of(machine).Z
    lopsided, offset = column["lopsided"] ** np.where(is_double, 4, 1), column["Z0"] - midplane
    offset = np.where(is_double, lopsided * offset, np.where(lean, lean * abs(offset), offset))
    lowest, highest = ranges["Z0"]
    Z0 = np.clip(midplane + offset, lowest, highest)
    x, y = _outlines(column, pointed, lopsided)
    y = y - _WAIST * column["waist"] * lean * (1 - abs(y))

    def fits(shift: Doubles | float, kappa: Doubles, clearance: float = _CLEARANCE) -> Flags:
        size = a * (1 + clearance)
        return machine.contains(R0 + shift + size * x, Z0 + size * kappa * y).all(1, keepdims=True)

    low, high = ranges["kappa"]
    tallest = low + _furthest(lambda more: fits(0, low + more), np.full_like(a, high - low), 7)
    kappa = tallest - column["headroom"] * np.minimum(_HEADROOM * tallest, tallest - low)
    kappa = np.where(is_diverted, kappa, column["kappa"])
    shift = _furthest(lambda shift: fits(shift, kappa, 0), -2 * a * ~is_diverted, 11)

    points = np.stack([R0 + shift + a * x, Z0 + kappa * a * y], axis=1)
    x_points = np.where(pointed[:, :, None], points[:, :, _TIPS].swapaxes(1, 2), np.nan)
    x_points = np.where(pointed[:, :1, None], x_points, x_points[:, ::-1])
    return TargetShapes(points, x_points, fits(0, kappa)[:, 0])


def _outlines(
    column: dict[str, Doubles], pointed: Flags, lopsided: Doubles
) -> tuple[Doubles, Doubles]:
    """x = -δ y² ± (1 - y²)^p over each shape's box. Each half has its own δ and p."""
    difference = lopsided * [-1, 1]
    deltas = column["delta"] + _DELTA_DIFFERENCE * difference * (column["twist"] - 0.5)
    narrow = np.clip(column["narrowness"] + difference * (column["taper"] - 0.5), 0, 1)
    powers = np.where(pointed, 0.55 + 0.4 * narrow, 0.45 + 0.17 * narrow)  # an ellipse has 0.5
    y, half = np.sin(_ANGLES), (np.sin(_ANGLES) > 0).astype(int)
    width = (1 - y * y) ** powers[:, half]
    # An X-point's legs are straight, and meet at about a right angle.
    width = np.where(pointed[:, half], np.minimum(width, _LEG_SLOPE * (1 - abs(y))), width)
    return np.sign(np.cos(_ANGLES)) * width - deltas[:, half] * y * y, y


def _furthest(fits: Callable[[Doubles], Flags], most: Doubles, halvings: int) -> Doubles:
    """How far, from 0 towards `most`, each shape can change and still fit."""
    change = np.zeros_like(most)
    for step in 0.5 ** np.arange(1, halvings + 1):
        change += step * most * fits(change + step * most)
    return change
