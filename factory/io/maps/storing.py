"""An equilibrium as the numbers that a file holds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags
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


class Surroundings(NamedTuple):
    """What a file holds round the plasma."""

    box: Box  # of its grid
    limiter: Doubles | None  # R and Z [m], with the first point repeated last
    flux: Callable[[Doubles, Doubles], tuple[Doubles, Flags]]  # as `continued`, 0 on the boundary

    @classmethod
    def made_up(cls, eq: Quantities) -> "Surroundings":
        """For a fixed boundary: a margin in which ψ falls away smoothly."""
        R, Z, w, h = eq.boundary.box
        left, right = max(R - w - _MARGIN * w, (R - w) / 4), R + w + _MARGIN * w
        box = Box((left + right) / 2, Z, (right - left) / 2, h + _MARGIN * h)
        return cls(box, None, partial(continued, eq.flux_map, partial(source_of, eq)))


def stored_form(
    eq: Quantities, around: Surroundings, cocos: int, grid: tuple[int, int] | None, positive: bool
) -> StoredEquilibrium:
    """Convert an equilibrium to a file's numbers. The last arguments are those of `write_geqdsk`.

    Without a `grid`, the file gets the first of the usual ones that resolves the current density.
    """
    theirs, case, box, R = Cocos.of(cocos), eq.case, around.box, eq.boundary.box.R
    resolution = Resolution(eq, box)
    nR, nZ = resolution.grid() if grid is None else check_grid(grid, FEWEST_POINTS, MOST_POINTS)
    levels = np.linspace(0, 1, nR)
    F, (pprime, ffprime) = theirs.phi * eq.F(levels), eq.functions.sources(levels)
    Ip = theirs.phi * case.Ip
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
        psirz=unit * (resolution.polished(*around.flux(*box.lines(nR, nZ))) + eq.psi_boundary),
        qpsi=theirs.q * np.sign(Ip * F[-1]) * eq.q(levels),
        boundary=_thinned(np.array(eq.boundary.points(per_arc=4))),
        limiter=around.limiter,
    )


def _thinned(points: Doubles) -> Doubles:
    """Keep few enough boundary points for other codes, among them the corners and extremes."""
    edges = np.diff(points[0] + 1j * points[1])
    turns = turns_between(edges)
    effort = np.cumsum(turns / turns.sum() + abs(np.roll(edges, 1)) / abs(edges).sum()) / 2
    keep = np.r_[np.diff(np.floor(effort * _BOUNDARY_POINTS), prepend=-1) > 0, True]
    # A reader's spline would swing wide of a kink that is too slight to count as a corner.
    keep[(np.flatnonzero(turns > _KINK)[:, None] + [-4, -2, -1, 0, 1, 2, 4]) % len(edges)] = True
    keep[np.r_[points.argmin(1), points.argmax(1)]] = True
    return points[:, keep]
