"""The circuits' flux on an even grid. On a fine one it is interpolated, except near conductors."""

from collections.abc import Collection

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.machine.circuit import Circuit
from psiforge._src.factory.machine.greens import flattened

_MOST_SUMMED = 129  # points each way of a grid that is summed at every point
_FEWEST = 65  # points each way of a grid that is interpolated from
_STENCIL = 8  # points each way
_SMOOTH = 8  # cells from a conductor, beyond which the interpolant keeps six digits


def grid_flux(circuits: Collection[Circuit], box: Box, grid: tuple[int, int]) -> Doubles:
    """ψ [Wb/rad] of one ampere a turn in each circuit, of the shape (circuits, *grid)."""
    R, Z = box.lines(*grid)
    if max(grid) <= _MOST_SUMMED or min(grid) < _STENCIL:
        points = flattened(R[:, None], Z)
        return np.array([circuit.response(*points)[0].reshape(grid) for circuit in circuits])
    nR, nZ = (min(count, max(count // 2 + 1, _FEWEST)) for count in grid)
    coarse = grid_flux(circuits, box, (nR, nZ))
    flux = _interpolation(grid[0], nR) @ coarse @ _interpolation(grid[1], nZ).T
    reach = _SMOOTH * 2 * max(box.half_width / (nR - 1), box.half_height / (nZ - 1))
    for field, circuit in zip(flux, circuits, strict=True):
        i, j = np.nonzero(_near(circuit, R, Z, reach))
        field[i, j] = circuit.response(R[i], Z[j])[0]
    return flux


def _interpolation(fine: int, coarse: int) -> Doubles:
    """(fine, coarse): Lagrange's weights. A spline would carry a conductor's spike further."""
    places = np.linspace(0, coarse - 1, fine)
    first = np.clip(places.astype(int) - _STENCIL // 2 + 1, 0, coarse - _STENCIL)
    weights, nodes = np.zeros((fine, coarse)), np.arange(_STENCIL)
    for node in nodes:
        others = np.delete(nodes, node)
        factors = ((places - first)[:, None] - others) / (node - others)
        weights[np.arange(fine), first + node] = factors.prod(1)
    return weights


def _near(circuit: Circuit, R: Doubles, Z: Doubles, reach: float) -> Flags:
    """Which points of a grid lie within that distance [m], in R and in Z, of some element."""
    corners = circuit.corners
    in_R, in_Z = (
        (part.min(1)[:, None] - reach < line) & (line < part.max(1)[:, None] + reach)
        for part, line in ((corners.real, R), (corners.imag, Z))
    )
    return in_R.T.astype(np.float32) @ in_Z.astype(np.float32) > 0
