"""The surfaces and rays of one level, and differences on them.

An array has a row for each surface and a column for each ray, with MARGIN more on every side.
Surface i lies at τ = (i + ½) / (surfaces + ½), so that the one after the last is the boundary.
Face i lies half a row before surface i, and face 0 is the axis. Distances are even functions of τ
at the boundary, and continue through the axis along the opposite ray, so no difference is lopsided.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.fan import fill_angles, fill_indices, ray_ends
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.interpolation import TAPS, cell_of, tap_weight
from psiforge._src.factory.solver.scaled_problem import ScaledProblem

_PACKING = 0.3  # from 0 to 1: how far the surfaces crowd to the edge, beyond a sine's crowding

Weights = tuple[float, float, float]  # of the three pairs of values round a point


class Scheme(NamedTuple):
    """Finite differences of one order."""

    midway: Weights  # the value halfway between nodes
    staggered: Weights  # the derivative there
    central: Weights  # the derivative at a node


SECOND_ORDER = Scheme((1 / 2, 0.0, 0.0), (1.0, 0.0, 0.0), (1 / 2, 0.0, 0.0))
SIXTH_ORDER = Scheme(
    (75 / 128, -25 / 256, 3 / 256), (75 / 64, -25 / 384, 3 / 640), (3 / 4, -3 / 20, 1 / 60)
)


class Rays(NamedTuple):
    """Each array has a value for each ray."""

    cos: Doubles
    sin: Doubles
    density: Doubles  # rays per radian
    alpha: Doubles
    beta: Doubles
    gamma: Doubles


class Mesh(NamedTuple):
    """The rays keep their ends on the boundary, and turn as the axis moves."""

    surfaces: int  # inside the boundary
    ray_count: int
    kappa: float
    ends: Doubles  # (2, rays)
    angles: Doubles  # with margins
    rays: Rays
    between: Rays  # half an index before each ray
    widths: Doubles  # the angle that each ray stands for
    opposite: Doubles  # the fractional index of each ray's opposite
    opposite_weights: Doubles  # which interpolate to it
    sizes: Doubles  # each surface's mean share of the rays


@kernel
def size_at(label: float) -> float:
    """A surface's size, relative to the boundary's, from its label τ."""
    return math.sin(math.pi / 2 * label + _PACKING / 2 * math.sin(math.pi * label))


@kernel
def pair_sum(values: Doubles, ahead: int, behind: int, w: Weights, sign: float) -> float:
    """Weight three pairs of values, of which the nearest have those indices.

    The sign is 1 for an interpolation and -1 for a derivative.
    """
    total = 0.0
    for k in range(MARGIN):
        total += w[k] * (values[ahead + k] + sign * values[behind - k])
    return total


@kernel
def _describe(rays: Rays, n: int, angle: float, width: float, kappa: float) -> None:
    c, s = math.cos(angle), math.sin(angle)
    rays.cos[n], rays.sin[n], rays.density[n] = c, s, 1 / width
    rays.alpha[n], rays.gamma[n] = kappa * c * c + s * s / kappa, kappa * s * s + c * c / kappa
    rays.beta[n] = (1 / kappa - kappa) * s * c


@allocating_kernel
def aim(mesh: Mesh, x: float, y: float) -> None:
    """Make the rays start from an axis at (x, y)."""
    angles, (midway, staggered, central) = mesh.angles, SIXTH_ORDER
    fill_angles(mesh.ends, x, y, angles)
    for n in range(mesh.ray_count):
        k = MARGIN + n
        mesh.widths[n] = pair_sum(angles, k + 1, k - 1, central, -1.0)
        _describe(mesh.rays, n, angles[k], mesh.widths[n], mesh.kappa)
        middle, gap = (
            pair_sum(angles, k, k - 1, midway, 1.0),
            pair_sum(angles, k, k - 1, staggered, -1.0),
        )
        _describe(mesh.between, n, middle, gap, mesh.kappa)
        mesh.opposite[n] = angles[k] + math.pi
    fill_indices(angles, mesh.opposite)
    for n in range(mesh.ray_count):
        index = mesh.opposite[n] - mesh.ray_count * (mesh.opposite[n] >= mesh.ray_count)
        mesh.opposite[n], t = cell_of(index, mesh.ray_count)
        for tap in range(TAPS):
            mesh.opposite_weights[n, tap] = tap_weight(tap, t)[0]


@allocating_kernel
def make_mesh(problem: ScaledProblem, x: float, y: float, surfaces: int, count: int) -> Mesh:
    """A mesh with `count` rays, for an axis near (x, y)."""
    a = np.empty((14, count))
    mesh = Mesh(
        surfaces,
        count,
        problem.kappa,
        ray_ends(problem.outline, x, y, count),
        np.empty(count + 2 * MARGIN),
        Rays(a[0], a[1], a[2], a[3], a[4], a[5]),
        Rays(a[6], a[7], a[8], a[9], a[10], a[11]),
        a[12],
        a[13],
        np.empty((count, TAPS)),
        np.empty(surfaces),
    )
    aim(mesh, x, y)
    for i in range(surfaces):
        mesh.sizes[i] = size_at((i + 0.5) / (surfaces + 0.5))
    return mesh


@numba.njit(inline="always")  # a kernel of its own could not return a view
def row_of(values: Doubles, row: int) -> Doubles:
    """One surface's or face's values, without the margins."""
    return values[MARGIN + row, MARGIN : values.shape[1] - MARGIN]


@kernel
def wrap(values: Doubles, first: int, stop: int) -> None:
    """Fill the margins at both ends of those rows."""
    count = values.shape[1] - 2 * MARGIN
    for row in range(MARGIN + first, MARGIN + stop):
        for k in range(MARGIN):
            values[row, k] = values[row, count + k]
            values[row, MARGIN + count + k] = values[row, MARGIN + k]


@kernel
def reflect(mesh: Mesh, values: Doubles, on_faces: bool, depth: int) -> None:
    """Fill so many rows before the axis and past the boundary.

    Through the axis, a distance on surfaces changes sign, and a flux or an area on faces does not.
    """
    shift, sign, last = (1, 1.0, mesh.surfaces) if on_faces else (0, -1.0, mesh.surfaces)
    wrap(values, 0, depth + shift)
    for k in range(depth):
        source, target = values[MARGIN + k + shift], row_of(values, -1 - k)
        for n in range(len(target)):
            total, first = 0.0, int(mesh.opposite[n]) + MARGIN - 2
            for tap in range(TAPS):
                total += mesh.opposite_weights[n, tap] * source[np.uint64(first + tap)]
            target[n] = sign * total
        source, target = row_of(values, last - 1 - k + shift), row_of(values, last + 1 + k)
        for n in range(len(target)):
            target[n] = source[n]


@kernel
def combine(
    values: Doubles, ahead: int, behind: int, stride: int, w: Weights, sign: float, out: Doubles
) -> None:
    """As `pair_sum`, at every node at once. The stride is 1, or else a row's length."""
    pitch = values.shape[1]
    flat, start = values.reshape(values.size), MARGIN * pitch
    target = out.reshape(out.size)[start : out.size - start]
    a, b = start + ahead * stride, start - behind * stride
    a0, a1, a2 = flat[a:], flat[a + stride :], flat[a + 2 * stride :]
    b0, b1, b2 = flat[b:], flat[b - stride :], flat[b - 2 * stride :]
    if w[1] == 0:
        for k in range(len(target)):
            target[k] = w[0] * (a0[k] + sign * b0[k])
        return
    for k in range(len(target)):
        target[k] = (
            w[0] * (a0[k] + sign * b0[k])
            + w[1] * (a1[k] + sign * b1[k])
            + w[2] * (a2[k] + sign * b2[k])
        )
