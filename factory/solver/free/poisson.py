"""The flux of a current in empty space: Δ*ψ = -R J, with ψ = 0 at infinity.

In R, ψ is a sum of the radial operator's modes, on splines that reach from the machine's axis to
far outside it. Each mode then obeys -a″ + k² a = s along Z, whose solution is s convolved with
exp(-k |Z|) / 2k. So a solve is two matrix products and two recursions, with no boundary values.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import kernel
from psiforge._src.factory.mesh.products import LANES, ROWS, multiply

_FAR = 50  # outer radii; a wall there changes ψ by the inverse cube of this
_GROWTH = 1.6
_GAUSS = np.polynomial.legendre.leggauss(6)
_NEGLIGIBLE = np.float32(1e-20)  # keeps decayed sums from becoming denormal, which is slow


class Modes(NamedTuple):
    """The radial modes of one grid."""

    analysis: Floats  # (column, mode): from a row's currents to the modes' sources
    synthesis: Floats  # (mode, column)
    decay: Floats  # exp(-k ΔZ)
    centre: Floats  # a row's weight in its own sum, which corrects for the kink of exp(-k |Z|)


class Extent(NamedTuple):
    """The rows and columns of a padded grid that carry current. The stops are exclusive."""

    first_row: int
    row_stop: int
    first_column: int
    column_stop: int


def radial_modes(R: Doubles, dZ: float) -> Modes:
    """The modes for rows ΔZ apart, and columns at even R [m], which may start past the axis."""
    from scipy.interpolate import BSpline  # slow to import
    from scipy.linalg import eigh

    step = R[1] - R[0]
    inside = R[step / 2 < R]
    # Splines grow geometrically away from the grid, up to a count that is whole blocks of modes.
    below = math.ceil(math.log(inside[0] / step + 1, _GROWTH)) + 1
    inward = inside[0] + step - np.geomspace(step, inside[0] + step, below + 1)[:0:-1]
    fewest = below + len(inside) + math.ceil(math.log(_FAR * R[-1] / step, _GROWTH))
    above = -(-fewest // LANES) * LANES - below - len(inside)
    edges = np.r_[0, inward[1:], inside, R[-1] + np.geomspace(step, _FAR * R[-1], above)]
    knots = np.r_[0, 0, 0, edges, [edges[-1]] * 3]
    # ψ goes as R² on the axis. The far wall leaves it free.
    splines = BSpline(knots, np.eye(len(knots) - 4)[:, 2:], 3)
    halves = np.diff(edges)[:, None] / 2
    places = (edges[:-1, None] + halves * (1 + _GAUSS[0])).ravel()
    weights = (halves * _GAUSS[1]).ravel() / places
    stiffness, mass = ((each.T * weights) @ each for each in (splines(places, 1), splines(places)))
    # The inverse problem keeps the digits of the smallest k, whose modes reach furthest.
    inverse_squares, vectors = eigh(mass, stiffness)
    k = inverse_squares**-0.5
    shapes = splines(abs(R)) @ vectors * k
    centre = 2 / (k * dZ) - 2 / np.expm1(k * dZ)  # so that an even source gives s / k²
    parts = shapes / (2 * k), shapes.T, np.exp(-k * dZ), centre
    return Modes(*(np.ascontiguousarray(part, np.float32) for part in parts))


@kernel
def flux_of(modes: Modes, currents: Floats, extent: Extent, scratch: Floats, out: Floats) -> None:
    """Write the flux over μ0 [m] of the nodes' currents. Arrays are (row, column).

    `scratch` holds two arrays of (row, mode), with a spare row at each end.
    """
    sources, sums, decay, centre = scratch[0], scratch[1], modes.decay, modes.centre
    low, high = extent.first_row // ROWS * ROWS, -(-extent.row_stop // ROWS) * ROWS
    rows = slice(low + 1, high + 1)
    multiply(currents[low:high], modes.analysis, sources[rows], extent[2], extent[3])
    for row in range(low + 1):
        for m in range(len(decay)):
            sources[row, m] = sums[row, m] = 0
    for row in range(high + 1, len(sources)):
        for m in range(len(decay)):
            sources[row, m] = 0
    for row in range(low + 1, len(out) + 1):
        here, below, source = sums[row], sums[row - 1], sources[row - 1]
        for m in range(len(decay)):
            here[m] = decay[m] * (below[m] + source[m]) + _NEGLIGIBLE
    from_above = sources[len(out) + 1]
    for row in range(len(out), 0, -1):
        here, source = sums[row], sources[row]
        for m in range(len(decay)):
            here[m] += from_above[m] + centre[m] * source[m]
            from_above[m] = decay[m] * (from_above[m] + source[m]) + _NEGLIGIBLE
    multiply(sums[1:], modes.synthesis, out, 0, len(decay))
