"""An equilibrium as the numbers that a file holds."""

from functools import partial

import numpy as np

from psiforge._base.arrays import Doubles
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


def stored_form(
    eq: Quantities, cocos: int, grid: tuple[int, int] | None, positive: bool
) -> StoredEquilibrium:
    """Convert an equilibrium to a file's numbers. The arguments are those of `write_geqdsk`.

    Without a `grid`, the file gets the first of the usual ones that resolves the current density.
    """
    theirs, case = Cocos.of(cocos), eq.case
    R, Z, w, h = case.boundary.box
    left, right = max(R - w - _MARGIN * w, (R - w) / 4), R + w + _MARGIN * w
    box = Box((left + right) / 2, Z, (right - left) / 2, h + _MARGIN * h)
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
        axis=(eq.R_axis, eq.Z_axis),
        levels=[unit * eq.psi_axis, 0.0],
        current=Ip,
        fpol=F,
        pres=eq.pressure(levels),
        ffprim=ffprime / unit,
        pprime=pprime / unit,
        psirz=unit
        * resolution.polished(*continued(eq.flux_map, partial(source_of, eq), *box.lines(nR, nZ))),
        qpsi=theirs.q * np.sign(Ip * F[-1]) * eq.q(levels),
        boundary=_thinned(np.array(case.boundary.points(per_arc=4))),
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
