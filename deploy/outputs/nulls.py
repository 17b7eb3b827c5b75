"""The points of a machine's flux at which the poloidal field is zero: the axis and the saddles."""

import math
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate, take, view
from psiforge._src.deploy.outputs.grid_map import GridMap, Stationary
from psiforge._src.factory.machine.machine import Machine

_TILES = (2, 15)  # of the grid, in each of which one saddle is sought; they fill two vectors
_SIDEWAYS = 3  # how much R counts when a tile's saddle nearest to the centre is chosen
_BEND = 0.5  # of a cut away from the plasma, whose boundary may be concave
_RETREATS = np.array([1, 2, 3, 4.5])  # steps from a place to the axis, after which ψ is sampled
_STEP, _SHORTEST_STEP = 0.1, 1.5  # as a share of the way, and in cells
_LEAST_RIDGE = 3e-3  # of the flux between the axis and a place; the samples are those of nodes


class Nulls:
    """The magnetic axis, and the saddles that can be seen from it.

    Attributes:
        sign: That of the plasma's current.
        axis: The highest extremum within the limiter.
    """

    def __init__(self, flux: GridMap, machine: Machine) -> None:
        self._flux, width = flux, flux.psi.shape[1]
        R, Z = (each[1:-1] for each in flux.lines)
        inside = machine.contains(R[:, None], Z)
        # Rows are taken whole, so that neighbours lie at fixed offsets in one long vector.
        flat, count = flux.psi.reshape(-1), len(R) * width - 2
        index = np.arange(count) + width + 1
        kind, is_inside = _kinds(flat, width, count), np.pad(inside, 1).ravel()[index]

        self.sign = f.sign((flat * _enclosed_current(R, Z, inside)).sum())
        heights = f.where(kind * is_inside > 0, self.sign * flat[width + 1 :][:count], -math.inf)
        best = f.argmax(heights) + (width + 1)
        distances = np.hypot(_SIDEWAYS * (R[:, None] - machine.box.R), Z - machine.box.Z)
        order = np.pad(distances, 1).ravel()[index].argsort()
        keys = f.where(kind < 0, order.argsort(), math.inf)
        nearest = _least_of_tiles(view(keys, inside.shape, 0, (width, 1)))
        self._started = nearest < math.inf
        chosen = f.where(self._started, take(index[order], nearest), best)
        nodes = concatenate([best[None], chosen])
        i = f.floor((nodes + 0.5) / width)
        found = flux.stationary(i, nodes - i * width, 3)
        self.axis = Stationary(*(each[0] for each in found))
        self._found = Stationary(*(each[1:] for each in found))

    @cached_property
    def offsets(self) -> tuple[Tensor, Tensor]:
        """R and Z [m] of each of the saddles, from the axis."""
        x, axis = self._found, self.axis
        return (x.i - axis.i) * self._flux.dR, (x.j - axis.j) * self._flux.dZ

    @cached_property
    def _curvatures(self) -> tuple[Tensor, Tensor, Tensor]:
        """The second derivatives by RR, RZ and ZZ, with the sign that makes the axis a summit."""
        x, dR, dZ = self._found, self._flux.dR, self._flux.dZ
        return (
            self.sign * x.ii / (dR * dR),
            self.sign * x.ij / (dR * dZ),
            self.sign * x.jj / (dZ * dZ),
        )

    @cached_property
    def saddles(self) -> Stationary:
        """One for each tile. Those that are absent, or hidden from the axis, have not converged."""
        x, (R, Z), (RR, RZ, ZZ) = self._found, self.offsets, self._curvatures
        is_saddle = self._started * x.converged * (x.determinant < 0)
        faces_axis = RR * R * R + 2 * RZ * R * Z + ZZ * Z * Z > 0
        return x._replace(converged=is_saddle * faces_axis * self._are_visible(x.i, x.j, x.psi))

    def _are_visible(self, i: Tensor, j: Tensor, psi: Tensor) -> Tensor:
        """Whether the way from the axis to each place of that flux passes no flux that is lower."""
        axis = self.axis
        di, dj, depth = axis.i - i, axis.j - j, self.sign * (axis.psi - psi)
        step = f.maximum(_SHORTEST_STEP / f.maximum(abs(di), abs(dj)), _STEP)
        shares = f.minimum(_RETREATS[:, None] * step, 1)
        nodes = self._flux.nearest_node(shares * di + i, shares * dj + j)
        deepest = (self.sign * (axis.psi - take(self._flux.psi, nodes))).max(0)
        return (depth > 0) * (deepest < (1 + _LEAST_RIDGE) * depth)

    @cached_property
    def _normals(self) -> tuple[Tensor, Tensor]:
        """The direction in which ψ rises fastest beyond each saddle, over its distance that way."""
        (R, Z), (RR, RZ, ZZ) = self.offsets, self._curvatures
        half = (RR - ZZ) / 2
        root = f.sqrt(half * half + RZ * RZ)
        along_R, along_Z = (root + half) * R + RZ * Z, RZ * R + (root - half) * Z
        distance = along_R * R + along_Z * Z
        return along_R / distance, along_Z / distance

    def _towards(self, R: Tensor, Z: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
        """(saddles, places): those offsets from the axis [m], towards each saddle and aside.

        A saddle's private flux lies behind its cut, which is the parabola towards - aside² = 1.
        """
        (R_x, Z_x), (along_R, along_Z) = self.offsets, self._normals
        scale = math.sqrt(_BEND) / (R_x * R_x + Z_x * Z_x)
        factors = along_R, along_Z, -Z_x * scale, R_x * scale
        a, b, c, d = (f.where(counted, each, 0)[:, None] for each in factors)
        return a * R + b * Z, c * R + d * Z

    def can_touch(self, i: Tensor, j: Tensor, psi: Tensor) -> Tensor:
        """Which places of that flux lie neither behind a saddle, nor in a coil's own island."""
        R, Z = (i - self.axis.i) * self._flux.dR, (j - self.axis.j) * self._flux.dZ
        towards, aside = self._towards(R, Z, self.saddles.converged)
        return ((towards - aside * aside).max(0) < 1) * self._are_visible(i, j, psi)

    def share_of_cut(self, R: Tensor, Z: Tensor, counted: Tensor) -> Tensor:
        """Those offsets over the distance, in their direction, at which a saddle's cut comes."""
        towards, aside = self._towards(R, Z, counted)
        square = towards * towards / 4 - aside * aside
        return f.where(square > 0, towards / 2 + f.sqrt(square), 0).max(0)


def _kinds(flat: Tensor, width: int, count: int) -> Tensor:
    """For each inner node: 1 beside an extremum, -1 beside a saddle, and otherwise 0."""

    def near(di: int, dj: int) -> Tensor:
        return flat[(1 + di) * width + 1 + dj :][:count]

    # These are twice the slopes and four times the second derivatives.
    by_i, by_j, middle = near(1, 0) - near(-1, 0), near(0, 1) - near(0, -1), near(0, 0) * -8
    ii, jj = (near(1, 0) + near(-1, 0)) * 4 + middle, (near(0, 1) + near(0, -1)) * 4 + middle
    ij = near(1, 1) - near(1, -1) - near(-1, 1) + near(-1, -1)
    determinant = ii * jj - ij * ij
    step = f.maximum(abs(ij * by_j - jj * by_i), abs(ij * by_i - ii * by_j)) * 2
    return (step < determinant) - (step < -determinant)


def _least_of_tiles(values: Tensor) -> Tensor:
    """The least value of each of the _TILES, which overlap if they do not divide the nodes."""
    width, height = (math.ceil(n / count) for n, count in zip(values.shape, _TILES, strict=True))
    lefts, bottoms = (
        np.linspace(0, n - size, count).round().astype(int)
        for n, size, count in zip(values.shape, (width, height), _TILES, strict=True)
    )
    strips = concatenate([values[left : left + width].min(0) for left in lefts])
    corners = np.add.outer(np.arange(len(lefts)) * values.shape[1], bottoms).ravel()
    return take(strips, corners, np.arange(height)).min(0)


def _enclosed_current(R: Doubles, Z: Doubles, inside: Flags) -> Doubles:
    """Weights of all nodes that sum -Δ*ψ / R over those inner ones which lie within the limiter."""
    weights, dR, dZ = np.zeros((len(R) + 2, len(Z) + 2)), R[1] - R[0], Z[1] - Z[0]
    for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        link = inside / (R[:, None] + di * dR / 2) / (di * dR + dj * dZ) ** 2
        weights[1:-1, 1:-1] += link
        weights[1 + di : len(R) + 1 + di, 1 + dj : len(Z) + 1 + dj] -= link
    return weights.ravel()
