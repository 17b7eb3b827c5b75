"""A machine's limiter, as the search for a plasma's edge needs it."""

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor
from psiforge._src.factory.machine.machine import Machine

GAPS = 32  # points along the limiter from which gaps are measured

_EVEN_POINTS, _MOST_CORNERS = 176, 48


def along(path: Doubles, count: int) -> Doubles:
    """So many evenly spaced points on a closed path."""
    closed = np.r_[path, path[:1]]
    lengths = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
    wanted = np.linspace(0, lengths[-1], count, endpoint=False)
    return np.column_stack([np.interp(wanted, lengths, each) for each in closed.T])


class Wall:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._corners = machine, machine.limiter.T

    @property
    def points(self) -> Doubles:
        """Rows of R and Z [m] at which a plasma may touch: even ones, and corners that jut in."""
        corners = self._corners @ [1, 1j]
        sides = np.roll(corners, -1) - corners
        turns = np.angle(sides * np.roll(sides, 1).conj())
        inward = -turns * np.sign(turns.sum())
        sharpest = np.argsort(-inward)[: min(_MOST_CORNERS, np.count_nonzero(inward > 0))]
        return np.r_[along(self._corners, _EVEN_POINTS), self._corners[sharpest]]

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
