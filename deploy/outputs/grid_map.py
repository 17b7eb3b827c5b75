"""A flux map as a smooth function. A place (i, j) is counted in the grid's steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from psiforge._base.arrays import Doubles
from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler.graph import Operand, Tensor, take, tensor

type Place = tuple[Tensor, Tensor]

_LONGEST_STEP = 3  # of Newton's method, in cells


class Stationary(NamedTuple):
    """Points at which ∇ψ = 0."""

    i: Tensor
    j: Tensor
    psi: Tensor
    converged: Tensor
    ii: Tensor  # the second derivatives
    ij: Tensor
    jj: Tensor

    @property
    def determinant(self) -> Tensor:
        """It is above 0 on an axis, and below 0 on a saddle."""
        return self.ii * self.jj - self.ij * self.ij


class GridMap:
    """ψ [Wb/rad] on a box of that centre, half-width and half-height [m]."""

    def __init__(self, psi: Tensor, box: Sequence[Operand]) -> None:
        R, Z, width, height = map(tensor, box)
        self.psi, self.last = psi, (psi.shape[0] - 1, psi.shape[1] - 1)
        self.R_min, self.dR = R - width, width * (2 / self.last[0])
        self.Z_min, self.dZ = Z - height, height * (2 / self.last[1])

    def thinned(self, cells: tuple[int, int]) -> "GridMap":
        """Every so many of its lines, which leave at least about those cells each way."""
        across, up = (max(last // least, 1) for last, least in zip(self.last, cells, strict=True))
        psi = self.psi[::across, ::up]
        width, height = (psi.shape[0] - 1) * across * self.dR, (psi.shape[1] - 1) * up * self.dZ
        return GridMap(
            psi, (self.R_min + width / 2, self.Z_min + height / 2, width / 2, height / 2)
        )

    def metres(self, i: Operand, j: Operand) -> Place:
        return self.R_min + self.dR * i, self.Z_min + self.dZ * j

    def place(self, R: Operand, Z: Operand) -> Place:
        return (R - self.R_min) / self.dR, (Z - self.Z_min) / self.dZ

    @property
    def lines(self) -> tuple[Doubles, Doubles]:
        """R and Z [m] of the nodes, if the box is the same for every case."""
        R, Z = self.metres(*map(np.arange, self.psi.shape))
        return R.data.astype(np.float64), Z.data.astype(np.float64)

    def nearest_node(self, i: Tensor, j: Tensor) -> Tensor:
        """Its index in the flattened map."""
        return f.floor(i + 0.5) * self.psi.shape[1] + f.floor(j + 0.5)

    def patch(self, i: Tensor, j: Tensor, nodes: int = 4) -> "Patch":
        """The polynomials through so many nodes each way round the places."""
        pairs = zip((i, j), self.last, strict=True)
        first = [(f.floor(x) - (nodes // 2 - 1)).clip(0, last - nodes + 1) for x, last in pairs]
        offsets = np.add.outer(np.arange(nodes) * self.psi.shape[1], np.arange(nodes))
        return Patch(take(self.psi, first[0] * self.psi.shape[1] + first[1], offsets), *first)

    def at(self, i: Tensor, j: Tensor, nodes: int = 4) -> Tensor:
        return self.patch(i, j, nodes).at(i, j)

    def field(self, patch: "Patch", i: Tensor, j: Tensor) -> Place:
        """B_R and B_Z [T]."""
        R = self.metres(i, j)[0]
        return -patch.at(i, j, (0, 1)) / (self.dZ * R), patch.at(i, j, (1, 0)) / (self.dR * R)

    def stationary(self, i: Tensor, j: Tensor, steps: int) -> Stationary:
        """By Newton's method. Only its last step counts towards derivatives, and is enough."""
        for _ in range(steps):
            i, j = f.frozen(i), f.frozen(j)
            patch = self.patch(i, j)
            by_i, by_j, ii, ij, jj = (
                patch.at(i, j, orders) for orders in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
            )
            determinant = ii * jj - ij * ij
            di, dj = (ij * by_j - jj * by_i) / determinant, (ij * by_i - ii * by_j) / determinant
            length, psi = f.maximum(abs(di), abs(dj)), patch.at(i, j) + (di * by_i + dj * by_j) / 2
            share = _LONGEST_STEP / f.maximum(length, _LONGEST_STEP)
            i, j = i + share * di, j + share * dj
        return Stationary(i, j, psi, length < 0.5, ii, ij, jj)


class Patch(NamedTuple):
    values: Tensor  # (nodes, nodes, *places)
    first_i: Tensor
    first_j: Tensor

    def at(self, i: Tensor, j: Tensor, orders: tuple[int, int] = (0, 0)) -> Tensor:
        """ψ, or its derivative of those orders by i and by j."""
        nodes = range(self.values.shape[0])
        across, up = (
            _weights(x, len(nodes), order)
            for x, order in zip((i - self.first_i, j - self.first_j), orders, strict=True)
        )
        # The weights' rounding then acts only on the small differences within the patch.
        middle = self.values[1, 1]
        rows = [_dot(up, [self.values[a, b] - middle for b in nodes]) for a in nodes]
        return _dot(across, rows) + (0 if any(orders) else middle)


def _weights(x: Tensor, count: int, order: int) -> list[Tensor]:
    """Lagrange's polynomials for the nodes 0, 1 and so on, or their derivatives."""
    middle = (count - 1) / 2
    basis = np.linalg.inv(polynomial.polyvander(np.arange(count) - middle, count - 1))
    return [f.polynomial(each, x - middle) for each in polynomial.polyder(basis, order).T.tolist()]


def _dot(weights: Sequence[Tensor], values: Sequence[Tensor]) -> Tensor:
    return sum((w * v for w, v in zip(weights, values, strict=True)), tensor(0))
