"""A closed curve of two smooth sides, which may meet in corners at its bottom and its top."""

from functools import cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate, stack
from psiforge._src.factory.equilibrium.chords import CHORDS

POINTS = 2 * (CHORDS - 1)


class Outline(NamedTuple):
    """R and Z [m] of POINTS points, anticlockwise from the bottom."""

    R: Tensor
    Z: Tensor

    @property
    def sizes(self) -> tuple[Tensor, Tensor]:
        """The volume [m³] and the perimeter [m]. Two polygons' errors cancel in each."""
        fine, coarse = _polygon(self.R, self.Z), _polygon(self.R[::2], self.Z[::2])
        return (4 * fine[0] - coarse[0]) / 3, (4 * fine[1] - coarse[1]) / 3

    @property
    def centre_and_half_width(self) -> tuple[Tensor, Tensor]:
        inner, outer = self.R.min(), self.R.max()
        return (outer + inner) / 2, (outer - inner) / 2

    def steps(self, count: int) -> tuple[Tensor, Tensor]:
        """dR and dZ [m] along the curve, which each of so many even points stands for."""
        both = stack([each - each[0] for each in self]) @ along_sides(POINTS, count, 1)
        return both[0], both[1]

    def distances(self, points: Doubles) -> Tensor:
        """From each row of R and Z [m]."""
        dR, dZ = (following(x) - x for x in self)
        scale = 1 / (dR * dR + dZ * dZ + 1e-12)
        R, Z = points[:, 0] - self.R[:, None], points[:, 1] - self.Z[:, None]
        share = (R * (dR * scale)[:, None] + Z * (dZ * scale)[:, None]).clip(0, 1)
        R, Z = R - share * dR[:, None], Z - share * dZ[:, None]
        return f.sqrt((R * R + Z * Z).min(0))


def following(values: Tensor) -> Tensor:
    """Each point's neighbour on a closed curve."""
    return concatenate([values[1:], values[:1]])


def _polygon(R: Tensor, Z: Tensor) -> tuple[Tensor, Tensor]:
    dR, dZ = following(R) - R, following(Z) - Z
    return np.pi * ((R * (R + dR) + dR * dR / 3) * dZ).sum(), f.sqrt(dR * dR + dZ * dZ).sum()


@cache
def along_sides(given: int, wanted: int, order: int = 0) -> Doubles:
    """(given, wanted): interpolation from so many even points to so many, on each side apart.

    With the order 1 it gives the step along the curve that each wanted point stands for.
    """
    nodes, steps, stencil = given // 2, wanted // 2, np.arange(6)
    side = np.zeros((nodes + 1, steps + 1))
    basis = np.linalg.inv(np.polynomial.polynomial.polyvander(stencil, len(stencil) - 1))
    basis = np.polynomial.polynomial.polyder(basis, order, nodes / steps)
    for column, x in enumerate(np.linspace(0, nodes, steps + 1)):
        for first in np.clip([np.floor(x) - 2, np.ceil(x) - 3], 0, nodes - 5).astype(int):
            side[first + stencil, column] += np.polynomial.polynomial.polyval(x - first, basis) / 2
    side[:, [0, -1]] /= 2  # the sides share their ends
    whole = np.zeros((given, wanted))
    for half in (0, 1):
        rows, columns = np.arange(nodes + 1) + half * nodes, np.arange(steps + 1) + half * steps
        whole[np.ix_(rows % given, columns % wanted)] += side
    return whole
