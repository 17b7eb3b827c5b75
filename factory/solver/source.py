"""The current density that a flux map implies."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel, kernel, summing_kernel
from psiforge._src.factory.mesh.grid import active
from psiforge._src.factory.solver.level import Level
from psiforge._src.factory.solver.quadrature import integral_of_constant_profiles
from psiforge._src.factory.solver.scaled_problem import ScaledProblem


class CurrentSource(NamedTuple):
    """The profiles P and F as their edge values plus cubics in 1 - ψ̂, which vanish at the edge."""

    cubics: Floats  # (interval, power, profile)
    edge_pressure: np.float32
    edge_field: np.float32
    edge_current: float  # ∫ j dx dy of the edge values alone


@allocating_kernel
def profile_cubics(table: Floats) -> Floats:
    """`table` holds P and F at evenly spaced ψ̂, from the axis to the edge."""
    intervals = table.shape[1] - 1
    cubics = np.empty((intervals, 4, 2), np.float32)
    inward = np.empty(intervals + 3, np.float32)
    half, sixth = np.float32(1 / 2), np.float32(1 / 6)
    for profile in range(2):
        for n in range(intervals + 1):
            inward[n + 1] = table[profile, np.uint64(intervals - n)] - table[profile, intervals]
        inward[0] = 4 * (inward[1] + inward[3]) - 6 * inward[2] - inward[4]
        inward[-1] = 4 * (inward[-2] + inward[-4]) - 6 * inward[-3] - inward[-5]
        for n in range(intervals):
            before, start, end, after = (
                inward[n],
                inward[np.uint64(n + 1)],
                inward[np.uint64(n + 2)],
                inward[np.uint64(n + 3)],
            )
            square, cube = (
                half * (before + end) - start,
                sixth * (after - before) + half * (start - end),
            )
            cubics[n, 0, profile], cubics[n, 1, profile] = start, end - start - square - cube
            cubics[n, 2, profile], cubics[n, 3, profile] = square, cube
    return cubics


@allocating_kernel
def make_source(problem: ScaledProblem, table: Floats) -> CurrentSource:
    pressure, field = table[0, -1], table[1, -1]
    current = (
        integral_of_constant_profiles(problem, pressure, field)
        if pressure != 0 or field != 0
        else 0.0
    )
    return CurrentSource(profile_cubics(table), pressure, field, current)


@kernel
def look_up(cubics: Floats, u: Floats, u_axis: float, r: Floats, out: Floats) -> None:
    """Write r j / λ, less the edge values' part."""
    intervals = len(cubics)
    flat = cubics.reshape(8 * intervals)
    stretch, zero, top = (
        np.float32(intervals / u_axis),
        np.float32(0),
        np.float32(intervals * (1 - 1e-7)),
    )
    for k in range(len(u)):
        position = u[k] * stretch
        position = position if position > zero else zero  # also turns NaN into a valid index
        out[k] = position if position < top else top
    for k in range(len(u)):
        if out[k] > zero:
            interval = np.int32(out[k])
            t, n = out[k] - np.float32(interval), np.int64(np.uint32(interval)) * 8
            pressure = flat[n] + t * (flat[n + 2] + t * (flat[n + 4] + t * flat[n + 6]))
            field = flat[n + 1] + t * (flat[n + 3] + t * (flat[n + 5] + t * flat[n + 7]))
            out[k] = r[k] * r[k] * pressure + field


@summing_kernel
def _integrate(weights: Floats, r: Floats, r_times_j: Floats) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * r_times_j[k] / r[k]
    return total


@kernel
def total_current(source: CurrentSource, level: Level, u_axis: float, scratch: Floats) -> float:
    """∫ j dx dy for λ = 1. Leaves r j, less the edge values' part, in `scratch`."""
    nodes = active(level.region.grid)
    look_up(source.cubics, level.u[nodes], u_axis, level.r[nodes], scratch[nodes])
    return _integrate(level.weights[nodes], level.r[nodes], scratch[nodes]) + source.edge_current


@kernel
def fill_source(
    problem: ScaledProblem, source: CurrentSource, level: Level, u_axis: float, out: Floats
) -> float:
    """Write r j / κ for a total current of 1, and return the λ that this takes."""
    amplitude = 1 / total_current(source, level, u_axis, out)
    nodes = active(level.region.grid)
    r, out, gain = level.r[nodes], out[nodes], np.float32(amplitude / problem.kappa)
    for k in range(len(out)):
        out[k] = gain * (out[k] + r[k] * r[k] * source.edge_pressure + source.edge_field)
    return amplitude


@kernel
def axis_density(source: CurrentSource) -> float:
    """j / λ on the axis, taken at r = 1."""
    total = float(source.edge_pressure + source.edge_field)
    for power in range(4):
        total += source.cubics[-1, power, 0] + source.cubics[-1, power, 1]
    return total
