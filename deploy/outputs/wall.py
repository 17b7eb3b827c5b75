"""A machine's limiter, as the search for a plasma's edge needs it."""

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor
from psiforge._src.factory.machine.machine import Machine

GAPS = 32  # points along the limiter from which gaps are measured

_STRETCHES, _POINTS_A_STRETCH, _MOST_CORNERS = 32, 7, 48


def along(path: Doubles, count: int) -> Doubles:
    """So many evenly spaced points on a closed path."""
    return _at_shares(path, np.arange(count) / count)


def _shares(path: Doubles) -> Doubles:
    """Of a closed path's length, up to each corner and then back to the first."""
    lengths = np.linalg.norm(np.roll(path, -1, 0) - path, axis=1).cumsum()
    return np.r_[0, lengths] / lengths[-1]


def _at_shares(path: Doubles, shares: Doubles) -> Doubles:
    return np.stack([np.interp(shares, _shares(path), np.r_[x, x[0]]) for x in path.T], -1)


class Wall:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._corners = machine, machine.limiter.T

    @property
    def points(self) -> Doubles:
        """(2, points, stretches): R and Z [m] of even points, and of the corners that jut in."""
        corners = self._corners @ [1, 1j]
        sides = np.roll(corners, -1) - corners
        turns = np.angle(sides * np.roll(sides, 1).conj())
        inward = -turns * np.sign(turns.sum())
        sharpest = np.argsort(-inward)[: min(_MOST_CORNERS, np.count_nonzero(inward > 0))]
        even = np.linspace(0, 1, _STRETCHES * _POINTS_A_STRETCH - len(sharpest), endpoint=False)
        shares = np.sort(np.r_[even, _shares(self._corners)[sharpest]])
        return _at_shares(self._corners, shares.reshape(_STRETCHES, -1)).T

    def is_near(self, R: Doubles, Z: Doubles) -> Flags:
        """Which nodes of a grid are within the limiter, or have a neighbour that is."""
        inside = np.pad(self._machine.contains(R[:, None], Z), 1)
        return np.lib.stride_tricks.sliding_window_view(inside, (3, 3)).any((2, 3))

    def encloses(self, R: Tensor, Z: Tensor) -> Tensor:
        """For a few points. From one within, the way outwards crosses an odd number of sides."""
        (R1, Z1), (R2, Z2) = self._corners.T, np.roll(self._corners, -1, 0).T
        R, Z, slope = R[:, None], Z[:, None], (R2 - R1) / np.where(Z2 == Z1, 1, Z2 - Z1)
        crossings = (abs((Z < Z1) - (Z < Z2)) * (R1 + (Z - Z1) * slope > R)).sum(1)
        return crossings - 2 * f.floor(crossings / 2)
