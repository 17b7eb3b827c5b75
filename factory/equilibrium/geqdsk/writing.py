"""An equilibrium as a file."""

from typing import TYPE_CHECKING

import numpy as np

from factory.arrays import Doubles
from factory.checks import check_grid
from factory.equilibrium.boundary import Box, turns_between
from factory.equilibrium.flux_map import FluxMap
from factory.equilibrium.geqdsk.cocos import Cocos
from factory.equilibrium.geqdsk.sections import Sections, to_text

if TYPE_CHECKING:
    from factory.equilibrium.equilibrium import Equilibrium

DEFAULT_GRID = (129, 129)

_MARGIN = 0.2  # of the boundary's half-width and half-height
_BOUNDARY_POINTS = 256  # about so many
_PROBE = 0.015  # of a ray: the spacing of the points from which ψ is continued along it
_BEND_REACH, _FALL = 0.1, 3.0


def geqdsk_text(eq: "Equilibrium", cocos: int, grid: tuple[int, int], positive: bool) -> str:
    theirs, case, (nR, nZ) = Cocos.of(cocos), eq.case, check_grid(grid, 33, 999)
    R, Z, w, h = case.boundary.box
    left, right = max(R - w - _MARGIN * w, (R - w) / 4), R + w + _MARGIN * w
    box = Box((left + right) / 2, Z, (right - left) / 2, h + _MARGIN * h)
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
        psirz=unit * _continued(eq.flux_map, *np.meshgrid(*box.lines(nR, nZ), indexing="ij")),
        qpsi=theirs.q * np.sign(Ip * F[-1]) * eq.q(levels),
        boundary=_thinned(np.array(case.boundary.points())),
    )
    return to_text(file)


def _continued(flux_map: FluxMap, R: Doubles, Z: Doubles) -> Doubles:
    """Past the boundary, ψ keeps its slope and its curvature along each ray from the axis. The
    curvature then fades, and a cubic takes ψ past its edge value even behind an X-point."""
    (R_axis, Z_axis), (_, _, w, h) = flux_map.centre, flux_map.boundary.box
    dR, dZ = flux_map.reach(np.arctan2((Z - Z_axis) / h, (R - R_axis) / w))
    beyond = np.hypot(R - R_axis, Z - Z_axis) / np.hypot(dR, dZ) - 1
    out, psi = beyond > 0, np.empty_like(R)
    psi[~out] = flux_map.derivatives(R[~out], Z[~out])[0]
    s, d = 1 - _PROBE * np.arange(1, 4)[:, None], beyond[out]
    inward = flux_map.derivatives(R_axis + s * dR[out], Z_axis + s * dZ[out])[0]
    slope, bend = [-3, 3 / 2, -1 / 3] @ inward / _PROBE, [-5, 4, -1] @ inward / _PROBE**2
    cubic = _FALL * flux_map.axis[0] * d**3 / (1 + d) ** 2
    psi[out] = slope * d + bend * d * d / 2 * np.exp(-d / _BEND_REACH) - cubic
    return psi


def _thinned(points: Doubles) -> Doubles:
    """Other codes hold few boundary points. Corners and the box's extremes always stay."""
    edges = np.diff(points[0] + 1j * points[1])
    turns = turns_between(edges)
    effort = np.cumsum(turns / turns.sum() + abs(np.roll(edges, 1)) / abs(edges).sum()) / 2
    keep = np.r_[np.diff(np.floor(effort * _BOUNDARY_POINTS), prepend=-1) > 0, True]
    keep[np.r_[points.argmin(1), points.argmax(1)]] = True
    return points[:, keep]
