"""The constant, or the NaN, that fixed-boundary codes write where they have no flux."""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Flags
from psiforge._base.compiled import entry_point

_FLAT = 1e-4  # of the flux from the axis to the edge; noise or rounding may lie on a fill
_SMALLEST = 0.01  # share of the nodes; a saddle on the grid's edge is flat as well
_FEWEST_IN_CAP = 8  # nodes; a symmetric map has each value up to four times
_DIRECTIONS = tuple((a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b)
_NEIGHBOURS = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
_REACH = 4  # the nodes that carry a cubic
_LAYERS = 4  # of nodes: as far as the interpolant reaches from a point on the boundary


def find_fill(psi: Doubles, depth: float) -> Flags:
    """Which nodes hold no flux. `depth` is about |ψ_axis - ψ_edge|, or 0 if that is not known.

    A fill is a plateau that touches the grid's edge. Its level does not matter.
    """
    blank = ~np.isfinite(psi)
    rim, next_in = (np.r_[psi[n], psi[-1 - n], psi[:, n], psi[:, -1 - n]] for n in (0, 1))
    flat = _FLAT * min(depth, np.ptp(np.where(blank, 0, psi)))  # a header may hold anything
    levels = rim[(abs(rim - next_in) <= flat) & (abs(rim - np.roll(rim, 1)) <= flat)]
    if not len(levels):
        return blank
    level = np.sort(levels)[len(levels) // 2]
    plateau = abs(psi - level) <= (0 if np.mean(levels == level) > 0.5 else flat)
    if plateau.mean() < _SMALLEST:
        return blank
    from scipy.ndimage import binary_dilation  # slow to import

    blank |= plateau  # also where the plasma has that value by chance; it is bridged like the rest
    # A cap may lie within another fill, such as zeros beyond the wall.
    values, counts = np.unique(psi[binary_dilation(blank) & ~blank], return_counts=True)
    if len(counts) and counts.max() > max(counts.sum() / 4, _FEWEST_IN_CAP):
        blank |= psi == values[counts.argmax()]
    return blank


def beside(fill: Flags, nodes: Doubles) -> Flags:
    """Whether each place, given as fractional indices, has a filled node next to its nearest."""
    last = np.array(fill.shape)[:, None] - 1
    around = np.clip(np.rint(nodes).astype(int) + _NEIGHBOURS[..., None], 0, last)
    return np.any(fill[around[:, 0], around[:, 1]], axis=0)


def bridged(psi: Doubles, fill: Flags) -> Doubles:
    """Extrapolate ψ onto the fill's first layers of nodes, and put NaN on the rest."""
    if not fill.any():
        return psi
    values = np.pad(np.where(fill, np.nan, psi), _REACH, constant_values=np.nan)
    for layer in range(_LAYERS):
        values = _with_next_layer(np.ascontiguousarray(values), layer == 0)
    return values[_REACH:-_REACH, _REACH:-_REACH]


@entry_point
def _with_next_layer(psi: Doubles, cubic: bool) -> Doubles:
    """Extrapolate by one node along rows, columns and diagonals, with cubics or parabolas."""
    grown = psi.copy()
    for i in range(_REACH, psi.shape[0] - _REACH):
        for j in range(_REACH, psi.shape[1] - _REACH):
            if not math.isnan(psi[i, j]):
                continue
            total = weight = 0.0
            for a, b in _DIRECTIONS:
                one, two = psi[i + a, j + b], psi[i + 2 * a, j + 2 * b]
                three, four = psi[i + 3 * a, j + 3 * b], psi[i + 4 * a, j + 4 * b]
                value = 3 * (one - two) + three
                if cubic and not math.isnan(four):
                    value = 4 * (one + three) - 6 * two - four
                if not math.isnan(value):
                    trust = 1 / (a * a + b * b) ** 3  # a longer step errs by far more
                    total, weight = total + trust * value, weight + trust
            if weight:
                grown[i, j] = total / weight
    return grown
