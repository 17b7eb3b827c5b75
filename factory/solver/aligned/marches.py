"""Ampère's law, integrated once from the axis to the boundary, for each kind of profiles.

Each march fills the cells' currents. A cell's share of a profile is its `measure`. With ⟨j·B⟩, the
enclosed current I also grows with the toroidal field f, since d(I / f) = ⟨j·B⟩ dV / f².
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import kernel, summing_kernel
from psiforge._src.factory.solver.aligned.drive import Drive, look_up
from psiforge._src.factory.solver.aligned.line import Line

_NARROWEST_WINDOW = 2e-3  # the least share of the area whose current is continued to the boundary


@kernel
def march_in_flux(
    drive: Drive, line: Line, of_first: float, of_slope: float, of_second: float
) -> float:
    """For profiles of ψ̂. Returns ψ̂ at the boundary, and leaves the first one's slope in `first`.

    Each factor multiplies a profile or its slope. The currents are left divided by u on the axis.
    """
    level = summed = current = rise = 0.0
    interval, count = 0, len(line.measure)
    for step in range(count + 1):  # the first cell comes twice, to find ψ̂ at its centre
        k = np.uint64(max(step - 1, 0))
        first, second, slope, interval = look_up(drive, level, interval)
        pressure = (of_first * first + of_slope * slope) * line.outer[k]
        field = of_second * line.measure[k] * second + line.growth[k] * current
        line.pressure[k], line.field[k], line.first[k] = pressure, field, slope
        current += pressure + field
        if step == 0:
            level, current = current * line.compliance[0] / 8, 0.0
            summed = 2 / 3 * level
        elif step < count:
            before, rise = rise, current * line.compliance[k]
            summed += rise
            level = summed + (rise - before) / 24  # Euler and Maclaurin's correction
    return summed + rise / 12


@summing_kernel
def _inverse_flux(line: Line) -> float:
    total = 0.0
    for k in range(len(line.inner)):
        total += line.toroidal[k] * line.inner[k]
    return 1 / total


@kernel
def fill_rho(line: Line) -> None:
    """Make ρ_tor the label of each cell's outer end."""
    flux, inverse, label = 0.0, _inverse_flux(line), line.label
    for k in range(len(label)):
        flux += line.toroidal[k] * line.inner[k] * inverse
        label[k] = flux
    for k in range(len(label)):
        label[k] = math.sqrt(label[k])


@kernel
def sample_at_labels(drive: Drive, line: Line) -> None:
    """Leave each cell's fall of the pressure in `first`, and the other profile in `second`."""
    before, stretch = 0.0, 1 / line.label[-1]
    pressure, _, _, interval = look_up(drive, 0.0, 0)
    for k in range(len(line.inner)):
        label = stretch * line.label[k]
        _, line.second[k], _, interval = look_up(drive, (before + label) / 2, interval)
        outside, _, _, interval = look_up(drive, label, interval)
        line.first[k], pressure, before = pressure - outside, outside, label


@kernel
def march_sampled_field(line: Line, scale: float) -> float:
    """For a sampled pressure and F. Returns the total current."""
    current = fall = 0.0
    for k in range(len(line.inner)):
        load, c = 2 * line.first[k] * line.outer[k], line.compliance[k]
        # P is the pressure's fall over u's, so the cell's current solves a quadratic.
        line.field[k] = scale * line.second[k] * line.inner[k]
        b = fall + c * (current + line.field[k])
        line.pressure[k] = 2 * load / (b + math.sqrt(b * b + 4 * c * load))
        current += line.field[k] + line.pressure[k]
        fall = c * current
    return current


@kernel
def march_sampled_current(line: Line) -> float:
    """For a sampled current density or ⟨j·B⟩. Fills `enclosed`, and returns the scale it took."""
    current = 0.0
    for k in range(len(line.inner)):
        current += line.second[k] * line.measure[k] + line.growth[k] * current
        line.enclosed[k] = current
    scale = 1 / current
    for k in range(len(line.inner)):
        line.enclosed[k] *= scale
    return scale


@kernel
def split_enclosed(line: Line) -> None:
    """Part each cell's current, which `enclosed` gives, between the sampled pressure and F."""
    inside = fall = 0.0
    for k in range(len(line.inner)):
        current = line.enclosed[k]
        before, fall = fall, line.compliance[k] * current
        line.pressure[k] = 2 * line.first[k] * line.outer[k] / (before + fall)
        line.field[k], inside = current - inside - line.pressure[k], current


@kernel
def _enclosed_at(line: Line, areas: Doubles, area: float, k: int) -> float:
    """The current within an area, which ends no further out than the cell k does."""
    while k > 1 and areas[k - 1] > area:
        k -= 1
    share = (area - areas[k - 1]) / (areas[k] - areas[k - 1])
    return line.enclosed[k - 1] + share * (line.enclosed[k] - line.enclosed[k - 1])


@kernel
def _continue_current(line: Line, k: int, share: float) -> None:
    """Continue the current density to the boundary, from that share of the way through cell k."""
    areas, total = line.second, 0.0
    for n in range(len(areas)):
        total += line.area[n]
        areas[n] = total
    start = areas[k - 1] + share * line.area[k]
    width = min(max(total - start, _NARROWEST_WINDOW * total), start / 2) / 2
    current = _enclosed_at(line, areas, start, k)
    middle = _enclosed_at(line, areas, start - width, k)
    outer, inner = current - middle, middle - _enclosed_at(line, areas, start - 2 * width, k)
    slope, bend = (3 * outer - inner) / 2, (outer - inner) / 2
    # A falling density stops at zero, and does not turn against the current.
    furthest = max(-slope / (2 * bend), 0.0) if bend < 0 else math.inf
    for n in range(k, len(areas)):
        x = min((areas[n] - start) / width, furthest)
        line.enclosed[n] = current + x * (slope + x * bend)


@kernel
def march_safety_factor(drive: Drive, line: Line, inverse: float) -> float:
    """For q, by which u falls across a cell as its toroidal flux over q. Fills `enclosed`.

    With knots in ψ̂, `inverse` is 1 / u on the axis, and the march labels the cells itself. It
    returns the last label.
    """
    count, label, rise, interval = len(line.inner), 0.0, 0.0, 0
    q, k = look_up(drive, 0.0, 0)[1], 0
    while k < count - 1:
        ring = (line.toroidal[k] * line.inner[k] + line.toroidal[k + 1] * line.inner[k + 1]) / 2
        ahead = line.label[k] if drive.in_rho else label + (rise + inverse * ring / q) / 2
        _, q, _, interval = look_up(drive, ahead, interval)
        line.enclosed[k] = ring / (q * line.compliance[k])
        if not drive.in_rho:
            before, rise = rise, inverse * ring / q
            line.label[k] = label + (before + rise) / 2
        if k > 1 and (line.label[k] >= drive.last or k == count - 2):
            break
        label, k = line.label[k], k + 1
    _continue_current(line, k, min(max((drive.last - label) / (line.label[k] - label), 0.0), 1.0))
    if not drive.in_rho:
        for n in range(k, count):
            falls = line.enclosed[n - 1] * line.compliance[n - 1]
            falls += line.enclosed[n] * line.compliance[n]
            line.label[n] = line.label[n - 1] + inverse * falls / 2
    return line.label[-1]
