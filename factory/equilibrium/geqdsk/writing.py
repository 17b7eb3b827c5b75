"""An equilibrium as a file."""

import math
from typing import TYPE_CHECKING

import numpy as np

from factory.arrays import Doubles
from factory.checks import check_grid
from factory.equilibrium.boundary import Box, turns_between
from factory.equilibrium.geqdsk.cocos import Cocos
from factory.equilibrium.geqdsk.outside import continued
from factory.equilibrium.geqdsk.sections import Sections, to_text
from factory.equilibrium.limits import MU0

if TYPE_CHECKING:
    from factory.equilibrium.equilibrium import Equilibrium

DEFAULT_GRID = (129, 129)

_MARGIN = 0.2  # of the boundary's half-width and half-height
_USUAL_POINTS = DEFAULT_GRID[0], 257, 513
_BLURRED = 0.06  # of the source's peak: what differences on a grid that we choose may miss it by
_RAYS, _STEPS = 8, 512  # along which that is tried
_KINK = np.radians(10)
_BOUNDARY_POINTS = 256  # about so many


def geqdsk_text(eq: "Equilibrium", cocos: int, grid: tuple[int, int] | None, positive: bool) -> str:
    """Without a `grid`, it is the first of the usual ones that resolves the current density."""
    theirs, case = Cocos.of(cocos), eq.case
    R, Z, w, h = case.boundary.box
    left, right = max(R - w - _MARGIN * w, (R - w) / 4), R + w + _MARGIN * w
    box = Box((left + right) / 2, Z, (right - left) / 2, h + _MARGIN * h)
    nR, nZ = _resolving_grid(eq, box) if grid is None else check_grid(grid, 33, 999)
    levels = np.linspace(0, 1, nR)
    F, (pprime, ffprime) = theirs.phi * eq.F(levels), eq.functions.sources(levels)
    Ip = theirs.phi * case.Ip
    unit = theirs.flux * (np.sign(Ip) if positive else 1)
    Ip, F = (abs(Ip), abs(F)) if positive else (Ip, F)
    file = Sections(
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
        psirz=unit * continued(eq.flux_map, *box.lines(nR, nZ)),
        qpsi=theirs.q * np.sign(Ip * F[-1]) * eq.q(levels),
        boundary=_thinned(np.array(case.boundary.points(per_arc=4))),
    )
    return to_text(file)


def _resolving_grid(eq: "Equilibrium", box: Box) -> tuple[int, int]:
    """A second difference of ψ is the mean of the source over two cells, with the weights of a hat.
    That is tried along rays from the axis, with the cells' size in the direction of each."""
    flux_map, angles = eq.flux_map, np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    (dR, dZ), s = flux_map.reach(angles), np.linspace(0, 1, _STEPS + 1)[:, None]
    R, Z = flux_map.centre[0] + s * dR, flux_map.centre[1] + s * dZ
    levels = np.clip(1 - flux_map.derivatives(R, Z)[0] / eq.psi_axis, 0, 1)
    pprime, ffprime = eq.functions.sources(levels)
    source = MU0 * R * R * pprime + ffprime
    lengths = np.hypot(dR / box.half_width, dZ / box.half_height)  # of the rays; the grid spans 2
    for points in _USUAL_POINTS[:-1]:
        widths = 2 * _STEPS / (points - 1) / lengths
        if max(map(_blurring, source.T, widths)) < _BLURRED * abs(source).max():
            return points, points
    return _USUAL_POINTS[-1], _USUAL_POINTS[-1]


def _blurring(values: Doubles, width: float) -> float:
    """The most that a mean with a hat of that half-width changes values which end at the boundary.
    Past it they stay as they are there, and on the other side lies the axis."""
    reach = math.ceil(width)
    hat = np.maximum(width - abs(np.arange(-reach, reach + 1)), 0)
    padded = np.r_[values[reach:0:-1], values, np.full(reach, values[-1])]
    return float(abs(np.convolve(padded, hat / hat.sum(), "valid") - values).max())


def _thinned(points: Doubles) -> Doubles:
    """Other codes hold few boundary points. Corners and the box's extremes always stay."""
    edges = np.diff(points[0] + 1j * points[1])
    turns = turns_between(edges)
    effort = np.cumsum(turns / turns.sum() + abs(np.roll(edges, 1)) / abs(edges).sum()) / 2
    keep = np.r_[np.diff(np.floor(effort * _BOUNDARY_POINTS), prepend=-1) > 0, True]
    # A reader's spline would swing wide of a kink that is too slight to count as a corner.
    keep[(np.flatnonzero(turns > _KINK)[:, None] + [-4, -2, -1, 0, 1, 2, 4]) % len(edges)] = True
    keep[np.r_[points.argmin(1), points.argmax(1)]] = True
    return points[:, keep]
