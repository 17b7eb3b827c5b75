"""The error of a flux map that came from elsewhere, estimated from the equation's residual.

The error e obeys Δ*e ≈ residual. A few sine modes of the box solve that roughly, and the result is
magnified for a peaked current, which drifts almost freely. The map must vanish on the boundary, and
be symmetric about the midplane. docs/deployment.md has how well this does.
"""

import math
from functools import cache

import numpy as np

from factory.arrays import Doubles, Floats
from factory.compiled import allocating_kernel, entry_point, kernel, summing_kernel
from factory.equilibrium.limits import COLUMNS, MU0
from factory.equilibrium.profiles import power_profiles
from factory.solver.anderson import dot
from factory.solver.source import look_up, profile_cubics

_SAMPLED_COLUMNS, _SAMPLED_ROWS = 50, 26  # about so many, of the upper half
_MODES = 8  # each way
# The error is seldom above _SAFETY * (the largest r j / ∫ j dx dy) ** _DRIFT times the rough one.
# These were fitted on draws with seed 777, which no model is trained or tested on.
_SAFETY, _DRIFT, _FLATTEST = 1.9, 0.3, 0.7
_INTERVALS = 64  # of the profiles' table
_LOG_NODES = np.log(np.maximum(np.linspace(0, 1, _INTERVALS + 1), 1e-300))
_R0, _A, _KAPPA, _IP, _N_P, _M_P, _N_F, _M_F, _BETA0, _HOLLOW = (
    index for index, name in enumerate(COLUMNS) if name not in ("delta", "B0")
)

_profiles = kernel(power_profiles)


def estimate_errors(cases: Doubles, psi: Floats) -> Doubles:
    """Relative L2 of each field, for the rows of a CaseTable. It is NaN for a senseless field."""
    return _estimate_all(cases, psi, *_lattice(*psi.shape[1:]))


@cache
def _lattice(nR: int, nZ: int) -> tuple[int, int, Floats, Floats]:
    """The strides between the sampled nodes, and the modes at those nodes."""
    across, up = max(nR // _SAMPLED_COLUMNS, 1), max(nZ // (2 * _SAMPLED_ROWS), 1)
    x, y = np.linspace(-1, 1, nR)[1:-1:across], np.linspace(-1, 1, nZ)[nZ // 2 : -1 : up]
    k = np.arange(_MODES)[:, None]
    waves = np.sin((k + 1) * np.pi / 2 * (x + 1)), np.cos((k + 0.5) * np.pi * y)
    return across, up, waves[0].astype(np.float32), waves[1].astype(np.float32)


@allocating_kernel
def _cubics(case: Doubles) -> Floats:
    table = np.zeros((2, _INTERVALS + 1), np.float32)
    exponents = case[_N_P], case[_M_P], case[_N_F], case[_M_F]
    for k in range(_INTERVALS):
        table[0, k], table[1, k] = _profiles(_LOG_NODES[k], *exponents, case[_BETA0], case[_HOLLOW])
    return profile_cubics(table)


@kernel
def _on_axis(psi: Floats) -> float:
    """The extreme ψ, by parabolas through the nodes next to it."""
    row, top = psi.shape[1] // 2, 1
    for i in range(2, len(psi) - 1):
        if abs(psi[i, row]) > abs(psi[top, row]):
            top = i
    west, centre, east = psi[top - 1, row], psi[top, row], psi[top + 1, row]
    rise = 0.0 if psi.shape[1] % 2 else (centre - psi[top, row + 1]) / 8  # to the midplane
    return centre + rise + (east - west) ** 2 / (8 * (2 * centre - east - west))


@kernel
def _sample(
    case: Doubles,
    psi: Floats,
    axis: float,
    across: int,
    up: int,
    u: Floats,
    r: Floats,
    delta_star: Floats,
    inner: Floats,
) -> None:
    """u = ψ / ψ_axis, r = R / R0 and Δ*u at the sampled nodes, and whether Δ*u is known there."""
    nR, nZ = psi.shape
    epsilon, hx, hy = case[_A] / case[_R0], 2 / (nR - 1), 2 * case[_KAPPA] / (nZ - 1)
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
            j = np.uint64(nZ // 2 + row * up)
            c, w, e, s, n = here[j], west[j], east[j], here[j - one], here[j + one]
            u[column, row], r[column, row] = c * scale, radius
            delta_star[column, row] = (
                cx * ((w - c) + (e - c)) + cy * ((s - c) + (n - c)) - drift * (e - w)
            )
            inner[column, row] = (w != 0) & (e != 0) & (n != 0)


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
def _inverted_norm(residual: Floats, x_modes: Floats, y_modes: Floats, kappa: float) -> float:
    """The norm of the modes of e, where e_xx + e_yy / κ² = residual."""
    total, along_y = 0.0, np.empty(residual.shape[1], np.float32)
    for k in range(_MODES):
        along_y[:] = 0
        for column in range(len(residual)):
            weight, values = x_modes[k, column], residual[column]
            for row in range(len(values)):
                along_y[row] += weight * values[row]
        for m in range(_MODES):
            eigenvalue = math.pi**2 * (((k + 1) / 2) ** 2 + ((m + 0.5) / kappa) ** 2)
            total += (dot(along_y, y_modes[m]) / eigenvalue) ** 2
    return math.sqrt(total)


@entry_point
def _estimate_all(
    cases: Doubles, fields: Floats, across: int, up: int, x_modes: Floats, y_modes: Floats
) -> Doubles:
    (nR, nZ), estimates = fields.shape[1:], np.empty(len(cases))
    cell = 8 * across * up / ((nR - 1) * (nZ - 1))  # with its mirror image
    midplane = 0.5 if nZ % 2 else 0.5 + 0.5 / up
    work = np.empty((5, x_modes.shape[1], y_modes.shape[1]), np.float32)
    u, r, residual, inner, source = work[0], work[1], work[2], work[3], work[4]
    for n in range(len(cases)):
        case, axis = cases[n], _on_axis(fields[n])
        _sample(case, fields[n], axis, across, up, u, r, residual, inner)
        look_up(_cubics(case), u.ravel(), 1.0, r.ravel(), source.ravel())
        size, current = _sums(u, r, source, midplane)
        gain = MU0 * case[_IP] * case[_R0] / (axis * case[_KAPPA] * current * cell)
        peak = _add_source(residual.ravel(), np.float32(gain), source.ravel(), inner.ravel())
        residual[:, 0] *= midplane
        rough = _inverted_norm(residual, x_modes, y_modes, case[_KAPPA]) * math.sqrt(cell / size)
        estimates[n] = _SAFETY * max(peak / (abs(current) * cell), _FLATTEST) ** _DRIFT * rough
    return estimates
