"""A plasma whose boundary is given. Its ψ has a kink there, which no interpolation may cross."""

import math
from functools import cached_property

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Tensor, concatenate, tensor
from psiforge._src.deploy.outputs.grid_map import GridMap, Stationary
from psiforge._src.deploy.outputs.outline import POINTS, Outline
from psiforge._src.deploy.outputs.plasma import Plasma
from psiforge._src.deploy.outputs.rays import Rays, shares
from psiforge._src.factory.equilibrium.chords import CHORD_ROWS

_RAYS = 32  # corners and ripples need twice as many
_SEARCHED = 20  # nodes each way, among which the axis is first sought
_MARGIN = 2.2  # cells between the last sample of a ray and the boundary
_RETREATS = 5  # how many cells a point's patch may move inwards


class FixedPlasma(Plasma):
    """`left` and `right` are the ends of the CHORD_ROWS, from -1 to 1 across the box."""

    def __init__(self, flux: GridMap, left: Tensor, right: Tensor, smooth: bool) -> None:
        super().__init__(flux, _RAYS if smooth else 2 * _RAYS)
        x, y = concatenate([right[:-1], left[:0:-1]]), np.r_[CHORD_ROWS[:-1], CHORD_ROWS[:0:-1]]
        self._edge = (x + 1) * (flux.last[0] / 2), tensor((y + 1) * (flux.last[1] / 2))

    @cached_property
    def axis(self) -> Stationary:
        across, up = (max(last // _SEARCHED, 1) for last in self.flux.last)
        coarse = abs(self.flux.psi[::across, ::up])
        best, width = f.argmax(coarse.reshape(-1)), coarse.shape[1]
        row = f.floor((best + 0.5) / width)
        return self.flux.stationary(row * across, (best - row * width) * up, 3)

    @property
    def psi_boundary(self) -> Tensor:
        return tensor(0)

    @cached_property
    def outline(self) -> Outline:
        return Outline(*self.flux.metres(*self._edge))

    @cached_property
    def rays(self) -> tuple[Rays, Tensor, Tensor]:
        axis, (i, j) = self.axis, (each[:: POINTS // self.ray_count] for each in self._edge)
        di, dj = i - axis.i, j - axis.j
        s = shares(max(1 - 2 * _MARGIN / min(self.flux.last), 0.5))
        inner = 1 - self.flux.at(axis.i + s[:, None] * di, axis.j + s[:, None] * dj) / axis.psi
        rays = Rays(np.r_[s, 1], concatenate([inner, np.ones((1, self.ray_count))]))
        return rays, di * self.flux.dR, dj * self.flux.dZ

    def at_points(self, points: Doubles) -> tuple[Tensor, Tensor, Tensor]:
        """Near the boundary, the nearest patch that lies wholly inside is continued outwards."""
        flux, axis = self.flux, self.axis
        i, j = flux.place(*points.T)
        di, dj = axis.i - i, axis.j - j
        cells = np.arange(_RETREATS)[:, None] / f.maximum(f.maximum(abs(di), abs(dj)), 1)
        tried = flux.patch(i + cells * di, j + cells * dj).values[::3, ::3]
        is_whole = (tried * axis.psi).min(0).min(0) > 0
        retreat = f.where(is_whole, cells, math.inf).min(0)
        patch = flux.patch(i + retreat * di, j + retreat * dj)
        psi = patch.at(i, j)
        in_box = (abs(2 * i / flux.last[0] - 1) < 1.001) * (abs(2 * j / flux.last[1] - 1) < 1.001)
        inside = in_box * (retreat < math.inf) * (psi / axis.psi > -1e-3)
        B_R, B_Z = (f.where(inside, each, math.nan) for each in flux.field(patch, i, j))
        return f.where(inside * (psi / axis.psi > 0), psi, 0), B_R, B_Z
