"""The error of a flux map that came from elsewhere, estimated from the equation's residual.

The error e obeys Δ*e ≈ residual. A few sine modes of the box solve that roughly, and the result is
magnified for a peaked current, which drifts almost freely. The map must vanish on the boundary.
docs/deployment.md has how well this does.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from factory.arrays import Doubles, Floats
from factory.compiled import allocating_kernel, entry_point, kernel, summing_kernel
from factory.equilibrium.case import Case
from factory.equilibrium.limits import COLUMNS, MU0
from factory.equilibrium.profiles import power_profiles
from factory.solver.anderson import dot
from factory.solver.problem import Problem
from factory.solver.source import Source, axis_density, look_up, make_source, profile_cubics

_SAMPLED_COLUMNS, _SAMPLED_ROWS = 50, 26  # about so many, in each half
_MODES = 8  # each way
# The error is seldom above _SAFETY * (the largest r j / ∫ j dx dy) ** _DRIFT times the rough one.
# These were fitted on draws with seed 777, which no model is trained or tested on.
_SAFETY, _DRIFT, _FLATTEST = 1.9, 0.3, 0.7
_HOLLOWEST = 9.0
_INTERVALS = 64  # of the profiles' table
_LOG_NODES = np.log(np.maximum(np.linspace(0, 1, _INTERVALS + 1), 1e-300))
_R0, _A, _KAPPA, _IP, _N_P, _M_P, _N_F, _M_F, _BETA0, _HOLLOW = (
    index for index, name in enumerate(COLUMNS) if name not in ("delta", "B0")
)

_profiles = kernel(power_profiles)


class _Lattice(NamedTuple):
    """The nodes that are sampled, and the modes at them."""

    across: int  # the strides between them
    up: int
    symmetric: bool  # whether they cover only the upper half
    first_row: int
    x_modes: Floats
    y_modes: Floats
    y_waves: Doubles  # each mode's wave number, over π


def estimate_errors(cases: Doubles, psi: Floats) -> Doubles:
    """Relative L2 of each field, for the rows of a CaseTable. It is NaN for a senseless field."""
    return _estimate_all(cases, psi, *_lattice(*psi.shape[1:], True))


def estimate_error(case: Case, psi: Floats) -> float:
    """The same, for one case of any shape and profiles."""
    boundary, (R, _, width, height) = case.boundary, case.boundary.box
    problem = boundary.outline, boundary.symmetric, width / R, height / width
    sources = MU0 * case.Ip * R, case.profiles.table(R)
    return _estimate_any(*problem, *sources, psi, *_lattice(*psi.shape, False))


@cache
def _lattice(nR: int, nZ: int, symmetric: bool) -> _Lattice:
    """It is passed to numba field by field, which is much quicker than as a whole."""
    columns = _SAMPLED_COLUMNS * (1 if symmetric else 2)  # other cases may have a pedestal
    across, up = max(nR // columns, 1), max(nZ // (2 * _SAMPLED_ROWS), 1)
    first, k = nZ // 2 if symmetric else 1, np.arange(1.0, 2 * _MODES + 1)[:, None] / 2
    x, y = np.linspace(0, 2, nR)[1:-1:across], np.linspace(0, 2, nZ)[first:-1:up]
    along_y = k[::2] if symmetric else k
    modes = [np.sin(np.pi * each).astype(np.float32) for each in (k[:_MODES] * x, along_y * y)]
    return _Lattice(across, up, symmetric, first, modes[0], modes[1], along_y[:, 0].copy())


@allocating_kernel
def _family_source(case: Doubles) -> Source:
    table = np.zeros((2, _INTERVALS + 1), np.float32)
    exponents = case[_N_P], case[_M_P], case[_N_F], case[_M_F]
    for k in range(_INTERVALS):
        table[0, k], table[1, k] = _profiles(_LOG_NODES[k], *exponents, case[_BETA0], case[_HOLLOW])
    return Source(profile_cubics(table), np.float32(0), np.float32(0), 0.0)


@kernel
def _on_axis(psi: Floats, symmetric: bool) -> float:
    """The extreme ψ, by a quadratic through the nodes next to it."""
    i, j = 1, psi.shape[1] // 2
    for column in range(2, len(psi) - 1):
        if abs(psi[column, j]) > abs(psi[i, j]):
            i = column
    for _ in range(0 if symmetric else psi.shape[1]):  # uphill, from the middle row
        before = i, j
        for column in range(max(i - 1, 1), min(i + 2, len(psi) - 1)):
            for row in range(max(before[1] - 1, 1), min(before[1] + 2, psi.shape[1] - 1)):
                if abs(psi[column, row]) > abs(psi[i, j]):
                    i, j = column, row
        if (i, j) == before:
            break
    centre, west, east = psi[i, j], psi[i - 1, j], psi[i + 1, j]
    south, north = psi[i, j - 1], psi[i, j + 1]
    along_x = (east - west) ** 2 / (2 * centre - east - west)
    return centre + (along_x + (north - south) ** 2 / (2 * centre - north - south)) / 8


@kernel
def _sample(
    epsilon: float,
    kappa: float,
    psi: Floats,
    axis: float,
    lattice: _Lattice,
    u: Floats,
    r: Floats,
    delta_star: Floats,
    inner: Floats,
) -> None:
    """u = ψ / ψ_axis, r = R / R0 and Δ*u at the sampled nodes, and whether Δ*u is known there."""
    (nR, nZ), across, up = psi.shape, lattice.across, lattice.up
    hx, hy = 2 / (nR - 1), 2 * kappa / (nZ - 1)
    scale, cx, cy = (
        np.float32(1 / axis),
        np.float32(1 / (hx * hx * axis)),
        np.float32(1 / (hy * hy * axis)),
    )
    one = np.uint64(1)
    for column in range(len(u)):
        i = 1 + column * across
        radius = np.float32(1 + epsilon * (i * hx - 1))
        drift = np.float32(epsilon / (2 * hx * radius * axis))
        west, here, east = psi[i - 1], psi[i], psi[i + 1]
        for row in range(u.shape[1]):
            j = np.uint64(lattice.first_row + row * up)
            c, w, e, s, n = here[j], west[j], east[j], here[j - one], here[j + one]
            u[column, row], r[column, row] = c * scale, radius
            delta_star[column, row] = (
                cx * ((w - c) + (e - c)) + cy * ((s - c) + (n - c)) - drift * (e - w)
            )
            inner[column, row] = (w != 0) & (e != 0) & (s != 0) & (n != 0)


@summing_kernel
def _sums(u: Floats, r: Floats, source: Floats, midplane: float) -> tuple[float, float]:
    """Σ u² and Σ j, in which the first row has the share `midplane`."""
    size = current = 0.0
    for column in range(len(u)):
        own, part = u[column], source[column]
        square, total = (midplane - 1) * own[0] ** 2, (midplane - 1) * part[0]
        for row in range(len(own)):
            square, total = square + own[row] * own[row], total + part[row]
        size, current = size + square, current + total / r[column, 0]
    return size, current


@kernel
def _add_source(residual: Floats, gain: np.float32, source: Floats, inner: Floats) -> float:
    """Returns the source's largest size."""
    for k in range(len(residual)):
        residual[k] = inner[k] * (residual[k] + gain * source[k])
    peak = np.float32(0)
    for k in range(len(source)):
        peak = max(peak, abs(source[k]))
    return np.float64(peak)


@allocating_kernel
def _inverted_norm(residual: Floats, lattice: _Lattice, kappa: float) -> float:
    """The norm of the modes of e, where e_xx + e_yy / κ² = residual."""
    x_modes, y_modes = lattice.x_modes, lattice.y_modes
    total, along_y = 0.0, np.empty(residual.shape[1], np.float32)
    for k in range(_MODES):
        along_y[:] = 0
        for column in range(len(residual)):
            weight, values = x_modes[k, column], residual[column]
            for row in range(len(values)):
                along_y[row] += weight * values[row]
        for m in range(len(y_modes)):
            eigenvalue = math.pi**2 * (((k + 1) / 2) ** 2 + (lattice.y_waves[m] / kappa) ** 2)
            total += (dot(along_y, y_modes[m]) / eigenvalue) ** 2
    return math.sqrt(total)


@kernel
def _hollowness(profiles: Source) -> float:
    """The current density's peak over its value on the axis, where ψ is then only loosely held."""
    on_axis, edge = abs(axis_density(profiles)), profiles.edge_pressure + profiles.edge_field
    peak = on_axis
    for interval in range(len(profiles.cubics) // 4, len(profiles.cubics)):  # not the pedestal
        peak = max(
            peak, abs(edge + profiles.cubics[interval, 0, 0] + profiles.cubics[interval, 0, 1])
        )
    return peak / max(on_axis, peak / _HOLLOWEST)


@kernel
def _add_edge(u: Floats, r: Floats, profiles: Source, source: Floats) -> None:
    for k in range(len(u)):
        source[k] += (u[k] > 0) * (r[k] * r[k] * profiles.edge_pressure + profiles.edge_field)


@allocating_kernel
def _estimate(
    epsilon: float, kappa: float, unit: float, profiles: Source, psi: Floats, lattice: _Lattice
) -> float:
    """`unit` is μ0 Ip R0."""
    (nR, nZ), symmetric = psi.shape, lattice.symmetric
    cell = (8 if symmetric else 4) * lattice.across * lattice.up / ((nR - 1) * (nZ - 1))
    midplane = (0.5 if nZ % 2 else 0.5 + 0.5 / lattice.up) if symmetric else 1.0
    work = np.empty((5, lattice.x_modes.shape[1], lattice.y_modes.shape[1]), np.float32)
    u, r, residual, inner, source = work[0], work[1], work[2], work[3], work[4]
    axis = _on_axis(psi, symmetric)
    _sample(epsilon, kappa, psi, axis, lattice, u, r, residual, inner)
    look_up(profiles.cubics, u.ravel(), 1.0, r.ravel(), source.ravel())
    size, current = _sums(u, r, source, midplane)
    if profiles.edge_current != 0:  # a sum over nodes would miss it by some tenths of a per cent
        current += profiles.edge_current / cell
        _add_edge(u.ravel(), r.ravel(), profiles, source.ravel())
    gain = unit / (axis * kappa * current * cell)
    peak = _add_source(residual.ravel(), np.float32(gain), source.ravel(), inner.ravel())
    residual[:, 0] *= midplane
    rough = _inverted_norm(residual, lattice, kappa) * math.sqrt(cell / size)
    drift = max(peak / (abs(current) * cell), _FLATTEST) ** _DRIFT
    return _SAFETY * drift * math.sqrt(_hollowness(profiles)) * rough


@entry_point
def _estimate_all(cases: Doubles, fields: Floats, *lattice: Any) -> Doubles:
    estimates, nodes = np.empty(len(cases)), _Lattice(*lattice)
    for n, case in enumerate(cases):
        sizes = case[_A] / case[_R0], case[_KAPPA], MU0 * case[_IP] * case[_R0]
        estimates[n] = _estimate(*sizes, _family_source(case), fields[n], nodes)
    return estimates


@entry_point
def _estimate_any(
    outline: Doubles,
    symmetric: bool,
    epsilon: float,
    kappa: float,
    unit: float,
    table: Doubles,
    psi: Floats,
    *lattice: Any,
) -> float:
    coarse = table[:, :: table.shape[1] // 256]
    scaled = (coarse / np.abs(coarse).max()).astype(np.float32)
    profiles = make_source(Problem(outline, symmetric, epsilon, kappa), scaled)
    return _estimate(epsilon, kappa, unit, profiles, psi, _Lattice(*lattice))
