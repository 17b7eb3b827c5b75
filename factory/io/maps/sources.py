"""The p′ and FF′ that a file's own flux map confirms, and the ψ̂ at which they lie."""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.equilibrium.flux_map import GridMap
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.io.maps.stored import StoredEquilibrium

_CONFIRMED = 0.03  # relative misfit of the current density
_PREFERENCE = 2e-3  # in that misfit, for each way in which a reading departs from the file
_CLEARLY_BETTER = 2  # a departure must also divide the misfit by this
_USUAL_STEP = 0.3  # of what steps of 1/n would change: p then bears the usual nodes out
_BEYOND_DOUBT = 10  # other nodes must then divide the misfit by this
_RESOLUTION = 7e-5  # in that misfit: less than this does not tell one set of nodes from another
_ROUNDING = 2e-4  # of p or F² / 2, if written with five digits
_CORE = 0.85  # in ψ̂; further out, differences of ψ reach past the boundary
_FEWEST_POINTS = 7  # in that core: one for each of the smooth functions below
_RADIAL = 4  # of those functions, the first so many depend on ψ̂ alone
_MOST_LINES = 50  # across the plasma; of a finer grid, only some are used
_SLIPS = {
    1: "",
    -1: "has the wrong sign",
    2 * math.pi: "is 2π too small",
    -2 * math.pi: "has the wrong sign and is 2π too small",
    0.5 / math.pi: "is 2π too large",
    -0.5 / math.pi: "has the wrong sign and is 2π too large",
}
# The format puts node i of n at ψ̂ = i / (n - 1). FreeGS and Fiesta have these, by their first node.
_OTHER_NODES = {"i/n": 0, "(i + ½)/n": 0.5}


class Sources(NamedTuple):
    pprime: Doubles  # in our convention
    ffprime: Doubles
    psi_norm: Doubles  # of these, and of the file's other profiles
    notes: list[str]  # on whatever was not taken as it stands
    confirmed: bool = True


class _Reading(NamedTuple):
    values: Doubles
    note: str  # how it departs from the file
    doubt: float


class _Fit(NamedTuple):
    sources: Sources
    misfit: float
    shape_misfit: float  # of the radial profile alone, at its best scale, which Ip sets anyway


class _Core(NamedTuple):
    """The map's current density on a few smooth functions, which average its rounding out."""

    targets: Doubles  # (2, functions), over its size: by fourth- and second-order differences
    modes: Doubles  # (functions, nodes)
    R: Doubles
    psi_norm: Doubles

    def matrices(self, nodes: Doubles) -> Doubles:
        """The matrices that project a table of p′, and one of FF′, onto the same functions."""
        place = (self.psi_norm - nodes[0]) / (nodes[1] - nodes[0])
        below = np.clip(place.astype(int), 0, len(nodes) - 2)
        rows = np.r_[self.modes * self.R, self.modes / (MU0 * self.R)]
        cells = (below + len(nodes) * np.arange(len(rows))[:, None]).ravel()
        upper, size = (rows * (place - below)).ravel(), len(rows) * len(nodes)
        table = np.bincount(cells, rows.ravel() - upper, size) + np.bincount(cells + 1, upper, size)
        return np.asarray(table, np.float64).reshape(2, -1, len(nodes))

    def misfit(self, projected: Doubles) -> Doubles:
        """The distance to the nearer target, since a code's map meets only its own differences."""
        return np.linalg.norm(projected[..., None, :] - self.targets, axis=-1).min(-1)


def confirmed_sources(
    file: StoredEquilibrium, flux_map: GridMap, psi: Doubles, unit: float
) -> Sources:
    """Find the reading of a file's p′ and FF′ that gives the current density of its own map.

    `psi` is our ψ at the file's nodes, and `unit` is our ψ over the file's.
    """
    core, count = _core(flux_map, psi), len(file.pres)
    even, psi_axis = np.linspace(0, 1, count), flux_map.axis[0]
    fit = _best_fit(file, core, even, unit, psi_axis)
    # The error of a map from a coarse grid can look like a shift of the nodes, so p has a say too.
    summed, change = _integrals(fit.sources.pprime, file.pres, -psi_axis / (count - 1))
    usual = abs(summed - change).max() < _USUAL_STEP / count * abs(change).max()
    to_beat = fit.shape_misfit / (_BEYOND_DOUBT if usual else _CLEARLY_BETTER) - _RESOLUTION
    for name, first in _OTHER_NODES.items() if to_beat > 0 else ():
        other = _best_fit(file, core, (np.arange(count) + first) / count, unit, psi_axis)
        if other.shape_misfit < to_beat:
            fit, to_beat = other, other.shape_misfit
            fit.sources.notes.append(
                f"The file's profiles fit its flux map at ψ̂ = {name}, and were read so."
            )
    if fit.misfit < _CONFIRMED:
        return fit.sources
    return _rescaled(core, file.pprime / unit, file.ffprim / unit, even)


def _best_fit(
    file: StoredEquilibrium, core: _Core, nodes: Doubles, unit: float, psi_axis: float
) -> _Fit:
    step = -psi_axis * (nodes[1] - nodes[0])
    pressures = _readings("p′", file.pprime / unit, "p", file.pres, step)
    fields = _readings("FF′", file.ffprim / unit, "F", file.fpol**2 / 2, step)
    from_p, from_f = (
        np.array([each.values for each in readings]) @ matrix.T
        for readings, matrix in zip((pressures, fields), core.matrices(nodes), strict=True)
    )
    misfits = core.misfit(from_p[:, None] + from_f)
    scores = misfits + np.add.outer([p.doubt for p in pressures], [f.doubt for f in fields])
    # A slope has the noise of its last digits, which may happen to offset the map's own error.
    scores[-1] += (_CLEARLY_BETTER - 1) * misfits[-1]
    scores[:, -1] += (_CLEARLY_BETTER - 1) * misfits[:, -1]
    best = divmod(int(scores.argmin()), len(fields))
    p, f = pressures[best[0]], fields[best[1]]
    notes = [each.note for each in (p, f) if each.note]
    current, targets = (from_p[best[0]] + from_f[best[1]])[:_RADIAL], core.targets[:, :_RADIAL]
    scaled = np.outer(targets @ current / (current @ current), current)
    in_shape = np.linalg.norm(scaled - targets, axis=1).min()
    return _Fit(Sources(p.values, f.values, nodes, notes), misfits[best], in_shape)


def _rescaled(core: _Core, pprime: Doubles, ffprime: Doubles, nodes: Doubles) -> Sources:
    """Scale p′ and FF′ separately to fit the map. If even that fails, they stay unconfirmed."""
    of_pressure, of_field = core.matrices(nodes)
    columns = np.c_[of_pressure @ pprime, of_field @ ffprime]
    a, b = scales = np.linalg.lstsq(columns, core.targets[0], rcond=1e-9)[0]
    if (left := core.misfit(columns @ scales)) < _CONFIRMED:
        note = (
            f"The flux map asks for {a:.3g} times the file's p′ and {b:.3g} times its FF′, as used."
        )
        return Sources(a * pprime, b * ffprime, nodes, [note])
    note = (
        f"The file contradicts itself: its p′ and FF′ miss the current density of its flux map by "
        f"{core.misfit(columns.sum(1)):.0%}, and by {left:.0%} at their best scales. To solve its "
        "boundary, give the case other profiles."
    )
    return Sources(pprime, ffprime, nodes, [note], confirmed=False)


def _readings(
    name: str, stated: Doubles, integral_name: str, integral: Doubles, step: float
) -> list[_Reading]:
    """The stated derivative, with each common slip undone, and last the slope of its integral.

    `step` is that of ψ. The two are compared as integrals, in which rounding is not magnified.
    """
    summed, change = _integrals(stated, integral, step)
    allowed = 0.3 * abs(change).max() + _ROUNDING * abs(integral).max()
    agreeing = abs(np.outer([*_SLIPS], summed) - change).max(1) <= allowed
    readings = []
    for (factor, slip), agrees in zip(_SLIPS.items(), agreeing.tolist(), strict=True):
        note = slip and f"The file's {name} {slip} for its flux map, and was corrected."
        readings.append(
            _Reading(factor * stated, note, _PREFERENCE * (bool(slip) + 2 * (not agrees)))
        )
    note = f"The file's {name} does not fit its flux map, so it was taken from {integral_name}."
    return [*readings, _Reading(np.gradient(integral, step, edge_order=2), note, 2.5 * _PREFERENCE)]


def _integrals(slopes: Doubles, values: Doubles, step: float) -> tuple[Doubles, Doubles]:
    """The change from the first node, by the trapezoid rule and as the file has it."""
    return step * (np.cumsum(slopes) - (slopes + slopes[0]) / 2), values - values[0]


def _core(flux_map: GridMap, psi: Doubles) -> _Core:
    cell = 2 * np.array(flux_map.box[2:]) / (np.array(psi.shape) - 1)
    strides = (2 * np.array(flux_map.boundary.box[2:]) / cell // _MOST_LINES + 1).astype(int)
    (R, Z), (a, b) = flux_map.box.lines(*psi.shape), strides
    psi, R, Z = psi[::a, ::b], R[::a], Z[::b]
    levels = 1 - psi / flux_map.axis[0]
    i, j = np.add(np.nonzero(levels[2:-2, 2:-2] < _CORE), 2)
    within = flux_map.contains(R[i], Z[j])
    i, j = i[within], j[within]
    if len(i) < _FEWEST_POINTS:
        raise InputError(
            f"its plasma covers only {len(i)} grid points away from the edge. Check its flux map, "
            "or write it on a finer grid."
        )
    R, levels, (h, k), taps = R[i], levels[i, j], cell * strides, np.arange(-2, 3)[:, None]
    row, column = psi[i + taps, j], psi[i, j + taps]
    # Δ*ψ by three-point differences, and what five points add to each of its two parts.
    across = [0, 1, -2, 1, 0] @ row / h**2 - [0, -1, 0, 1, 0] @ row / (2 * h * R)
    plain = across + [0, 1, -2, 1, 0] @ column / k**2
    extra_R = ([-1, 4, -6, 4, -1] @ row / h - [1, -2, 0, 2, -1] @ row / R) / (12 * h)
    extra_Z = [-1, 4, -6, 4, -1] @ column / (12 * k**2)
    accurate = plain + extra_R + extra_Z
    J = -np.array([accurate, accurate - extra_R / a**2 - extra_Z / b**2]) / (MU0 * R)
    # Differences of noise cancel in a sum whose weights fade towards the core's rim.
    fade, powers = np.sqrt(np.minimum((_CORE - levels) / 0.2, 1)), np.vander(levels, _RADIAL)
    functions = np.c_[powers, powers[:, 1:] * (R - R.mean())[:, None]]
    modes = np.linalg.qr(functions * fade[:, None])[0].T * fade
    modes /= np.linalg.norm(modes @ J[0])
    return _Core(J @ modes.T, modes, R, levels)
