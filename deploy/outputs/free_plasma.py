"""The plasma in a machine's whole flux: its axis, its X-points and its last closed surface."""

import math
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate, stack, take, tensor
from psiforge._src.deploy.outputs.grid_map import GridMap, Stationary
from psiforge._src.deploy.outputs.outline import POINTS, Outline, along_sides
from psiforge._src.deploy.outputs.plasma import Plasma
from psiforge._src.deploy.outputs.rays import Rays, shares
from psiforge._src.deploy.outputs.wall import Wall
from psiforge._src.factory.machine.machine import Machine

_SEARCHED = (32, 64)  # at most about so many cells each way, in which points are first sought
_INDICES = 2**14  # more than those cells; a key holds a distance and an index in one float
_RAYS = 32
_SCOUTS = 12  # samples of a ray that find roughly where it leaves the plasma
_CROWDING = 0.5  # of the rays towards the corners
_ELONGATION = 1.25  # of the ellipse along which the rays are spread
_ON_EDGE = 1e-4  # in ψ̂: such an X-point is a corner of the boundary
_MISSED = 0.02  # in ψ̂: a boundary that far from its level has not been found
_APART = 0.05  # of the box's half-height, which is more than half the outline's longest side
_BELOW_AND_ABOVE = np.array([-1.0, 1.0])


class FreePlasma(Plasma):
    """It has at most one X-point below the axis, and one above: the nearest within the limiter."""

    def __init__(self, flux: GridMap, machine: Machine) -> None:
        super().__init__(flux, _RAYS)
        self._machine, self._wall = machine, Wall(machine)
        self._steps = [
            max(round(n / most), 1) for n, most in zip(flux.last, _SEARCHED, strict=True)
        ]

    @cached_property
    def _points(self) -> tuple[Stationary, Tensor, Tensor]:
        """The axis and both X-points; whether there was a place to start from; and Ip's sign."""
        (across, up), box = self._steps, self._machine.box
        coarse = self.flux.psi[::across, ::up]
        lines = [
            np.arange(n)[1:-1] * step for n, step in zip(coarse.shape, self._steps, strict=True)
        ]
        R, Z = (
            each[line] for each, line in zip(box.lines(*self.flux.psi.shape), lines, strict=True)
        )
        # Rows are taken whole, so that neighbours lie at fixed offsets in one long vector.
        flat, width = coarse.reshape(-1), coarse.shape[1]
        count = (coarse.shape[0] - 2) * width - 2

        def near(di: int, dj: int) -> Tensor:
            return flat[(1 + di) * width + 1 + dj :][:count]

        def on_nodes(values: np.ndarray) -> np.ndarray:
            values = np.broadcast_to(values, (len(R), len(Z)))
            return np.pad(values, ((0, 0), (0, 2))).ravel()[:count]

        inside = on_nodes(self._machine.contains(R[:, None], Z))
        by_i, by_j = (near(1, 0) - near(-1, 0)) / 2, (near(0, 1) - near(0, -1)) / 2
        ii, jj = (
            near(1, 0) + near(-1, 0) - 2 * near(0, 0),
            near(0, 1) + near(0, -1) - 2 * near(0, 0),
        )
        ij = (near(1, 1) - near(1, -1) - near(-1, 1) + near(-1, -1)) / 4
        determinant = ii * jj - ij * ij
        step = f.maximum(abs(ij * by_j - jj * by_i), abs(ij * by_i - ii * by_j))
        # 1 beside an extremum, -1 beside a saddle, and otherwise 0.
        kind = (step < determinant) - (step < -determinant)

        sign = f.sign((flat * _enclosed_current(R, Z, self._machine, coarse.shape)).sum())
        best = f.argmax(f.where(kind * inside > 0, sign * near(0, 0), -math.inf))
        i, j = self._node(best, width)
        di, dj = (on_nodes(lines[0][:, None]) - i), (on_nodes(lines[1]) - j)
        diagonal = 2 * math.hypot(box.half_width, box.half_height)
        di, dj = di * (self.flux.dR / diagonal), dj * (self.flux.dZ / diagonal)
        key = f.floor(1000 * (di * di + dj * dj)) * _INDICES + np.arange(count)
        key = f.where(kind * on_nodes(self._wall.is_near(R, Z)) < 0, key, math.inf)
        nearest = stack([f.where(side * dj > 0, key, math.inf).min() for side in _BELOW_AND_ABOVE])
        started = nearest < math.inf
        chosen = f.where(started, nearest - f.floor(nearest / _INDICES) * _INDICES, best)
        found = self.flux.stationary(*self._node(concatenate([best[None], chosen]), width), 3)
        return found, started, sign

    def _node(self, index: Tensor, width: int) -> tuple[Tensor, Tensor]:
        row = f.floor((index + 0.5) / width)
        return (row + 1) * self._steps[0], (index - row * width + 1) * self._steps[1]

    @property
    def axis(self) -> Stationary:
        return Stationary(*(each[0] for each in self._points[0]))

    @cached_property
    def _saddles(self) -> Stationary:
        """The lower X-point and the upper. One that is absent has not `converged`."""
        (found, started, sign), axis = self._points, self.axis
        x = Stationary(*(each[1:] for each in found))
        exists = started * x.converged * (x.determinant < 0) * (sign * (axis.psi - x.psi) > 0)
        exists *= (x.j - axis.j) * _BELOW_AND_ABOVE > 0
        i, j, psi = (f.where(exists, each, 0) for each in x[:3])
        return Stationary(i, j, psi, exists, x.determinant)

    @cached_property
    def _to_saddles(self) -> tuple[Tensor, Tensor]:
        """Their R and Z [m] from the axis. Beyond each, square to that line, lies private flux."""
        x, axis = self._saddles, self.axis
        dR, dZ = (x.i - axis.i) * self.flux.dR, (x.j - axis.j) * self.flux.dZ
        return f.where(x.converged, dR, 0), f.where(x.converged, dZ, _BELOW_AND_ABOVE * 1e3)

    def _share_of_cut(self, dR: Tensor, dZ: Tensor) -> Tensor:
        """How far those offsets from the axis [m] go towards private flux, which starts at 1."""
        R, Z = self._to_saddles
        R, Z = R / (R * R + Z * Z), Z / (R * R + Z * Z)
        return f.maximum(dR * R[0] + dZ * Z[0], dR * R[1] + dZ * Z[1])

    @cached_property
    def _limit(self) -> tuple[Tensor, Tensor, Tensor]:
        """ψ, R and Z of the point that sets the edge: an X-point, or one on the limiter."""
        sign, x, axis, (R, Z) = self._points[2], self._saddles, self.axis, self._wall.points.T
        R_axis, Z_axis = self.flux.metres(axis.i, axis.j)
        walls = sign * self.flux.at(*self.flux.place(R, Z))
        can_touch = (self._share_of_cut(R - R_axis, Z - Z_axis) < 1) * (walls < sign * axis.psi)
        saddles = f.where(x.converged, sign * x.psi, -math.inf)
        heights = concatenate([f.where(can_touch, walls, -math.inf), saddles])
        best, (R_x, Z_x) = f.argmax(heights), self.flux.metres(x.i, x.j)
        R, Z = (take(concatenate(each), best) for each in ((R, R_x), (Z, Z_x)))
        return sign * take(heights, best), R, Z

    @property
    def psi_boundary(self) -> Tensor:
        return self._limit[0]

    @property
    def x_points(self) -> Tensor:
        """(2, 2): R and Z [m] of the innermost and of the other, or NaN."""
        x = self._saddles
        R, Z = self.flux.metres(x.i, x.j)
        exists = x.converged * self._wall.encloses(R, Z)
        points = f.where(exists[:, None], stack([R, Z], 1), math.nan)
        heights = f.where(exists, self._points[2] * x.psi, -math.inf)
        return f.where(heights[1] > heights[0], points[::-1], points)

    def _directions(self, count: int) -> tuple[Tensor, Tensor]:
        """So many, in cells. The first and the middle one meet the X-points."""
        R, Z = self._to_saddles
        corners = _BELOW_AND_ABOVE * (np.pi / 2) - f.atan(R / Z * _ELONGATION)
        t = np.arange(count) * 2 / count
        t -= _CROWDING * np.sin(2 * np.pi * t) / (2 * np.pi)
        upper = 1 - abs(t - 1)
        angles = corners[0] * (1 - upper) + corners[1] * upper + 2 * np.pi * np.maximum(t - 1, 0)
        return f.cos(angles) / self.flux.dR, f.sin(angles) * (_ELONGATION / self.flux.dZ)

    @cached_property
    def _traced(self) -> tuple[Rays, Tensor, Tensor]:
        """The rays, their lengths, and the share of each at which it meets the boundary."""
        flux, axis, x, (di, dj) = self.flux, self.axis, self._saddles, self._directions(_RAYS)

        def normalised(lengths: Tensor, nodes: int) -> Tensor:
            psi = flux.at(axis.i + lengths * di, axis.j + lengths * dj, nodes)
            return (axis.psi - psi) * (1 / self.depth)

        outward = self._share_of_cut(di * flux.dR, dj * flux.dZ)
        for step, start, last in zip((di, dj), axis[:2], flux.last, strict=True):
            outward = f.maximum(outward, f.maximum(step / (last - start), -step / start))
        scouts = np.arange(1, _SCOUTS + 1)[:, None] / _SCOUTS
        leaving = f.where(normalised(scouts / outward, 2) > 1, scouts, 1).min(0)
        on_edge = x.converged * ((axis.psi - x.psi) / self.depth < 1 + _ON_EDGE)
        is_corner = on_edge @ np.eye(_RAYS)[:: _RAYS // 2]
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
        radii = (lengths * edge) @ along_sides(_RAYS, POINTS)
        return Outline(*self.flux.metres(self.axis.i + radii * di, self.axis.j + radii * dj))

    @property
    def is_closed(self) -> Tensor:
        """Whether every ray has met the edge's level, and the boundary the point that sets it."""
        (rays, _, edge), (_, R, Z) = self._traced, self._limit
        dR, dZ = self.outline.R - R, self.outline.Z - Z
        touches = (dR * dR + dZ * dZ).min() < (_APART * self._machine.box.half_height) ** 2
        return touches * (abs(rays.at(edge)[0] - 1).max() < _MISSED)

    def at_points(self, points: Doubles) -> tuple[Tensor, Tensor, Tensor]:
        i, j = self.flux.place(tensor(points[:, 0]), points[:, 1])
        patch = self.flux.patch(i, j, 6)
        return patch.at(i, j), *self.flux.field(patch, i, j)


def _enclosed_current(R: Doubles, Z: Doubles, machine: Machine, shape: tuple[int, ...]) -> Doubles:
    """Weights of all nodes that sum -Δ*ψ / R over those inner ones which lie within the limiter."""
    weights, inside = np.zeros(shape), machine.contains(R[:, None], Z)
    dR, dZ = R[1] - R[0], Z[1] - Z[0]
    for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        link = inside / (R[:, None] + di * dR / 2) / (di * dR + dj * dZ) ** 2
        weights[1:-1, 1:-1] += link
        weights[1 + di : shape[0] - 1 + di, 1 + dj : shape[1] - 1 + dj] -= link
    return weights.ravel()
