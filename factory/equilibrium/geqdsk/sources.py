"""The p′ and FF′ that a file's own flux map confirms."""

import math
from typing import NamedTuple

import numpy as np

from factory.arrays import Doubles
from factory.equilibrium.flux_map import FluxMap
from factory.equilibrium.geqdsk.sections import Sections
from factory.equilibrium.limits import MU0
from factory.equilibrium.profiles import ContradictedProfiles, Profiles, TabulatedProfiles
from factory.errors import InputError

_CONFIRMED = 0.03  # relative misfit of the current density
_PREFERENCE = 2e-3  # in that misfit, for each way in which a reading departs from the file
_CORE = 0.85  # in ψ̂; further out, differences of ψ reach past the boundary
_FEWEST_POINTS = 7  # in that core: one for each of the smooth functions below
_SLIPS = {
    1: "",
    -1: "has the wrong sign",
    2 * math.pi: "is 2π too small",
    -2 * math.pi: "has the wrong sign and is 2π too small",
    0.5 / math.pi: "is 2π too large",
    -0.5 / math.pi: "has the wrong sign and is 2π too large",
}


class _Reading(NamedTuple):
    values: Doubles
    note: str  # how it departs from the file
    doubt: float


def confirmed_sources(file: Sections, flux_map: FluxMap, unit: float) -> tuple[Profiles, list[str]]:
    """`unit` is our ψ over the file's. Returns notes on whatever was not taken as it stands."""
    pressures = _readings("p′", file.pprime / unit, "p", file.pres, flux_map)
    fields = _readings("FF′", file.ffprim / unit, "F", file.fpol**2 / 2, flux_map)
    target, of_pressure, of_field = _projections(flux_map, len(file.pres))

    def misfit(pprime: Doubles, ffprime: Doubles) -> float:
        return float(np.linalg.norm(target - of_pressure @ pprime - of_field @ ffprime))

    from_p, from_f = (
        np.array([each.values for each in readings]) @ matrix.T
        for readings, matrix in ((pressures, of_pressure), (fields, of_field))
    )
    doubts = np.add.outer([p.doubt for p in pressures], [f.doubt for f in fields])
    scores = np.linalg.norm(target - from_p[:, None] - from_f, axis=2) + doubts
    best_p, best_f = divmod(int(scores.argmin()), len(fields))
    p, f = pressures[best_p], fields[best_f]
    if misfit(p.values, f.values) < _CONFIRMED:
        return TabulatedProfiles(p.values, f.values), [each.note for each in (p, f) if each.note]
    p, f = pressures[0], fields[0]
    columns = np.c_[of_pressure @ p.values, of_field @ f.values]
    a, b = np.linalg.lstsq(columns, target, rcond=1e-9)[0]
    if (left := misfit(a * p.values, b * f.values)) < _CONFIRMED:
        note = (
            f"The flux map asks for {a:.3g} times the file's p′ and {b:.3g} times its FF′, as used."
        )
        return TabulatedProfiles(a * p.values, b * f.values), [note]
    note = (
        f"The file contradicts itself: its p′ and FF′ miss the current density of its flux map by "
        f"{misfit(p.values, f.values):.0%}, and by {left:.0%} at their best scales. To solve its "
        "boundary, give the case other profiles."
    )
    return ContradictedProfiles(note), [note]


def _readings(
    name: str, stated: Doubles, integral_name: str, integral: Doubles, flux_map: FluxMap
) -> list[_Reading]:
    """The stated derivative, with each common slip undone, and the derivative of its integral."""
    derived = -np.gradient(integral, edge_order=2) * (len(integral) - 1) / flux_map.axis[0]
    readings = []
    for factor, slip in _SLIPS.items():
        agrees = np.linalg.norm(factor * stated - derived) < 0.3 * np.linalg.norm(derived)
        note = slip and f"The file's {name} {slip} for its flux map, and was corrected."
        readings.append(
            _Reading(factor * stated, note, _PREFERENCE * (bool(slip) + 2 * (not agrees)))
        )
    note = f"The file's {name} does not fit its flux map, so it was taken from {integral_name}."
    return [*readings, _Reading(derived, note, 1.5 * _PREFERENCE)]


def _projections(flux_map: FluxMap, count: int) -> tuple[Doubles, Doubles, Doubles]:
    """The map's current density on a few smooth functions, which average its rounding out, and the
    matrices that give the same from tables of p′ and FF′. All are relative to its size."""
    from scipy.interpolate import BSpline  # slow to import

    R, Z = flux_map.box.lines(flux_map.grid.nx + 1, flux_map.grid.ny + 1)
    R, Z = np.meshgrid(R[:: len(R) // 80 + 1], Z[:: len(Z) // 80 + 1])
    within = flux_map.contains(R, Z)
    psi, psi_R, _, psi_RR, _, psi_ZZ = flux_map.derivatives(R := R[within], Z[within])
    levels = np.clip(1 - psi / flux_map.axis[0], 0, 1)
    core, J = levels < _CORE, (psi_R / R - psi_RR - psi_ZZ) / (MU0 * R)
    R, levels, J = R[core], levels[core], J[core]
    if len(R) < _FEWEST_POINTS:
        raise InputError(
            f"its plasma covers only {len(R)} grid points away from the edge. Check its flux map, "
            "or write it on a finer grid."
        )
    powers = np.vander(levels, 4)
    modes = np.linalg.qr(np.c_[powers, powers[:, 1:] * (R - R.mean())[:, None]])[0].T
    modes /= np.linalg.norm(modes @ J)
    hats = BSpline.design_matrix(levels, np.r_[0, np.linspace(0, 1, count), 1], 1)
    return modes @ J, modes * R @ hats, modes / (MU0 * R) @ hats
