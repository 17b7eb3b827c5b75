"""An equilibrium as a file of any format holds it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.boundary import Box

FEWEST_POINTS, MOST_POINTS = 9, 2049  # each way, in a map that is read


@dataclass(frozen=True)
class StoredEquilibrium:
    """A file's numbers, in its own units and signs, under the names that G-EQDSK gives them."""

    title: str
    box: Box  # of the grid
    rcentr: float  # the radius at which the vacuum field is `bcentr`
    bcentr: float
    axis: tuple[float, float]
    levels: list[float]  # ψ on the axis and at the edge, and the header's second copy of both
    current: float
    fpol: Doubles  # F = R B_φ; like the other profiles, at even steps of ψ
    pres: Doubles
    ffprim: Doubles
    pprime: Doubles
    psirz: Doubles  # [i, j] at R[i], Z[j]
    qpsi: Doubles
    boundary: Doubles  # (2, points)
    limiter: Doubles | None = None  # the same

    def nodes_at(self, R: ArrayLike, Z: ArrayLike) -> Doubles:
        """Places [m] as fractional indices into the map."""
        places = zip(self.box.coordinates(R, Z), self.psirz.shape, strict=True)
        return np.array([(place + 1) * (count - 1) / 2 for place, count in places])
