"""Sums round traced flux surfaces: what they enclose, averages over them, and their extremes.

A fan's rays lie at even angles within the boundary's box, and `steps` holds their ΔR and ΔZ.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import entry_point, kernel, summing_kernel
from psiforge._src.factory.equilibrium.levels import LEVELS, OUTERMOST
from psiforge._src.factory.equilibrium.limits import MU0

type Axis = tuple[float, float, float]  # ψ [Wb/rad], R and Z [m]

# The rows of `sums`. BEYOND_HELD is the ∫ dA / R that held averages leave out.
AREA, VOLUME, VOLUME_SLOPE, INVERSE_R2, CURRENT, BEYOND_HELD = range(6)

_NEAR_X_POINT = 0.1  # B_p at the edge, over its median there
_NODES, _PITCH_WEIGHTS = np.polynomial.legendre.leggauss(12)  # for the trapped fraction
_PITCH_NODES = (_NODES + 1) / 2


@entry_point
def mirrored(upper: Doubles) -> Doubles:
    """s, ψ_R and ψ_Z on all the rays of a symmetric map, from those at angles from 0 to π."""
    half = upper.shape[2] - 1
    traced = np.empty((3, upper.shape[1], 2 * half))
    for part in range(3):
        sign = -1.0 if part == 2 else 1.0
        for k in range(upper.shape[1]):
            source, above, below = upper[part, k], traced[part, k], traced[part, k, half:]
            for n in range(half):
                above[n], below[n] = source[n], sign * source[np.uint64(half - n)]
    return traced


@kernel
def _steepness(traced: Doubles, steps: Doubles, k: int, n: int) -> float:
    """|dψ/ds| along a ray."""
    return abs(traced[1, k, n] * steps[0, n] + traced[2, k, n] * steps[1, n])


@summing_kernel
def _sum_surface(
    traced: Doubles, steps: Doubles, sectors: Doubles, axis: Axis, k: int, sums: Doubles
) -> None:
    s, psi_R, psi_Z, dR, dZ = traced[0, k], traced[1, k], traced[2, k], steps[0], steps[1]
    area = moment = slope = inverse_R2 = field2 = 0.0
    for n in range(len(s)):
        R = axis[1] + s[n] * dR[n]
        steepness = max(abs(psi_R[n] * dR[n] + psi_Z[n] * dZ[n]), 1e-9 * abs(axis[0]))
        per_R2 = s[n] * sectors[n] / (R * steepness)
        area += s[n] * s[n] * sectors[n] / 2
        moment += s[n] * s[n] * s[n] * sectors[n] * dR[n] / 3
        slope += per_R2 * R * R
        inverse_R2 += per_R2
        field2 += per_R2 * (psi_R[n] * psi_R[n] + psi_Z[n] * psi_Z[n])
    sums[AREA, k], sums[VOLUME, k] = area, 2 * math.pi * (axis[1] * area + moment)
    sums[VOLUME_SLOPE, k] = 2 * math.pi * abs(axis[0]) * slope
    sums[INVERSE_R2, k] = inverse_R2 / slope
    sums[CURRENT, k], sums[BEYOND_HELD, k] = math.copysign(field2 / MU0, axis[0]), 0.0


@kernel
def _nears_x_point(traced: Doubles, steps: Doubles) -> bool:
    rays, last, least, steeper = steps.shape[1], len(LEVELS) - 1, math.inf, 0
    for n in range(rays):
        least = min(least, _steepness(traced, steps, last, n))
    for n in range(rays):
        steeper += least < _NEAR_X_POINT * _steepness(traced, steps, last, n)
    return 2 * steeper > rays


@kernel
def _hold(traced: Doubles, steps: Doubles, sectors: Doubles, R_axis: float, sums: Doubles) -> None:
    """Hold the averages beyond OUTERMOST: V′ and q are infinite on a separatrix, and B_p is not."""
    s, rays = traced[0], len(sectors)
    held = sums[VOLUME_SLOPE, OUTERMOST] * sums[INVERSE_R2, OUTERMOST] / (2 * math.pi)
    for k in range(OUTERMOST, len(LEVELS)):
        circulation = ring = 0.0
        for n in range(rays):
            after, R = n + 1 if n + 1 < rays else 0, R_axis + s[k, n] * steps[0, n]
            along_R = s[k, after] * steps[0, after] - s[k, n - 1] * steps[0, n - 1]
            along_Z = s[k, after] * steps[1, after] - s[k, n - 1] * steps[1, n - 1]
            circulation += (traced[2, k, n] * along_R - traced[1, k, n] * along_Z) / (2 * R)
            inner_R = R_axis + s[k - 1, n] * steps[0, n]
            ring += sectors[n] * (s[k, n] ** 2 - s[k - 1, n] ** 2) / (R + inner_R)
        sums[CURRENT, k] = circulation / MU0
        if k > OUTERMOST:
            sums[VOLUME_SLOPE, k] = sums[VOLUME_SLOPE, OUTERMOST]
            sums[INVERSE_R2, k] = sums[INVERSE_R2, OUTERMOST]
            missed = ring - held * (LEVELS[k] - LEVELS[k - 1])
            sums[BEYOND_HELD, k] = sums[BEYOND_HELD, k - 1] + missed


@entry_point
def sum_surfaces(
    traced: Doubles, steps: Doubles, elongation: float, axis: Axis, cornered: bool
) -> tuple[Doubles, Doubles, bool]:
    """The rows of `sums`, each ray's sector, and whether the outermost averages are held.

    `traced` holds s, ψ_R and ψ_Z where the axis plus s times a ray's step meets each surface.
    A sector's area is dA = sector · s ds.
    """
    rays = steps.shape[1]
    sums, sectors = np.empty((BEYOND_HELD + 1, len(LEVELS))), np.empty(rays)
    for n in range(rays):
        square = steps[0, n] ** 2 * elongation + steps[1, n] ** 2 / elongation
        sectors[n] = square * 2 * math.pi / rays
    for k in range(len(LEVELS)):
        _sum_surface(traced, steps, sectors, axis, k, sums)
    held = cornered | _nears_x_point(traced, steps)
    if held:
        _hold(traced, steps, sectors, axis[1], sums)
    return sums, sectors, held


@entry_point
def describe_points(traced: Doubles, steps: Doubles, sectors: Doubles, axis: Axis) -> Doubles:
    """(3, surface, ray): 1/R, |∇ψ|², and each ray's share of a flux-surface average."""
    points = np.empty(traced.shape)
    for k in range(traced.shape[1]):
        total = 0.0
        for n in range(len(sectors)):
            R = axis[1] + traced[0, k, n] * steps[0, n]
            steepness = max(_steepness(traced, steps, k, n), 1e-9 * abs(axis[0]))
            points[0, k, n], points[1, k, n] = 1 / R, traced[1, k, n] ** 2 + traced[2, k, n] ** 2
            points[2, k, n] = R * traced[0, k, n] * sectors[n] / steepness
            total += points[2, k, n]
        for n in range(len(sectors)):
            points[2, k, n] /= total
    return points


@kernel
def _extreme(values: Doubles, beside: Doubles, sign: float) -> tuple[float, float]:
    """A closed curve's maximum between its points, or minimum, and another quantity there."""
    best, record = 0, sign * values[0]
    for n in range(len(values)):
        if sign * values[n] > record:
            best, record = n, sign * values[n]
    after = best + 1 if best + 1 < len(values) else 0
    slope = (values[after] - values[best - 1]) / 2
    bend = values[after] + values[best - 1] - 2 * values[best]
    offset = -slope / bend if sign * bend < 0 else 0.0
    other_slope = (beside[after] - beside[best - 1]) / 2
    other_bend = beside[after] + beside[best - 1] - 2 * beside[best]
    other = beside[best] + offset * (other_slope + offset * other_bend / 2)
    return values[best] + offset * slope / 2, other


@entry_point
def extreme_points(s: Doubles, steps: Doubles) -> Doubles:
    """(2, 4, surface): R and Z, less the axis's, at the outer, top, inner and bottom extremes."""
    found, R, Z = np.empty((2, 4, len(s))), np.empty(s.shape[1]), np.empty(s.shape[1])
    for k in range(len(s)):
        for n in range(len(R)):
            R[n], Z[n] = s[k, n] * steps[0, n], s[k, n] * steps[1, n]
        for side, sign in ((0, 1.0), (2, -1.0)):
            found[0, side, k], found[1, side, k] = _extreme(R, Z, sign)
            found[1, side + 1, k], found[0, side + 1, k] = _extreme(Z, R, sign)
    return found


@entry_point
def field_range(B: Doubles) -> Doubles:
    """(2, surface): the least and the greatest field on each surface."""
    found = np.empty((2, len(B)))
    for k in range(len(B)):
        found[0, k], found[1, k] = _extreme(B[k], B[k], -1.0)[0], _extreme(B[k], B[k], 1.0)[0]
    return found


@summing_kernel
def _mean_speed(shares: Floats, deficit: Floats, tail: np.float32) -> float:
    """⟨√(1 - λ B)⟩. It is a sum of terms that are never negative, so float32 keeps its digits."""
    total = np.float32(0)
    for n in range(len(shares)):
        total += shares[n] * np.sqrt(deficit[n] + tail * (np.float32(1) - deficit[n]))
    return float(total)


@entry_point
def pitch_integrals(shares: Doubles, B: Doubles, B_max: Doubles) -> Doubles:
    """B_max² ∫ λ dλ / ⟨√(1 - λ B)⟩ on each surface, with λ B_max = 1 - v⁴ to smooth its end."""
    integrals, work = np.zeros(len(B)), np.empty((2, B.shape[1]), np.float32)
    for k in range(len(B)):
        for n in range(B.shape[1]):
            work[0, n], work[1, n] = shares[k, n], max(1 - B[k, n] / B_max[k], 0.0)
        for m, v in enumerate(_PITCH_NODES):
            speed = _mean_speed(work[0], work[1], np.float32(v**4))
            integrals[k] += _PITCH_WEIGHTS[m] * 2 * v**3 * (1 - v**4) / speed
    return integrals
