"""An equilibrium as the numbers that a file holds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Integers
from psiforge._base.checks import check_grid
from psiforge._src.factory.equilibrium.boundary import Box, turns_between
from psiforge._src.factory.equilibrium.quantities import Quantities
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.maps.outside import continued
from psiforge._src.factory.io.maps.resolution import Resolution, source_of
from psiforge._src.factory.io.maps.stored import StoredEquilibrium

FEWEST_POINTS, MOST_POINTS = 33, 999  # each way

_MARGIN = 0.2  # of the boundary's half-width and half-height
_KINK = np.radians(10)
_BOUNDARY_POINTS = 256  # about so many
_FEWEST_CELLS = 48  # across the plasma, on a grid that is widened to hold a limiter


class Surroundings(NamedTuple):
    """What a file holds round the plasma."""

    boxes: list[Box]  # of its grid: the first that leaves the plasma enough cells, or the last
    limiter: Doubles | None  # R and Z [m]
    flux: Callable[[Doubles, Doubles], tuple[Doubles, Flags]]  # as `continued`, 0 on the boundary

    @classmethod
    def made_up(cls, eq: Quantities) -> "Surroundings":
        """For a fixed boundary: a margin in which ψ falls away smoothly."""
        R, Z, w, h = eq.boundary.box
        left, right = max(R - w - _MARGIN * w, (R - w) / 4), R + w + _MARGIN * w
        box = Box((left + right) / 2, Z, (right - left) / 2, h + _MARGIN * h)
        limiter = eq.case.limiter
        boxes = [box] if limiter is None else [_widened(box, limiter), box]
        return cls(boxes, limiter, partial(continued, eq.flux_map, partial(source_of, eq)))


def _widened(box: Box, limiter: Doubles) -> Box:
    """The box that also holds a limiter, at whose points other codes look up ψ."""
    centre, half = np.reshape(box, (2, 2))
    spare = 0.005 * np.ptp(limiter, axis=1)
    low = np.minimum(centre - half, limiter.min(1) - spare)
    high = np.maximum(centre + half, limiter.max(1) + spare)
    low[0] = max(low[0], (centre - half)[0] / 10)  # The grid must stay clear of R = 0.
    return Box(*((high + low) / 2).tolist(), *((high - low) / 2).tolist())


def flux_on_grid(
    eq: Quantities, around: Surroundings, grid: tuple[int, int] | None
) -> tuple[Box, Doubles]:
    """The box of a file's grid, and ψ [Wb/rad] at its nodes.

    Without a `grid`, the file gets the first of the usual ones that resolves the current density.
    """
    given = None if grid is None else check_grid(grid, FEWEST_POINTS, MOST_POINTS)
    for box in around.boxes:
        resolution = Resolution(eq, box)
        shape = given or resolution.grid()
        if (np.divide(eq.boundary.box[2:], box[2:]) * shape).min() >= _FEWEST_CELLS:
            break
    return box, resolution.polished(*around.flux(*box.lines(*shape))) + eq.psi_boundary


def stored_form(
    eq: Quantities, around: Surroundings, cocos: int, grid: tuple[int, int] | None, positive: bool
) -> StoredEquilibrium:
    """Convert an equilibrium to a file's numbers. The last arguments are `write_geqdsk`'s."""
    theirs, R = Cocos.of(cocos), eq.boundary.box.R
    box, psi = flux_on_grid(eq, around, grid)
    levels = np.linspace(0, 1, len(psi))
    F, (pprime, ffprime) = theirs.phi * eq.F(levels), eq.functions.sources(levels)
    Ip = theirs.phi * eq.Ip
    unit = theirs.flux * (np.sign(Ip) if positive else 1)
    Ip, F = (abs(Ip), abs(F)) if positive else (Ip, F)
    return StoredEquilibrium(
        title=f"psiforge {eq.source} COCOS={cocos:02}",
        box=box,
        rcentr=R,
        bcentr=F[-1] / R,
        axis=eq.flux_map.axis[1:],
        levels=[unit * (eq.flux_map.axis[0] + eq.psi_boundary), unit * eq.psi_boundary + 0.0],
        current=Ip,
        fpol=F,
        pres=eq.pressure(levels),
        ffprim=ffprime / unit,
        pprime=pprime / unit,
        psirz=unit * psi,
        qpsi=theirs.q * np.sign(Ip * F[-1]) * eq.q(levels),
        boundary=outline_of(eq),
        limiter=around.limiter,
    )


def outline_of(eq: Quantities, count: int | None = None) -> Doubles:
    """Few enough boundary points for other codes, among them the corners and extremes.

    They are R and Z [m], with the first repeated last. `count` fixes their number.
    """
    points = np.array(eq.boundary.points(per_arc=4))
    edges = np.diff(points[0] + 1j * points[1])
    turns = turns_between(edges)
    effort = np.cumsum(turns / turns.sum() + abs(np.roll(edges, 1)) / abs(edges).sum()) / 2
    keep = np.r_[np.diff(np.floor(effort * _BOUNDARY_POINTS), prepend=-1) > 0, True]
    # A reader's spline would swing wide of a kink that is too slight to count as a corner.
    keep[(np.flatnonzero(turns > _KINK)[:, None] + [-4, -2, -1, 0, 1, 2, 4]) % len(edges)] = True
    keep[np.r_[points.argmin(1), points.argmax(1)]] = True
    kept = np.flatnonzero(keep)
    if count is None:
        return points[:, kept]
    if count < len(kept):
        return points[:, _evenly(kept, count)]
    spare = kept if keep.all() else np.flatnonzero(~keep)
    return points[:, np.sort(np.r_[kept, _evenly(spare, count - len(kept))])]


def _evenly(indices: Integers, count: int) -> Integers:
    return indices[np.linspace(0, len(indices) - 1, count).round().astype(int)]
