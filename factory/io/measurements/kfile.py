"""EFIT's input, the k-file: one time's measurements, their weights and the profiles' basis."""

import math
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._src.factory.io.namelists import Namelist, column, listed
from psiforge._src.factory.machine.fit_settings import (
    MOST_TERMS,
    Basis,
    FitSettings,
    PolynomialBasis,
    SmoothBasis,
)
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import Measurements

EFIT_POINTS = 65  # along each side of its usual grid

# What EFIT takes where the file is silent.
_DEFAULTS = {
    "serror": 0.03,
    "errsil": 0.03,
    "vbit": 10,
    "kersil": 3,
    "nslref": 1,
    "iecurr": 1,
    "kppcur": 3,
    "kffcur": 1,
    "pcurbd": 1,
    "fcurbd": 1,
    "fwtxx": 0.2,
    "condin": 1e-6,
    "rcentr": 1.6955,
    "icurrt": 2,
    "iconvr": 2,
}
_WEAK_EDGE = {"kcalpa": 1, "calpa": [0.1] * 3, "xalpa": 0, "kcgama": 1, "cgama": [0.1] * 3}
_PROFILE_PRESETS: dict[int, Namelist] = {  # by ICPROF
    1: {"kppcur": 2, "kffcur": 2, "pcurbd": 1, "fcurbd": 1, "fwtbp": 1, "fwtqa": 0},
    2: {"kppcur": 2, "kffcur": 2, "pcurbd": 0, "fcurbd": 0, "fwtbp": 0, "fwtqa": 0},
    3: {"kppcur": 2, "kffcur": 3, "pcurbd": 0, "fcurbd": 0, "fwtbp": 0, "fwtqa": 0, "xgama": 0}
    | _WEAK_EDGE,
}
# Each of these asks for something when it is not 0.
_UNSUPPORTED = {
    "MSE": ("fwtgam", "fwtbmsels", "fwtemsels"),
    "the lithium beam": ("fwtlib",),
    "kinetic constraints": ("kprfit",),
    "ECE": ("fwtece0", "fwtecebz0"),
    "rotation": ("kvtor",),
    "the diamagnetic flux": ("fwtdlc",),
    "a constraint on q": ("fwtqa", "nqwant", "fq95"),
    "a constraint on the current density": ("kzeroj",),
    "a constraint on beta or l_i": ("fbetap", "fbetan", "fbetat", "fli"),
    "p′ in proportion to FF′": ("fwtbp",),
    "a given boundary": ("nbdry",),
    "pedestal terms": ("kedgep", "kedgef"),
    "current outside the plasma": ("icutfp",),
    "currents in the vessel": ("ivesel", "ifitvs"),
    "the divertor coil": ("iacoil",),
    "constraints among the coils": ("kccoils", "fitfcsum"),
    "currents given by the turn": ("brsptu",),
    "old corrections of the probes": ("oldccomp",),
    "up-down symmetry": ("symmetrize",),
    "scaled columns": ("scalea",),
    "errors from the signals' scatter": ("imagsigma",),
}
_LOOP_FLOOR = 1e-9  # [Wb/rad] for each ampere of plasma and metre of a loop's radius
_REFERENCE_ERROR = 1e-3  # [Wb/rad], with KERSIL = 2
_GROSS = 12.0  # standard deviations. EFIT keeps every channel, so only a gross fault is dropped.
_UNSET = -1e10  # an ohmic current that repeats the one two places before it


def kfile_measurements(groups: dict[str, Any], machine: Machine, points: int) -> Measurements:
    """The measurements in a k-file's namelists, for an EFIT grid of so many points a side."""
    if not isinstance(groups.get("in1"), dict):
        raise InputError("it must have one namelist IN1, as a k-file of one time has.")
    given: Namelist = dict(_DEFAULTS)
    for name, group in groups.items():
        if name != "efitin" and isinstance(group, dict):  # That one only records the file's making.
            given |= {key: value for key, value in group.items() if value is not None}
    given |= _PROFILE_PRESETS.get(int(_number(given, "icprof")), {})
    Ip, Ip_sigma = _channels(given, "plasma", "fwtcur", "bitip", 1)
    loops, loop_sigma = _loops(given, machine)
    probes, probe_sigma = _channels(given, "expmp2", "fwtmp2", "bitmpi", len(machine.probes))
    currents, current_sigma = _currents(given, len(machine.circuits))
    return Measurements(
        machine,
        loops,
        probes,
        dict(zip(machine.circuits, currents, strict=True)),
        Ip[0],
        np.concatenate([Ip_sigma, current_sigma, loop_sigma, probe_sigma]),
        _number(given, "itime") / 1e3 + _number(given, "itimeu") / 1e6,
        _number(given, "btor") * _number(given, "rcentr"),
        _settings(given, machine, points),
    )


def _number(given: Namelist, key: str) -> float:
    return float(column(given, key, 1, 0)[0])


def _first(given: Namelist, key: str, count: int, default: float = 0) -> Doubles:
    """So many values of an array that EFIT may have written whole. NaN is kept."""
    values = listed(given, key)[:count]
    is_nan = [isinstance(each, float) and math.isnan(each) for each in values]
    finite = [None if nan else each for each, nan in zip(values, is_nan, strict=True)]
    found = column({key: finite}, key, count, default).copy()
    found[np.flatnonzero(is_nan)] = np.nan
    return found


def _check_count(given: Namelist, key: str, weight: str, count: int) -> None:
    """Refuse the file of a machine with other sensors or coils."""
    used = max((n for n, each in enumerate(listed(given, weight), 1) if each), default=0)
    if used and (written := len(listed(given, key))) < min(used, count):
        raise InputError(f"{key.upper()} has {written} values, and {weight.upper()} uses {used}.")
    if used > count or 0 < len(listed(given, weight)) == len(listed(given, key)) < count:
        raise InputError(
            f"{weight.upper()} has {len(listed(given, weight))} channels, and the machine has "
            f"{count}. Give the mhdin.dat that belongs to this shot."
        )


def _channels(
    given: Namelist, key: str, weight: str, bit: str, count: int, least: Doubles | None = None
) -> tuple[Doubles, Doubles]:
    """The values and their standard deviations, which are both NaN where there is no weight."""
    _check_count(given, key, weight, count)
    values, weights = _first(given, key, count), _first(given, weight, count)
    least = _number(given, "serror") * abs(values) if least is None else least
    errors = np.maximum(least, _number(given, "vbit") * abs(_first(given, bit, count)))
    used = (weights > 1e-30) & (errors > 1e-10) & ~np.isnan(values)
    return np.where(used, values, np.nan), errors / np.where(used, weights, np.nan)


def _loops(given: Namelist, machine: Machine) -> tuple[Doubles, Doubles]:
    """The loops' whole flux. In the file it is measured from that of a reference loop."""
    count, offset = len(machine.flux_loops), _number(given, "siref")
    signals = _first(given, "coils", count) + (0 if given.get("fitsiref") else offset)
    least, kind = _number(given, "serror") * abs(signals), _number(given, "kersil")
    if count and kind in (2, 3):
        reference = _reference(given, count)
        differences = signals - np.nan_to_num(signals[reference])
        differences[reference] = signals[reference]
        floors = _LOOP_FLOOR * machine.flux_loops.R * abs(np.nan_to_num(_first(given, "plasma", 1)))
        least = np.maximum(_number(given, "errsil") * abs(differences), floors)
        if kind == 2:
            least[reference] = _REFERENCE_ERROR
    values, sigma = _channels(given, "coils", "fwtsi", "psibit", count, least)
    return values + offset, sigma


def _reference(given: Namelist, count: int) -> int:
    if not 1 <= (number := abs(int(_number(given, "nslref")))) <= count:
        raise InputError(f"NSLREF = {number} must be one of the machine's {count} flux loops.")
    return number - 1


def _currents(given: Namelist, circuits: int) -> tuple[Doubles, Doubles]:
    """The F coils and then the ohmic ones, which are held at their values unless IECURR is 2."""
    ohmic = len(listed(given, "ecurrt"))
    # Only the weights tell how many F coils there are, since BRSP goes on with other numbers.
    shaping = len(listed(given, "fwtfc")) or circuits - ohmic
    if shaping + ohmic > circuits or (ohmic == 0 and shaping < circuits and given["iecurr"]):
        raise InputError(
            f"it has {shaping} F coils and {ohmic} ohmic ones, and the machine has {circuits} "
            "circuits. Give the mhdin.dat that belongs to this shot."
        )
    values, sigma = _channels(given, "brsp", "fwtfc", "bitfc", shaping)
    held = _first(given, "ecurrt", circuits - shaping, _UNSET)
    for n in np.flatnonzero(held <= _UNSET):
        held[n] = held[n % 2] if n > 1 else 0
    if (mode := _number(given, "iecurr")) == 2:
        rest = _channels(given | {"ecurrt": held.tolist()}, "ecurrt", "fwtec", "bitec", len(held))
    else:
        rest = held * (mode != 0), np.zeros(len(held))
    return np.r_[values, rest[0]], np.r_[sigma, rest[1]]


def _settings(given: Namelist, machine: Machine, points: int) -> FitSettings:
    unsupported = [
        f"{what} ({', '.join(asked).upper()})"
        for what, keys in _UNSUPPORTED.items()
        if (asked := [key for key in keys if any(listed(given, key))])
    ]
    if given["iconvr"] == 3:
        unsupported.append("a solve without a fit (ICONVR = 3)")
    basis: Basis = SmoothBasis()
    terms = int(_number(given, "kppcur")), int(_number(given, "kffcur"))
    is_polynomial = given["icurrt"] == 2 and not given.get("kppfnc") and not given.get("kfffnc")
    if is_polynomial and all(1 <= count <= MOST_TERMS for count in terms):
        basis = _polynomials(given, terms, machine, points)
    else:
        unsupported.append(
            f"a basis other than polynomials of up to {MOST_TERMS} terms (ICURRT, KPPFNC, KFFFNC, "
            "KPPCUR, KFFCUR), for which the default basis stands"
        )
    loops = machine.flux_loops.names
    reference = loops[_reference(given, len(loops))] if given.get("fitsiref") else None
    return FitSettings(basis, bool(given.get("fitdelz")), reference, _GROSS, tuple(unsupported))


def _polynomials(
    given: Namelist, terms: tuple[int, int], machine: Machine, points: int
) -> PolynomialBasis:
    """EFIT's coefficients are in amperes a cell, and its constraints are weighted in that unit."""
    box = machine.box
    cell = (machine.efit_area or 5 * box.half_width * box.half_height) / (points - 1) ** 2
    weight, rows = _number(given, "fwtxx") / 10 * cell, []
    for name, first, count in (("alpa", 0, terms[0]), ("gama", *terms)):
        number = min(max(int(_number(given, f"kc{name}")), 0), 100)
        matrix, targets = _matrix(given, f"c{name}", number), _first(given, f"x{name}", number)
        for coefficients, target in zip(matrix, targets, strict=True):
            row = np.zeros(sum(terms) + 1)
            row[first : first + count] = _first({f"c{name}": coefficients}, f"c{name}", count)
            row[-1] = target
            rows.append((weight * row).tolist())
    edges = _number(given, "pcurbd"), _number(given, "fcurbd")
    return PolynomialBasis(*terms, *edges, rows, max(_number(given, "condin"), 0), cell)


def _matrix(given: Namelist, key: str, rows: int) -> list[list[Any]]:
    """A list of coefficients for each constraint. EFIT writes the square matrix as one list."""
    values = listed(given, key)
    if not any(isinstance(each, list) for each in values):
        side = math.isqrt(len(values)) if rows > 1 else len(values)
        if rows > 1 and side * side != len(values):
            raise InputError(f"{key.upper()} has several constraints. Give it two indices.")
        values = [values[n * side : (n + 1) * side] for n in range(rows)]
    return [each or [] for each in (values + [[]] * rows)[:rows]]
