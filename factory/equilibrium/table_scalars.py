"""The scalars of many cases of the paper's family, with hardly any Python for each.

Threads can then use every core, which Python's lock denies to one Equilibrium after another.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Integers
from psiforge._base.compiled import entry_point
from psiforge._src.factory.equilibrium import integrals
from psiforge._src.factory.equilibrium.boundary import Box
from psiforge._src.factory.equilibrium.cubics import even_cubics
from psiforge._src.factory.equilibrium.integrals import SMOOTH_ANGLES
from psiforge._src.factory.equilibrium.levels import LEVELS
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.equilibrium.outline_measures import sizes_of, steps_to, turns_sharply
from psiforge._src.factory.equilibrium.piecewise import integrated
from psiforge._src.factory.equilibrium.rays import level_point, trace_rays
from psiforge._src.factory.equilibrium.scalars import SCALARS, Scalars
from psiforge._src.factory.equilibrium.surface_sums import mirrored, sum_surfaces
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.factory.mesh.fitting import fit_nodes
from psiforge._src.factory.mesh.grid import Grid

# A symmetric grid, u = ψ / unit on it, the unit [Wb/rad], u and x on the axis, and λ or else NaN.
type GridFlux = tuple[Grid, Floats, float, float, float, float]
type Fluxes = Callable[[ParametricTable, Integers], Iterable[GridFlux]]

_MEASURES = 11  # numbers that `_measure` returns
_ROOTS = np.sqrt(LEVELS)


@entry_point
def _measure(
    outline: Doubles, case: Doubles, table: Doubles, grid: Grid, u: Floats, *flux: float
) -> tuple[float, ...]:
    """The steps of Surfaces and FluxFunctions, for one row of R0, a, κ a, Ip and B0.

    Returns the axis, the sizes and the integrals, or NaN if anything about the case is unusual.
    """
    (unit, peak, x, scale), R0, w, h, Ip, B0 = flux, case[0], case[1], case[2], case[3], case[4]
    psi_axis, R_axis, x = unit * peak, R0 + w * x, level_point(grid, u, x, 0.0)[0]
    area, volume, perimeter = sizes_of(outline, R0, w, h)
    steps, visible = steps_to(outline, x, 0.0, SMOOTH_ANGLES.copy())
    half = steps.shape[1] // 2 + 1
    traced = trace_rays(
        grid, u, x, 0.0, steps[0, :half], steps[1, :half], _ROOTS.copy(), unit / w, unit / h
    )
    for n in range(steps.shape[1]):
        steps[0, n], steps[1, n] = w * steps[0, n], h * steps[1, n]
    cornered, axis = turns_sharply(outline, h / w), (psi_axis, R0 + w * x, 0.0)
    sums, _, held = sum_surfaces(mirrored(traced), steps, h / w, axis, cornered)
    knots, cubics = even_cubics(table)
    integral = integrated(knots, cubics)
    if math.isnan(scale):
        of_pressure, of_field = integrals.source_currents(sums, knots, integral)
        scale = Ip / (of_pressure + of_field)
    powers = integral.reshape(integral.size)
    for k in range(len(powers)):
        powers[k] *= scale
    usual = visible and not cornered and scale * Ip > 0 and integrals.are_nested(sums, area, Ip)
    psi_axis = psi_axis if usual else math.nan
    energy = integrals.poloidal_energy(sums, psi_axis)
    pressure = integrals.pressure_integral(sums, knots, integral, psi_axis)
    q_axis, q_min, q95, toroidal = integrals.safety_factor(
        sums, knots, integral, psi_axis, B0 * R0, held
    )[3]
    return psi_axis, R_axis, area, volume, perimeter, energy, pressure, q_axis, q_min, q95, toroidal


class _Columns(Scalars):
    """The definitions of one equilibrium's scalars, applied to whole columns."""

    # These stand in place of properties.
    Ip = B0 = psi_axis = R_axis = triangularity = _box = _sizes = _safety_factors = None  # type: ignore[assignment]
    _poloidal_energy = _pressure_integral = None  # type: ignore[assignment]
    psi_boundary = Z_axis = _edge_pressure = 0.0

    def __init__(self, cases: ParametricTable, measures: Any) -> None:
        vars(self).update(
            Ip=cases.column("Ip"),
            B0=cases.column("B0"),
            triangularity=np.sin(cases.column("delta")),
            psi_axis=measures[0],
            R_axis=measures[1],
            _box=Box(*cases.boxes),
            _sizes=measures[2:5],
            _poloidal_energy=measures[5],
            _pressure_integral=measures[6],
            _safety_factors=measures[7:],
        )


def table_scalars(cases: Sequence[Any], fluxes: Fluxes) -> Doubles:
    """(scalar, case). A case that only its own Equilibrium can judge is all NaN.

    Args:
        cases: Cases of any kind.
        fluxes: Gives the flux of each of the paper's family, from their table and their places.
    """
    found = np.full((len(SCALARS), len(cases)), np.nan)
    if isinstance(cases, CaseTable) and not isinstance(cases, ParametricTable):
        return found
    table, usual = ParametricTable.encoding(cases)
    if table is not cases:
        usual &= [not case.edge_pressure for case in cases]  # which a table has no column for
    if len(places := np.flatnonzero(usual)):
        found[:, places] = _of_table(table[places], fluxes(table[places], places))
    return found


def _of_table(cases: ParametricTable, fluxes: Iterable[GridFlux]) -> Doubles:
    R0, _, w, h = cases.boxes
    rows, upper = np.c_[R0, w, h, cases.columns(("Ip", "B0"))], cases.outlines()
    outlines = np.concatenate([upper, upper[..., -2::-1] * [[1], [-1]]], axis=2)
    tables = cases.profile_tables() * np.c_[1 / R0, MU0 * R0][..., None]
    measures = np.empty((len(cases), _MEASURES))
    for n, flux in enumerate(fluxes):
        measures[n] = _measure(outlines[n], rows[n], tables[n], *flux)
    columns = _Columns(cases, measures.T)
    found = np.array(np.broadcast_arrays(*(getattr(columns, name) for name in SCALARS)))
    return np.where(np.isnan(measures[:, 0]), np.nan, found)


def sampled_fluxes(cases: ParametricTable, fields: Iterable[Floats]) -> Iterator[GridFlux]:
    """The interpolants of fields that have a row on the midplane, as `GridMap.through` has them."""
    signs = np.sign(cases.column("Ip")).tolist()
    for outline, psi, sign in zip(cases.outlines(), fields, signs, strict=True):
        grid, u, peak = fit_nodes(outline, True, psi * np.float32(sign))
        yield grid, u, sign, peak.value, peak.x, math.nan
