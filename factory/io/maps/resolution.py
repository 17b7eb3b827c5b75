"""Choosing and polishing a file's grid, so that differences on it give the current density."""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.quantities import Quantities

_USUAL_POINTS = 129, 257, 513
_RESOLVED, _NEARLY_RESOLVED = 0.06, 0.15  # of the source's peak: what differences may miss it by
_RAYS, _STEPS = 8, 512  # along which that is tried
_SWEEPS, _ROUNDS, _DAMPING = 40, 2, 0.85  # in a round, on a grid that is not coarse
_FULL_POLISH = 129  # points; on fewer, the sweeps would reach too far


def source_of(eq: Quantities, R: Doubles, psi: Doubles) -> Doubles:
    """The source -Δ*ψ at those R and ψ. Outside the plasma it keeps the edge's value."""
    pprime, ffprime = eq.functions.sources(np.clip(1 - psi / eq.flux_map.axis[0], 0, 1))
    return MU0 * R * R * pprime + ffprime


class Resolution:
    """Judges how well finite differences on a grid would reproduce an equilibrium's source.

    A second difference of ψ is the mean of the source over two cells, with the weights of a hat.
    That mean is tried along rays from the axis, with the cells' size in the direction of each.
    """

    def __init__(self, eq: Quantities, box: Box) -> None:
        self._eq, self._box, (R_axis, Z_axis) = eq, box, eq.flux_map.centre
        dR, dZ = eq.flux_map.reach(np.linspace(0, 2 * np.pi, _RAYS, endpoint=False))
        s = np.linspace(0, 1, _STEPS + 1)[:, None]
        R, Z = R_axis + s * dR, Z_axis + s * dZ
        self._sources = source_of(eq, R, eq.flux_map.derivatives(R, Z)[0]).T
        self._spans = np.array([dR / box.half_width, dZ / box.half_height]) / 2  # of the grid

    def grid(self) -> tuple[int, int]:
        """The first of the usual grids that resolves the source, or else the finest."""
        grids = [(points, points) for points in _USUAL_POINTS]
        return next((grid for grid in grids if self._miss(grid) < _RESOLVED), grids[-1])

    def polished(self, psi: Doubles, inside: Flags) -> Doubles:
        """ψ at the nodes, less the ripples that an interpolant leaves between its own.

        They are as small as 1e-4 of the flux, and yet differences magnify them to the size of the
        source. A few sweeps of the equation itself take them out, and leave the rest as it is.
        """
        if self._miss(psi.shape) > _NEARLY_RESOLVED:
            return psi
        (R, Z), smooth = self._box.lines(*psi.shape), psi
        sweeps = round(_SWEEPS * min(min(psi.shape) / _FULL_POLISH, 1) ** 2)
        for _ in range(_ROUNDS):
            source = source_of(self._eq, R[:, None], smooth)
            smooth = _swept(smooth, source, inside, R, Z[1] - Z[0], sweeps)
        if self._eq.source != "file":
            return smooth
        # The core of a file's map stays its own.
        outward = np.clip((0.5 - psi / self._eq.flux_map.axis[0]) / 0.3, 0, 1)
        return psi + (smooth - psi) * np.sin(np.pi / 2 * outward) ** 2

    def _miss(self, grid: tuple[int, ...]) -> float:
        """The most by which differences on that grid miss the source, as a share of its peak."""
        widths = _STEPS / np.hypot(*self._spans * (np.array(grid)[:, None] - 1))
        return max(map(_blurring, self._sources, widths, strict=False)) / abs(self._sources).max()


def _blurring(values: Doubles, width: float) -> float:
    """The most that a mean with a hat of that half-width changes values which end at the boundary.
    Past it they stay as they are there, and on the other side lies the axis."""
    reach = math.ceil(width)
    hat = np.maximum(width - abs(np.arange(-reach, reach + 1)), 0)
    padded = np.r_[values[reach:0:-1], values, np.full(reach, values[-1])]
    return float(abs(np.convolve(padded, hat / hat.sum(), "valid") - values).max())


@entry_point
def _swept(
    psi: Doubles, source: Doubles, inside: Flags, R: Doubles, k: float, sweeps: int
) -> Doubles:
    """Damped Jacobi sweeps of Δ*ψ = -source, with the source's mean over the stencil."""
    h, now, after, mean = R[1] - R[0], psi.copy(), psi.copy(), source.copy()
    for i in range(1, psi.shape[0] - 1):
        for j in range(1, psi.shape[1] - 1):
            around = source[i - 1, j] + source[i + 1, j] + source[i, j - 1] + source[i, j + 1]
            mean[i, j] += (around - 4 * source[i, j]) / 12
    vertical, step = 1 / k**2, _DAMPING / (2 / h**2 + 2 / k**2)
    for _ in range(sweeps):
        for i in range(1, psi.shape[0] - 1):
            inner, outer = (1 + h / (2 * R[i])) / h**2, (1 - h / (2 * R[i])) / h**2
            left, here, right, new = now[i - 1, 1:], now[i], now[i + 1, 1:], after[i, 1:]
            wanted, free = mean[i, 1:], inside[i, 1:]
            for j in range(len(here) - 2):
                at = here[j + 1]
                residual = inner * (left[j] - at) + outer * (right[j] - at) + wanted[j]
                residual += vertical * (here[j] + here[j + 2] - 2 * at)
                new[j] = at + step * residual * free[j]
        now, after = after, now
    return now
