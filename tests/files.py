"""Plasmas to export, and ways to alter and to measure a G-EQDSK file."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import RectBivariateSpline

import psiforge as pf
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.io.geqdsk.sections import parse, to_text
from tests.helpers import example
from tests.plasmas import lopsided


def double_null():
    t = np.linspace(-1, 1, 80)[:-1]
    R = 1.5 + np.r_[0.8 * (1 - t**2), -0.3 * (1 - t**2)]
    return pf.Case(pf.PointBoundary(R, np.r_[t, -t]), lopsided().profiles, 1.2e6, 2.0)


def with_pedestal(case, width=0.025, height=1.5):
    x = np.linspace(0, 1, 513)
    pprime = 1e5 * (1.05 - x + height / np.cosh((x - 0.95) / width) ** 2)
    return replace(case, profiles=pf.TabulatedProfiles(pprime, 0.4 * (1 - x) ** 2))


PLASMAS = {
    "limited": lambda: example(B0=3),
    "single null": lambda: replace(lopsided(), B0=2.0),
    "double null": double_null,
    "limited, with a pedestal": lambda: with_pedestal(example(B0=3)),
    "double null, with a pedestal": lambda: with_pedestal(double_null()),
}


def exported(eq, folder, grid=None):
    eq.write_geqdsk(folder / "export", grid=grid)
    return parse((folder / "export").read_text())


def reread(file, folder, **sections):
    (folder / "altered").write_text(to_text(replace(file, title="altered", **sections)))
    return pf.read_geqdsk(folder / "altered")


def rounded(values, digits=5):
    unit = 10 ** (np.floor(np.log10(abs(values) + 1e-90)) - digits + 1)
    return np.round(values / unit) * unit


def normalised(file):
    return (file.psirz - file.levels[0]) / (file.levels[1] - file.levels[0])


def source_error(file):
    """The most by which Δ*ψ, by plain differences, misses the file's own source, over its peak."""
    (R, Z), psi = file.box.lines(*file.psirz.shape), file.psirz
    h, k, R, levels = R[1] - R[0], Z[1] - Z[0], R[1:-1, None], normalised(file)[1:-1, 1:-1]
    operator = np.diff(psi, 2, axis=0)[:, 1:-1] / h**2 + np.diff(psi, 2, axis=1)[1:-1] / k**2
    operator -= (psi[2:] - psi[:-2])[:, 1:-1] / (2 * h * R)
    nodes = np.linspace(0, 1, len(psi))
    source = MU0 * R**2 * np.interp(levels, nodes, file.pprime)
    source += np.interp(levels, nodes, file.ffprim)
    return abs(operator + source)[levels < 1].max() / abs(source[levels < 1]).max()


def spline_error(file, R, Z, level):
    """The same by a bicubic spline, at points of the surface with that ψ̂."""
    lines, nodes = file.box.lines(*file.psirz.shape), np.linspace(0, 1, len(file.psirz))
    psi = RectBivariateSpline(*lines, file.psirz)
    operator = psi.ev(R, Z, dx=2) - psi.ev(R, Z, dx=1) / R + psi.ev(R, Z, dy=2)
    source = MU0 * R**2 * np.interp(level, nodes, file.pprime) + np.interp(
        level, nodes, file.ffprim
    )
    peak = abs(MU0 * file.axis[0] ** 2 * file.pprime + file.ffprim).max()
    return abs(operator + source).max() / peak


def least_rise_outside(file):
    """The smallest step of ψ̂ along rays from the axis, from the boundary to the grid's edge."""
    spline = RectBivariateSpline(*file.box.lines(*file.psirz.shape), normalised(file))
    axis, s = np.array(file.axis)[:, None, None], np.linspace(1, 2, 100)[:, None]
    R, Z = axis + s * (file.boundary[:, None] - axis)
    on_grid = np.abs(file.box.coordinates(R, Z)).max(0) < 1
    return np.diff(spline.ev(R, Z), axis=0)[on_grid[1:]].min()


def boundary_gap(one, other):
    """How far the furthest point of either boundary lies from the other, in minor radii."""
    first, second = ([1, 1j] @ np.array(eq.case.boundary.points(2)) for eq in (one, other))
    gaps = []
    for points, curve in ((first, second), (second, first)):
        edges, offsets = np.diff(curve), points[:, None] - curve[:-1]
        shares = np.clip((offsets * edges.conj()).real / (abs(edges) ** 2 + 1e-30), 0, 1)
        gaps.append(abs(offsets - shares * edges).min(1).max())
    return max(gaps) / one.case.boundary.box.half_width
