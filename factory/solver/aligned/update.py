"""From a Newton step to a change of the state: each surface's share of each ray, then the axis."""

import math
from typing import NamedTuple

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import kernel
from psiforge._src.factory.mesh.sums import weighted_sum
from psiforge._src.factory.solver.aligned.equation import Terms
from psiforge._src.factory.solver.aligned.mesh import (
    SECOND_ORDER,
    SIXTH_ORDER,
    Mesh,
    combine,
    row_of,
)

_RELAXATION = 0.9  # sixth-order differences are stiffer than the Jacobian's
_FANNED = 0.5  # the poloidal field, over its mean, below which a ray counts as one to an X-point
_SLIGHT = 0.1  # a strain below this leaves the Jacobian as good as it was
_LARGEST_STRAIN = 1.5


class Strain(NamedTuple):
    """The relative change that a step makes to the gaps between neighbouring surfaces."""

    largest: float
    first: int  # the innermost surface with more than a slight one


@kernel
def _axis_move(mesh: Mesh, terms: Terms, step: Floats) -> tuple[float, float]:
    """Where the displaced surfaces shrink to, from the pole.

    A move (dx, dy) adds dx (cos θ + λ sin θ) + dy (sin θ - λ cos θ) to a distance.
    """
    cos, sin, density = mesh.rays.cos, mesh.rays.sin, mesh.rays.density
    offset, rho, tilt = row_of(terms.face, 0), row_of(terms.distance, 0), row_of(terms.tilt, 0)
    w0, w1, w2 = SIXTH_ORDER.midway
    xx = xy = yx = yy = along_x = along_y = 0.0
    for n in range(len(cos)):
        c, s, lean = cos[n] * mesh.widths[n], sin[n] * mesh.widths[n], density[n] * tilt[n] / rho[n]
        of_x, of_y = cos[n] + lean * sin[n], sin[n] - lean * cos[n]
        miss = offset[n] + 2 * (w0 * step[0, n + 1] + w1 * step[1, n + 1] + w2 * step[2, n + 1])
        xx, xy, yx, yy = xx + c * of_x, xy + c * of_y, yx + s * of_x, yy + s * of_y
        along_x, along_y = along_x + c * miss, along_y + s * miss
    determinant = xx * yy - xy * yx
    return (yy * along_x - xy * along_y) / determinant, (xx * along_y - yx * along_x) / determinant


@kernel
def _fill_size_weights(mesh: Mesh, terms: Terms, core: Doubles, edge: Doubles) -> None:
    """The rays' weights in a surface's size, which keep the distances smooth functions of τ.

    Near the axis all directions count alike. Near the edge, those in which the surfaces fan out
    towards an X-point do not count.
    """
    lengths, g = row_of(terms.distance, mesh.surfaces), row_of(terms.g, mesh.surfaces)
    weak = _FANNED * weighted_sum(mesh.widths, g) / (2 * math.pi)
    in_core = at_edge = 0.0
    for n in range(mesh.ray_count):
        core[n] = mesh.widths[n] * lengths[n]
        edge[n] = core[n] / (1 + (weak / g[n]) ** 4)
        in_core, at_edge = in_core + core[n], at_edge + edge[n]
    for n in range(mesh.ray_count):
        core[n], edge[n] = core[n] / in_core, edge[n] / at_edge


@kernel
def _spare_core(mesh: Mesh, update: Floats) -> None:
    """Surfaces that are smaller than the axis's move follow the first that is not.

    Their own updates are small differences of large terms, which are far from linear.
    """
    first, move = 0, math.hypot(update[-2], update[-1])
    while mesh.sizes[first] < min(2 * move, 0.4):
        first += 1
    for i in range(first):
        for n in range(mesh.ray_count):
            ratio = mesh.sizes[i] / mesh.sizes[first]
            update[i * mesh.ray_count + n] = ratio * update[first * mesh.ray_count + n]


@kernel
def fill_update(mesh: Mesh, terms: Terms, step: Floats, update: Floats) -> None:
    """Turn a displacement about a fixed pole into a change of the state."""
    combine(terms.distance, 1, 1, 1, SECOND_ORDER.central, -1.0, terms.tilt)
    dx, dy = _axis_move(mesh, terms, step)
    cos, sin, density, count = mesh.rays.cos, mesh.rays.sin, mesh.rays.density, mesh.ray_count
    lengths, shares = row_of(terms.distance, mesh.surfaces), row_of(terms.scratch, 0)
    core, edge = row_of(terms.scratch, 1), row_of(terms.scratch, 2)
    _fill_size_weights(mesh, terms, core, edge)
    for i in range(mesh.surfaces):
        rho, tilt, own = row_of(terms.distance, i), row_of(terms.tilt, i), step[i, 1:]
        thickness, out = row_of(terms.thickness, i + 1), update[i * count :]
        for n in range(count):
            lean = density[n] * tilt[n] / rho[n]
            carried = dx * (cos[n] + lean * sin[n]) + dy * (sin[n] - lean * cos[n])
            shares[n] = (rho[n] + own[n] - (1 - rho[n] / lengths[n]) * carried) / lengths[n]
            thickness[n] /= lengths[n]
        # Sliding a surface towards its neighbours changes only its label, and restores its size.
        blend = mesh.sizes[i] ** 6
        size = (1 - blend) * weighted_sum(core, shares) + blend * weighted_sum(edge, shares)
        gap = (1 - blend) * weighted_sum(core, thickness) + blend * weighted_sum(edge, thickness)
        slide = (mesh.sizes[i] - size) / gap
        for n in range(count):
            out[n] = _RELAXATION * (shares[n] + slide * thickness[n] - rho[n] / lengths[n])
    update[-2], update[-1] = _RELAXATION * dx, _RELAXATION * dy
    _spare_core(mesh, update)


@kernel
def strain_of(mesh: Mesh, state: Doubles, update: Floats) -> Strain:
    largest, first, count = 0.0, mesh.surfaces, mesh.ray_count
    for k in range(len(state) - 2 + count):
        inside, is_inner = k >= count, k < len(state) - 2
        gap = (state[k] if is_inner else 1.0) - (state[k - count] if inside else 0.0)
        change = abs((update[k] if is_inner else 0.0) - (update[k - count] if inside else 0.0))
        if change > _SLIGHT * gap:
            largest, first = max(largest, change / gap), min(first, k // count)
    return Strain(largest, first)


@kernel
def advance_gently(state: Doubles, update: Floats, share: float, count: int) -> None:
    """Take that share of a large update, and bend it so that no two surfaces cross."""
    nodes = len(state) - 2
    for n in range(count):
        below = below_update = total = 0.0
        for k in range(n, nodes + count, count):
            own, own_update = (state[k], float(update[k])) if k < nodes else (1.0, 0.0)
            strain = share * (own_update - below_update) / (own - below)
            strain = min(max(strain, -_LARGEST_STRAIN), _LARGEST_STRAIN)
            total += (own - below) * (1 + strain if strain > 0 else 1 / (1 - strain))
            below, below_update = own, own_update
            if k < nodes:
                state[k] = total
        for k in range(n, nodes, count):
            state[k] /= total
    state[-2] += share * update[-2]
    state[-1] += share * update[-1]
