"""Ampère's law across the surfaces: the currents that given profiles drive in a given geometry.

A march gives them for a trial flux, scale and toroidal field, and the searches here find those.
The total current ends as 1.
"""

import math

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import kernel, summing_kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.solver.aligned import marches
from psiforge._src.factory.solver.aligned.drive import (
    CURRENT_DENSITY,
    FIELD_SOURCE,
    FLUX_SLOPE,
    INVERSE_FLUX,
    MISS,
    PARALLEL_CURRENT,
    SAFETY_FACTOR,
    SCALE,
    SCALE_SLOPE,
    SOURCES,
    Drive,
)
from psiforge._src.factory.solver.aligned.line import CELLS, Line

_MOST_SHOTS = 40
WEAKEST_FIELD = 0.1  # of the vacuum's; a plasma that expels more has no ρ_tor to speak of
_CLOSE = 1e-11


@summing_kernel
def _total(line: Line) -> float:
    total = 0.0
    for k in range(len(line.field)):
        total += line.pressure[k] + line.field[k]
    return total


@kernel
def _normalise(line: Line) -> None:
    inverse = 1 / _total(line)
    for k in range(len(line.field)):
        line.pressure[k] *= inverse
        line.field[k] *= inverse


@kernel
def _shoot(drive: Drive, line: Line, scale: float, precision: float) -> float:
    """Find and return the 1 / u on the axis with which ψ̂ ends at 1, or NaN.

    The secant method runs on logarithms, in which a uniform current gives a straight line.
    """
    memory, held = line.memory, drive.kind == FIELD_SOURCE
    x, low, high = math.log(memory[INVERSE_FLUX]), -math.inf, math.inf
    last_x = last_miss = math.nan
    for _ in range(_MOST_SHOTS):
        inverse = math.exp(x)
        if drive.kind == SAFETY_FACTOR:
            end = marches.march_safety_factor(drive, line, inverse)
        else:
            first = scale * inverse if drive.kind == SOURCES else 0.0
            slope = -inverse * inverse if held else 0.0
            end = marches.march_in_flux(drive, line, first, slope, scale * inverse)
        miss = math.log(max(end, 1e-3))
        if abs(miss) < max(precision, _CLOSE):
            memory[INVERSE_FLUX] = inverse
            return inverse
        low, high = (x, high) if miss < 0 else (low, x)
        slope = (miss - last_miss) / (x - last_x)
        if slope > 0 and abs(x - last_x) > 1e-9:
            memory[FLUX_SLOPE] = slope
        last_x, last_miss = x, miss
        x -= min(max(miss / memory[FLUX_SLOPE], -2.0), 2.0)
        x = x if low < x < high else (low + high) / 2
    return math.nan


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
        if drive.in_rho:
            total = marches.march_sampled_field(line, scale)
        else:
            inverse = _shoot(drive, line, scale, _CLOSE)
            total = _total(line) / inverse
        if math.isnan(total):
            scale = (scale + last_scale) / 2
            continue
        memory[SCALE] = scale
        if abs(total - 1) < max(precision / 10, 10 * _CLOSE):
            break
        if abs(scale - last_scale) > 1e-7:
            memory[SCALE_SLOPE] = (total - 1 - last_miss) / (scale - last_scale)
        last_scale, last_miss = scale, total - 1
        scale = min(max(scale - (total - 1) / memory[SCALE_SLOPE], low), high)
        if scale == last_scale:
            break
    return total


@kernel
def _update_toroidal_field(drive: Drive, line: Line) -> float:
    """Integrate F inwards from the boundary, and return the largest relative change of r B_φ."""
    current, energy, per_energy = _total(line), 1.0, 1 / drive.edge_field
    gains, energies = line.first, line.second
    for k in range(len(line.inner) - 1, -1, -1):
        inside = current - line.pressure[k] - line.field[k]
        fall = (current * line.compliance[k] + (inside * line.compliance[k - 1] if k else 0.0)) / 2
        gains[k] = line.field[k] / line.inner[k] * fall * per_energy
        energies[k], energy, current = energy + gains[k] / 2, energy + gains[k], inside
    change, toroidal = 0.0, line.toroidal
    for k in range(len(toroidal)):
        field = math.sqrt(max(energies[k], WEAKEST_FIELD**2))
        change, toroidal[k] = max(change, abs(field - toroidal[k])), field
    if drive.kind == PARALLEL_CURRENT:
        for k in range(len(toroidal)):
            step = -gains[k] / (2 * toroidal[k] ** 2)  # of ln f, across the cell
            line.growth[k] = step * (1 + step / 2)
    return change


@kernel
def _fill_measure(drive: Drive, line: Line) -> None:
    plain = line.area if drive.kind == CURRENT_DENSITY else line.inner
    for k in range(len(plain)):
        if drive.kind == PARALLEL_CURRENT:
            line.measure[k] = line.outer[k] * (1 + line.growth[k] / 2) / line.toroidal[k]
        else:
            line.measure[k] = plain[k]


@kernel
def _balance_in_field(drive: Drive, line: Line, precision: float) -> None:
    """Fill the cells' currents, for the toroidal field as it stands."""
    memory = line.memory
    _fill_measure(drive, line)
    if drive.in_rho:
        marches.fill_rho(line)
    if drive.kind == SAFETY_FACTOR:
        if drive.in_rho:
            marches.march_safety_factor(drive, line, 1.0)
        elif math.isnan(_shoot(drive, line, 1.0, precision)):
            line.enclosed[-1] = math.nan
        memory[SCALE] = line.enclosed[-1]
        marches.sample_at_labels(drive, line)
        marches.split_enclosed(line)
        return
    if drive.in_rho:
        marches.sample_at_labels(drive, line)
    if drive.kind == FIELD_SOURCE:
        memory[MISS] = _meet_current(drive, line, precision) - 1
        _normalise(line)
    elif drive.in_rho:
        memory[SCALE] = marches.march_sampled_current(line)
        marches.split_enclosed(line)
    else:
        # With one scale for all of the current, the search finds that scale over u on the axis.
        found = _shoot(drive, line, 1.0, precision)
        inverse = _total(line)
        memory[SCALE] = found / inverse
        _normalise(line)
        if drive.kind != SOURCES:
            for k in range(len(line.field)):
                line.pressure[k] = -line.first[k] * inverse * line.outer[k]
                line.field[k] -= line.pressure[k]


@kernel
def balance(drive: Drive, line: Line, precision: float, currents: Doubles) -> bool:
    """Fill the cells' currents, and those of P and F within each face.

    Returns whether every surface encloses a positive current, as nested ones must.
    """
    # ρ_tor, ⟨j·B⟩ and q depend a little on the toroidal field, so the two are found in turn.
    for _ in range(_MOST_SHOTS):
        _balance_in_field(drive, line, precision)
        if not (drive.edge_field > 0 and _update_toroidal_field(drive, line) > precision):
            break
    positive = math.isfinite(line.memory[SCALE] + line.memory[MISS])  # or else a search failed
    if drive.kind == SAFETY_FACTOR:
        positive &= line.memory[SCALE] > 0
        _normalise(line)
    pressure = field = 0.0
    for k in range(len(line.field)):
        pressure, field = pressure + line.pressure[k], field + line.field[k]
        positive &= pressure + field > 0
        if (k + 1) % CELLS == 0:
            face = MARGIN + (k + 1) // CELLS
            currents[0, face], currents[1, face] = pressure, field
    return positive


@kernel
def surfaces_with_q(drive: Drive, line: Line) -> float:
    """How many surfaces, from the axis outwards, have a current that a given q sets."""
    cells = 0
    if drive.kind == SAFETY_FACTOR:
        for k in range(len(line.label) - CELLS // 2):
            cells += line.label[k] < drive.last
    return cells / CELLS
