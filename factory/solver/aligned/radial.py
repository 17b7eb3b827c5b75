"""Ampère's law across the surfaces: the currents that given profiles drive in a given geometry.

The total current is 1.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import inlined_kernel, kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.solver.aligned.line import CELLS, Line

SOURCES, CURRENT_DENSITY, FIELD_SOURCE = range(3)

_MOST_SHOTS = 40
WEAKEST_FIELD = 0.1  # of the vacuum's; a plasma that expels more has no ρ_tor to speak of
_CLOSE = 1e-11


class Drive(NamedTuple):
    """Two dimensionless profiles, as cubics between knots.

    For SOURCES they are P and F, with one unknown scale. Otherwise they are the pressure, which is
    held, and the mean current density or F, with an unknown scale.
    """

    kind: int
    knots: Doubles  # in ψ̂, or else in ρ_tor
    cubics: Doubles  # (interval, profile, falling power)
    edge_field: float  # half the squared toroidal field, in the pressure's unit; 0 for knots in ψ̂


INVERSE_FLUX, SCALE, MISS, _FLUX_SLOPE, _SCALE_SLOPE = range(5)


def first_memory() -> Doubles:
    """What one search leaves for the next, here as it is for a uniform current in a circle.

    That is 1 / u on the axis, the profile's scale, the total current's miss, and two slopes.
    """
    return np.array([4.0, 1.0, 0.0, 1.0, 0.3])


@inlined_kernel
def _look_up(drive: Drive, x: float, interval: int) -> tuple[float, float, float, int]:
    """Both profiles, the first one's slope, and the interval of x, which is no earlier one."""
    x = min(x, 1.0)
    while interval + 1 < len(drive.cubics) and x > drive.knots[np.uint64(interval + 1)]:
        interval += 1
    c, t = drive.cubics[np.uint64(interval)], max(x - drive.knots[np.uint64(interval)], 0.0)
    square = t * t
    return (
        (c[0, 3] + t * c[0, 2]) + square * (c[0, 1] + t * c[0, 0]),
        (c[1, 3] + t * c[1, 2]) + square * (c[1, 1] + t * c[1, 0]),
        c[0, 2] + 2 * t * c[0, 1] + 3 * square * c[0, 0],
        interval,
    )


@kernel
def _march(drive: Drive, line: Line, of_first: float, of_slope: float, of_second: float) -> float:
    """Integrate from the axis, for profiles of ψ̂, and return ψ̂ at the boundary.

    Each factor multiplies a profile or its slope. The currents are left divided by u on the axis.
    """
    measure = line.area if drive.kind == CURRENT_DENSITY else line.inner
    level = summed = current = rise = 0.0
    interval = 0
    for step in range(len(measure) + 1):  # the first cell comes twice, to find ψ̂ at its centre
        k = np.uint64(max(step - 1, 0))
        first, second, slope, interval = _look_up(drive, level, interval)
        pressure = (of_first * first + of_slope * slope) * line.outer[k]
        field = of_second * second * measure[k]
        line.pressure[k], line.field[k], line.first[k] = pressure, field, slope
        current += pressure + field
        if step == 0:
            level, current = current * line.compliance[0] / 8, 0.0
            summed = 2 / 3 * level
        elif step < len(measure):
            before, rise = rise, current * line.compliance[k]
            summed += rise
            level = summed + (rise - before) / 24  # Euler and Maclaurin's correction
    return summed + rise / 12


@kernel
def _total(line: Line) -> float:
    total = 0.0
    for k in range(len(line.field)):
        total += line.pressure[k] + line.field[k]
    return total


@kernel
def _shoot(drive: Drive, line: Line, scale: float, precision: float) -> float:
    """Find the 1 / u on the axis with which ψ̂ ends at 1, and return the total current.

    The secant method runs on logarithms, in which a uniform current gives a straight line.
    """
    memory, held = line.memory, drive.kind == FIELD_SOURCE
    x, low, high = math.log(memory[INVERSE_FLUX]), -math.inf, math.inf
    last_x = last_miss = math.nan
    for _ in range(_MOST_SHOTS):
        inverse = math.exp(x)
        first = scale * inverse if drive.kind == SOURCES else 0.0
        end = _march(drive, line, first, -inverse * inverse if held else 0.0, scale * inverse)
        miss = math.log(max(end, 1e-3))
        if abs(miss) < precision:
            memory[INVERSE_FLUX] = inverse
            return _total(line) / inverse
        low, high = (x, high) if miss < 0 else (low, x)
        slope = (miss - last_miss) / (x - last_x)
        if slope > 0 and abs(x - last_x) > 1e-9:
            memory[_FLUX_SLOPE] = slope
        last_x, last_miss = x, miss
        x -= min(max(miss / memory[_FLUX_SLOPE], -2.0), 2.0)
        x = x if low < x < high else (low + high) / 2
    return math.nan


@kernel
def _sample_in_rho(drive: Drive, line: Line) -> None:
    """Leave each cell's fall of the pressure in `first`, and the other profile in `second`."""
    total = 0.0
    for k in range(len(line.inner)):
        total += line.toroidal[k] * line.inner[k]
    flux = rho = 0.0
    pressure, _, _, interval = _look_up(drive, 0.0, 0)
    for k in range(len(line.inner)):
        flux += line.toroidal[k] * line.inner[k] / total
        before, rho = rho, math.sqrt(flux)
        _, line.second[k], _, interval = _look_up(drive, (before + rho) / 2, interval)
        outside, _, _, interval = _look_up(drive, rho, interval)
        line.first[k], pressure = pressure - outside, outside


@kernel
def _march_in_rho(drive: Drive, line: Line, scale: float) -> float:
    """Integrate from the axis, for profiles of ρ_tor, and return the total current."""
    current = fall = 0.0
    for k in range(len(line.inner)):
        load, c = 2 * line.first[k] * line.outer[k], line.compliance[k]
        if drive.kind == CURRENT_DENSITY:
            added = scale * line.second[k] * line.area[k]
        else:
            # P is the pressure's fall over u's, so the cell's current solves a quadratic.
            own = scale * line.second[k] * line.inner[k]
            b = fall + c * (current + own)
            added = own + 2 * load / (b + math.sqrt(b * b + 4 * c * load))
        current += added
        line.pressure[k] = load / (fall + c * current)
        line.field[k], fall = added - line.pressure[k], c * current
    return current


@kernel
def _meet_current(drive: Drive, line: Line, precision: float) -> float:
    """Find the scale of F with which the total current is 1, and return that current.

    Where F carries little, the present surfaces may allow no such scale. It then moves a little.
    """
    memory = line.memory
    scale, last_scale, last_miss, total = memory[SCALE], math.nan, math.nan, math.nan
    reach = 0.5 * max(abs(scale), 1.0)
    low, high = scale - reach, scale + reach
    for _ in range(12):
        in_rho = drive.edge_field > 0
        total = _march_in_rho(drive, line, scale) if in_rho else _shoot(drive, line, scale, _CLOSE)
        if math.isnan(total):
            scale = (scale + last_scale) / 2
            continue
        memory[SCALE] = scale
        if abs(total - 1) < max(precision / 10, 10 * _CLOSE):
            break
        if abs(scale - last_scale) > 1e-7:
            memory[_SCALE_SLOPE] = (total - 1 - last_miss) / (scale - last_scale)
        last_scale, last_miss = scale, total - 1
        scale = min(max(scale - (total - 1) / memory[_SCALE_SLOPE], low), high)
        if scale == last_scale:
            break
    return total


@kernel
def _update_toroidal_field(drive: Drive, line: Line) -> float:
    """Integrate F inwards from the boundary, and return the largest relative change of r B_φ."""
    current, energy, change = 1.0, drive.edge_field, 0.0
    for k in range(len(line.inner) - 1, -1, -1):
        inside = current - line.pressure[k] - line.field[k]
        fall = (current * line.compliance[k] + (inside * line.compliance[k - 1] if k else 0.0)) / 2
        gain = line.field[k] / line.inner[k] * fall
        field = math.sqrt(max((energy + gain / 2) / drive.edge_field, WEAKEST_FIELD**2))
        change = max(change, abs(field - line.toroidal[k]))
        line.toroidal[k], energy, current = field, energy + gain, inside
    return change


@kernel
def _normalise(line: Line) -> None:
    inverse = 1 / _total(line)
    for k in range(len(line.field)):
        line.pressure[k] *= inverse
        line.field[k] *= inverse


@kernel
def _balance_in_flux(drive: Drive, line: Line, precision: float) -> None:
    memory = line.memory
    if drive.kind == FIELD_SOURCE:
        memory[MISS] = _meet_current(drive, line, precision) - 1
        _normalise(line)
        return
    # With one scale for all of the current, the search finds that scale over u on the axis.
    total = _shoot(drive, line, 1.0, precision)
    memory[SCALE], inverse = 1 / total, total * memory[INVERSE_FLUX]
    _normalise(line)
    if drive.kind == CURRENT_DENSITY:
        for k in range(len(line.field)):
            line.pressure[k] = -line.first[k] * inverse * line.outer[k]
            line.field[k] -= line.pressure[k]


@kernel
def _balance_in_rho(drive: Drive, line: Line, precision: float) -> None:
    """ρ_tor depends a little on the toroidal field, so the two are found in turn."""
    memory = line.memory
    for _ in range(_MOST_SHOTS):
        _sample_in_rho(drive, line)
        if drive.kind == FIELD_SOURCE:
            memory[MISS] = _meet_current(drive, line, precision) - 1
        else:
            total = 0.0
            for k in range(len(line.area)):
                total += line.second[k] * line.area[k]
            memory[SCALE] = 1 / total
            _march_in_rho(drive, line, 1 / total)
        _normalise(line)
        if not _update_toroidal_field(drive, line) > precision:
            break


@kernel
def balance(drive: Drive, line: Line, precision: float, currents: Doubles) -> bool:
    """Fill the cells' currents, and those of P and F within each face.

    Returns whether every surface encloses a positive current, as nested ones must.
    """
    if drive.edge_field > 0:
        _balance_in_rho(drive, line, precision)
    else:
        _balance_in_flux(drive, line, precision)
    pressure = field = 0.0
    positive = math.isfinite(line.memory[SCALE] + line.memory[MISS])  # or else a search failed
    for k in range(len(line.field)):
        pressure, field = pressure + line.pressure[k], field + line.field[k]
        positive &= pressure + field > 0
        if (k + 1) % CELLS == 0:
            face = MARGIN + (k + 1) // CELLS
            currents[0, face], currents[1, face] = pressure, field
    return positive
