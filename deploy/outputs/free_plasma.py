"""The plasma in a machine's whole flux: its axis, its X-points and its last closed surface."""

import math
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate, stack, take, tensor
from psiforge._src.deploy.outputs.grid_map import GridMap, Stationary
from psiforge._src.deploy.outputs.nulls import Nulls
from psiforge._src.deploy.outputs.outline import POINTS, Outline, along_sides
from psiforge._src.deploy.outputs.plasma import Plasma
from psiforge._src.deploy.outputs.rays import Rays, shares
from psiforge._src.deploy.outputs.wall import Wall
from psiforge._src.factory.machine.machine import Machine

_CELLS = (32, 64)  # twice as many each way would move the boundary by some 0.02 mm
_RAYS = 32
_SCOUTS = 12  # samples of a ray that find roughly where it leaves the plasma
_CROWDING = 0.5  # of the rays towards the corners
_ELONGATION = 1.25  # of the ellipse along which the rays are spread
_ON_EDGE = 1e-4  # in ψ̂: such an X-point is a corner of the boundary
_NEAR_EDGE = 0.15  # in ψ̂: a ray's samples might step over the ridge of such a saddle
_FARTHEST_TIP = 1.0  # in ψ̂: a saddle further from the edge makes no tip
_MISSED = 0.02  # in ψ̂: a boundary that far from its level has not been found
_ASTRAY = 0.015  # of the box's half-width, by which the outline may miss its level
_APART = 0.05  # of the box's half-height, which is more than half the outline's longest side
_CORRECTIONS, _LONGEST_CORRECTION = 2, 0.04  # of a point between rays, over its distance
_LEAST_SLOPE = 0.05  # of ψ̂, by the logarithm of the distance
_INTERLEAVED = np.r_[0 : 2 * _RAYS : 2, 1 : 2 * _RAYS : 2]
_BELOW_AND_ABOVE = np.array([-1.0, 1.0])


class FreePlasma(Plasma):
    """Each ray from its axis must cross its boundary once."""

    def __init__(self, flux: GridMap, machine: Machine) -> None:
        super().__init__(flux.thinned(_CELLS), _RAYS)
        self._whole, self._machine, self._wall = flux, machine, Wall(machine)

    @cached_property
    def _nulls(self) -> Nulls:
        return Nulls(self.flux, self._machine)

    @property
    def axis(self) -> Stationary:
        return self._nulls.axis

    @cached_property
    def _limit(self) -> tuple[Tensor, Tensor, Tensor]:
        """ψ, R and Z of the point that sets the edge: an X-point, or one on the limiter."""
        sign, x, points = self._nulls.sign, self._nulls.saddles, self._wall.points
        # Only the highest point of each stretch of the limiter is tried.
        walls, (count, stretches) = sign * self.flux.at(*self.flux.place(*points)), points.shape[1:]
        is_highest = walls >= (highest := walls.max(0))
        chosen = f.where(is_highest, np.arange(count * stretches).reshape(count, -1), 0).max(0)
        R, Z = (take(each, chosen) for each in points)
        can_touch = self._nulls.can_touch(*self.flux.place(R, Z), sign * highest)
        saddles = f.where(x.converged, sign * x.psi, -math.inf)
        heights = concatenate([f.where(can_touch, highest, -math.inf), saddles])
        best, (R_x, Z_x) = f.argmax(heights), self.flux.metres(x.i, x.j)
        R, Z = (take(concatenate(each), best) for each in ((R, R_x), (Z, Z_x)))
        return sign * take(heights, best), R, Z

    @property
    def psi_boundary(self) -> Tensor:
        return self._limit[0]

    def _least_of_each_side(self, costs: Tensor) -> tuple[Tensor, Tensor]:
        """Of the saddles below the axis and of those above: the least cost, and whose it is."""
        on_side = _BELOW_AND_ABOVE[:, None] * self._nulls.offsets[1] > 0
        gains = f.where(on_side * self._nulls.saddles.converged, -costs, -math.inf)
        return -gains.max(1), f.argmax(gains)

    @property
    def x_points(self) -> Tensor:
        """(2, 2): R and Z [m] of the innermost, and of the innermost on the other side, or NaN."""
        x, is_near = self._nulls.saddles, self._wall.is_near(*self.flux.lines)
        counted = take(is_near, self.flux.nearest_node(x.i, x.j))
        depths = f.where(counted, -self._nulls.sign * x.psi, math.inf)
        least, chosen = self._least_of_each_side(depths)
        R, Z = self.flux.metres(take(x.i, chosen), take(x.j, chosen))
        least = f.where(self._wall.encloses(R, Z), least, math.inf)
        points = f.where(least[:, None] < math.inf, stack([R, Z], 1), math.nan)
        return f.where(least[1] < least[0], points[::-1], points)

    @cached_property
    def _beyond_edge(self) -> Tensor:
        """ψ̂ - 1 of each saddle."""
        return (self.psi_boundary - self._nulls.saddles.psi) / self.depth

    @cached_property
    def _tips(self) -> tuple[Tensor, Tensor]:
        """Below the axis and above: dR/dZ towards the boundary's tip, and if it is a corner."""
        (R, Z), beyond = self._nulls.offsets, self._beyond_edge
        # A saddle beside the plasma counts only if it is very near the edge.
        slopes = R / Z
        costs = beyond * (1 + f.power(2 * slopes, tensor(4)))
        least, chosen = self._least_of_each_side(costs)
        has_tip, is_corner = least < _FARTHEST_TIP, take(beyond, chosen) < _ON_EDGE
        return f.where(has_tip, take(slopes, chosen), 0), has_tip * is_corner

    def _directions(self, count: int) -> tuple[Tensor, Tensor]:
        """So many, in cells. The first and the middle one meet the X-points."""
        corners = _BELOW_AND_ABOVE * (np.pi / 2) - f.atan(self._tips[0] * _ELONGATION)
        t = np.arange(count) * 2 / count
        t -= _CROWDING * np.sin(2 * np.pi * t) / (2 * np.pi)
        upper = 1 - abs(t - 1)
        angles = corners[0] * (1 - upper) + corners[1] * upper + 2 * np.pi * np.maximum(t - 1, 0)
        return f.cos(angles) / self.flux.dR, f.sin(angles) * (_ELONGATION / self.flux.dZ)

    @cached_property
    def _traced(self) -> tuple[Rays, Tensor, Tensor]:
        """The rays, their lengths, and the share of each at which it meets the boundary."""
        flux, axis, (di, dj) = self.flux, self.axis, self._directions(_RAYS)

        def normalised(lengths: Tensor, nodes: int) -> Tensor:
            psi = flux.at(axis.i + lengths * di, axis.j + lengths * dj, nodes)
            return (axis.psi - psi) * (1 / self.depth)

        near = self._nulls.saddles.converged * (self._beyond_edge < _NEAR_EDGE)
        outward = self._nulls.share_of_cut(di * flux.dR, dj * flux.dZ, near)
        for step, start, last in zip((di, dj), axis[:2], flux.last, strict=True):
            outward = f.maximum(outward, f.maximum(step / (last - start), -step / start))
        scouts = np.arange(1, _SCOUTS + 1)[:, None] / _SCOUTS
        leaving = f.where(normalised(scouts / outward, 2) > 1, scouts, 1).min(0)
        is_corner = self._tips[1] @ np.eye(_RAYS)[:: _RAYS // 2]
        lengths = f.where(is_corner, 1, leaving) / outward
        rays = Rays(s := shares(1), normalised(s[:, None] * lengths, 4))
        return rays, lengths, f.where(is_corner, 1, rays.crossing(1, 3))

    @property
    def rays(self) -> tuple[Rays, Tensor, Tensor]:
        (rays, lengths, _), (di, dj) = self._traced, self._directions(_RAYS)
        return rays, lengths * di * self.flux.dR, lengths * dj * self.flux.dZ

    @cached_property
    def outline(self) -> Outline:
        (_, lengths, edge), (di, dj) = self._traced, self._directions(POINTS)
        radii = lengths * edge
        between = self._corrected(radii @ along_sides(_RAYS, 2 * _RAYS)[:, 1::2])
        radii = concatenate([radii, between]) @ along_sides(2 * _RAYS, POINTS)[_INTERLEAVED]
        return Outline(*self.flux.metres(self.axis.i + radii * di, self.axis.j + radii * dj))

    def _corrected(self, radii: Tensor) -> Tensor:
        """The boundary's distances halfway between the rays, from guesses, by Newton's method."""
        axis, (di, dj) = self.axis, (each[1::2] for each in self._directions(2 * _RAYS))
        for _ in range(_CORRECTIONS):
            radii = f.frozen(radii)
            patch = self.flux.patch(i := axis.i + radii * di, j := axis.j + radii * dj)
            slope = -(patch.at(i, j, (1, 0)) * di + patch.at(i, j, (0, 1)) * dj) / self.depth
            missing = (patch.at(i, j) - self.psi_boundary) / self.depth
            shares = missing / f.maximum(slope * radii, _LEAST_SLOPE)
            radii = radii + radii * shares.clip(-_LONGEST_CORRECTION, _LONGEST_CORRECTION)
        return radii

    @property
    def is_closed(self) -> Tensor:
        """Whether the outline meets the limit, and has the edge's flux on rays and between them."""
        (rays, _, edge), (_, R, Z) = self._traced, self._limit
        dR, dZ = self.outline.R - R, self.outline.Z - Z
        touches = (dR * dR + dZ * dZ).min() < (_APART * self._machine.box.half_height) ** 2
        psi, B_R, B_Z = (each[1::2] for each in self.on_boundary)
        slopes = f.sqrt(B_R * B_R + B_Z * B_Z) * self.outline.R[2::4]
        strays = abs(psi - self.psi_boundary) - _ASTRAY * self._machine.box.half_width * slopes
        return touches * (abs(rays.at(edge)[0] - 1).max() < _MISSED) * (strays.max() < 0)

    def at_points(self, points: Doubles) -> tuple[Tensor, Tensor, Tensor]:
        i, j = self._whole.place(tensor(points[:, 0]), points[:, 1])
        patch = self._whole.patch(i, j, 6)
        return patch.at(i, j), *self._whole.field(patch, i, j)
