"""A free plasma's shape, as a differentiable function of its flux map.

The solver's own search finds the axis, the X-points and the edge. The conditions that define them,
∇ψ = 0 and ψ = ψ_boundary, then give their first derivatives, by the implicit function theorem.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.outputs.wall import along
from psiforge._src.factory.equilibrium.free_equilibrium import FreeBoundaryEquilibrium
from psiforge._src.factory.solver.free.shaping import distances_from
from psiforge._src.surrogates.encodings.interpolation import interpolate

_WALL_POINTS = 4096
_TOUCHING, _AT_CORNER = 5e-3, 1e-4  # distances, over the half-width of the machine's box


class Shape(NamedTuple):
    """Places [m] and levels [Wb/rad] of one plasma."""

    psi_axis: Any
    psi_boundary: Any
    axis: Any  # R and Z
    x_points: Any  # (2, 2): R and Z of the primary and the next, or NaN
    gaps: Any  # each point's distance from the boundary, which is negative inside it


class ShapeNear:
    """The shape of flux maps close to an equilibrium's. Its values are that equilibrium's own."""

    def __init__(self, eq: FreeBoundaryEquilibrium, points: Doubles) -> None:
        """`points` has a row of R and Z [m] for each gap."""
        self._eq, self._box = eq, eq.case.machine.box
        found = eq.x_points[:2]
        self._stationary = np.full((3, 2), math.nan)
        self._stationary[: 1 + len(found)] = [(eq.R_axis, eq.Z_axis), *found]
        self._outline = np.column_stack(eq.boundary.points(per_arc=4))
        self._nearest = _nearest_on(self._outline, points)
        sides = np.where(eq.flux_map.contains(*points.T), -1, 1)
        self._offsets = sides[:, None] * (points - self._nearest)
        self._gaps = sides * np.linalg.norm(self._offsets, axis=1)

    def __call__(self, psi: Tensor) -> Shape:
        """The shape for a map of (nR, nZ) whose values are the equilibrium's."""
        eq, known = self._eq, psi.detach()
        change = psi - known  # zero, with the map's derivatives
        places = psi.new_tensor(self._stationary)
        curvature = [self._at(known, places, orders) for orders in ((2, 0), (1, 1), (0, 2))]
        (RR, RZ, ZZ), (by_R, by_Z) = curvature, self._slopes(change, places).unbind(1)
        moves = torch.stack([RZ * by_Z - ZZ * by_R, RZ * by_R - RR * by_Z], dim=1)
        moves = moves / (RR * ZZ - RZ * RZ)[:, None]
        edge = self._at(change, self._contact(known) if eq.limited else places[1:2])[0]
        return Shape(
            eq.psi_axis + self._at(change, places[:1])[0],
            eq.psi_boundary + edge,
            places[0] + moves[0],
            places[1:] + moves[1:],
            psi.new_tensor(self._gaps) + self._widening(known, change, edge, moves[1:]),
        )

    def _widening(self, known: Tensor, change: Tensor, edge: Tensor, moves: Tensor) -> Tensor:
        """The boundary moves along its normal, except that a corner follows its X-point."""
        nearest = known.new_tensor(self._nearest)
        slopes = self._slopes(known, nearest).norm(dim=1) * math.copysign(1, self._eq.case.Ip)
        apart = np.linalg.norm(self._nearest[:, None] - self._stationary[1:], axis=2)
        corners = (apart < _AT_CORNER * self._box.half_width) & (self._gaps != 0)[:, None]
        lengths = np.where(self._gaps != 0, abs(self._gaps), 1)[:, None]
        outward = known.new_tensor(corners[:, :, None] * (self._offsets / lengths)[:, None])
        smooth = known.new_tensor(~corners.any(1)) / torch.where(slopes != 0, slopes, 1)
        return smooth * (edge - self._at(change, nearest)) - (outward * moves).sum((1, 2))

    def _contact(self, known: Tensor) -> Tensor:
        """(1, 2): where the plasma touches the limiter."""
        wall = along(self._eq.case.machine.limiter.T, _WALL_POINTS)
        distances = distances_from(self._outline, wall)
        near = distances <= distances.min() + _TOUCHING * self._box.half_width
        places = known.new_tensor(wall[near])
        return places[(self._at(known, places) * self._eq.case.Ip).argmax()][None]

    def _slopes(self, psi: Tensor, places: Tensor) -> Tensor:
        return torch.stack([self._at(psi, places, orders) for orders in ((1, 0), (0, 1))], dim=1)

    def _at(self, psi: Tensor, places: Tensor, orders: tuple[int, int] = (0, 0)) -> Tensor:
        """ψ or a derivative at rows of R and Z. A missing point counts as the box's centre."""
        R, Z, width, height = self._box
        x, y = ((places - places.new_tensor([R, Z])) / places.new_tensor([width, height])).T
        values = interpolate(psi[None], x.nan_to_num()[None], y.nan_to_num()[None], orders)[0]
        return values / (width ** orders[0] * height ** orders[1])


def _nearest_on(path: Doubles, points: Doubles) -> Doubles:
    """The place on a closed path that is nearest to each point. All have rows of R and Z."""
    sides, offsets = np.roll(path, -1, 0) - path, points[:, None] - path
    shares = np.clip((offsets * sides).sum(2) / (np.square(sides).sum(1) + 1e-30), 0, 1)
    best = np.square(offsets - shares[:, :, None] * sides).sum(2).argmin(1)
    return path[best] + shares[np.arange(len(points)), best, None] * sides[best]
