"""The terms of the equation on a mesh. The package's docstring has the notation."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, kernel, summing_kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.sums import weighted_sum
from psiforge._src.factory.solver.aligned.mesh import (
    Mesh,
    Scheme,
    combine,
    pair_sum,
    reflect,
    row_of,
    wrap,
)

# A reversed current in a corner turns ψ over in a speck of it, which no nested surfaces can show.
# So beyond this size, no cell's source may drain more than this share of the flux that leaves it.
_CORNERS, _LARGEST_SINK = 0.9, 0.5


class Terms(NamedTuple):
    """What follows from the distances alone. Derivatives are by a row's or a ray's index."""

    distance: Doubles  # ϱ on surfaces
    face: Doubles  # ϱ on faces
    thickness: Doubles  # ϱ_τ on faces
    tilt: Doubles  # ϱ_θ on faces
    g: Doubles  # on faces
    twist: Doubles  # h_θ on surfaces
    area: Doubles  # ϱ ϱ_τ on surfaces
    residual: Doubles  # on surfaces
    scratch: Doubles


class Strengths(NamedTuple):
    """The functions of τ alone."""

    face_slope: Doubles  # -u′ on faces, with margins
    slope: Doubles  # -u′ on surfaces
    pressure: Doubles  # P on surfaces
    field: Doubles  # F on surfaces


class Radius(NamedTuple):
    """r = on_axis + epsilon ϱ cos θ"""

    on_axis: float
    epsilon: float


@allocating_kernel
def make_terms(mesh: Mesh) -> Terms:
    a = np.zeros((9, mesh.surfaces + 1 + 2 * MARGIN, mesh.ray_count + 2 * MARGIN))
    return Terms(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8])


@allocating_kernel
def make_strengths(mesh: Mesh) -> Strengths:
    a = np.zeros((4, mesh.surfaces + 1 + 2 * MARGIN))
    return Strengths(a[0], a[1], a[2], a[3])


@kernel
def _depth(scheme: Scheme) -> int:
    """The rows of margin that a difference on faces reads."""
    return 0 if scheme.staggered[1] == 0 else MARGIN - 1


@kernel
def fill_terms(mesh: Mesh, radius: Radius, scheme: Scheme, terms: Terms) -> None:
    """From the distances, whose margins must be filled."""
    pitch, (r0, epsilon), scratch = terms.distance.shape[1], radius, terms.scratch
    combine(terms.distance, 0, 1, 1, scheme.midway, 1.0, terms.face)
    combine(terms.distance, 0, 1, 1, scheme.staggered, -1.0, terms.tilt)
    cos, _, density, _, beta, gamma = mesh.between
    for i in range(mesh.surfaces):
        rho, tilt, h = row_of(terms.face, i), row_of(terms.tilt, i), row_of(scratch, i)
        for n in range(len(h)):
            r = r0 + epsilon * rho[n] * cos[n]
            h[n] = (beta[n] * rho[n] - gamma[n] * density[n] * tilt[n]) / (r * rho[n])
    wrap(scratch, 0, mesh.surfaces)
    combine(scratch, 1, 0, 1, scheme.staggered, -1.0, terms.twist)

    combine(terms.distance, 0, 1, pitch, scheme.midway, 1.0, terms.face)
    combine(terms.distance, 0, 1, pitch, scheme.staggered, -1.0, terms.thickness)
    combine(terms.face, 1, 1, 1, scheme.central, -1.0, terms.tilt)
    cos, _, density, alpha, beta, gamma = mesh.rays
    for i in range(1, mesh.surfaces + 1):
        rho, thickness = row_of(terms.face, i), row_of(terms.thickness, i)
        tilt, g = row_of(terms.tilt, i), row_of(terms.g, i)
        for n in range(len(g)):
            a, b, r = rho[n], density[n] * tilt[n], r0 + epsilon * rho[n] * cos[n]
            g[n] = (a * (alpha[n] * a - 2 * beta[n] * b) + gamma[n] * b * b) / (
                a * r * thickness[n]
            )
    for i in range(mesh.surfaces + 1):
        rho, sector, half = row_of(terms.face, i), row_of(scratch, i), 0.5 if i else 0.0
        for n in range(len(rho)):
            sector[n] = half * rho[n] * rho[n]
    reflect(mesh, scratch, True, _depth(scheme))
    combine(scratch, 1, 0, pitch, scheme.staggered, -1.0, terms.area)


@kernel
def is_nested(mesh: Mesh, terms: Terms) -> bool:
    """Whether the surfaces keep their order along every ray, as the last scheme sees them."""
    crossings = 0
    for i in range(1, mesh.surfaces + 1):
        g = row_of(terms.g, i)
        for n in range(len(g)):
            crossings += not g[n] > 0
    return crossings == 0


@summing_kernel
def _shell(
    mesh: Mesh, radius: Radius, rho: Doubles, one: Doubles, other: Doubles
) -> tuple[float, float, float]:
    """∮ w dθ, ∮ r w dθ and ∮ w / r dθ, where w is the product of two rows."""
    plain = outer = inner = 0.0
    for n in range(len(rho)):
        r, w = radius.on_axis + radius.epsilon * rho[n] * mesh.rays.cos[n], one[n] * other[n]
        plain, outer, inner = plain + w, outer + w * r, inner + w / r
    return plain, outer, inner


@kernel
def fill_integrals(mesh: Mesh, radius: Radius, terms: Terms, integrals: Doubles) -> None:
    """On faces, with margins: ∮ g dθ, and the derivatives of ∫ dA, ∫ r dA and ∫ dA / r."""
    sector = row_of(terms.scratch, 0)
    for i in range(1, mesh.surfaces + 1):
        rho, row = row_of(terms.face, i), integrals[MARGIN + i]
        for n in range(len(rho)):
            sector[n] = rho[n] * mesh.widths[n]
        row[0] = weighted_sum(mesh.widths, row_of(terms.g, i))
        row[1], row[2], row[3] = _shell(mesh, radius, rho, sector, row_of(terms.thickness, i))


@kernel
def continue_faces(values: Doubles, sign: float) -> None:
    """Fill the margins of a function of τ that is even at both ends, or odd for the sign -1."""
    last = len(values) - 1 - MARGIN
    for k in range(MARGIN):
        values[MARGIN - 1 - k] = sign * values[MARGIN + 1 + k]
        values[last + 1 + k] = sign * values[last - k]


@kernel
def fill_strengths(
    mesh: Mesh,
    radius: Radius,
    scheme: Scheme,
    terms: Terms,
    integrals: Doubles,
    currents: Doubles,
    strengths: Strengths,
) -> None:
    """From the currents that P and F carry within each face.

    P and F are differences of those, and no samples. The equation's mean over θ thus holds exactly,
    and a layer of current that is thinner than a row keeps its strength.
    """
    for i in range(MARGIN + 1, MARGIN + mesh.surfaces + 1):
        strengths.face_slope[i] = (currents[0, i] + currents[1, i]) / integrals[i, 0]
    continue_faces(strengths.face_slope, -1.0)
    continue_faces(currents[0], 1.0)
    continue_faces(currents[1], 1.0)
    for i in range(mesh.surfaces):
        rho, area = row_of(terms.distance, i), row_of(terms.area, i)
        _, outer, inner = _shell(mesh, radius, rho, mesh.widths, area)
        k, (midway, staggered, _) = MARGIN + i, scheme
        strengths.slope[i] = pair_sum(strengths.face_slope, k + 1, k, midway, 1.0)
        strengths.pressure[i] = pair_sum(currents[0], k + 1, k, staggered, -1.0) / outer
        strengths.field[i] = pair_sum(currents[1], k + 1, k, staggered, -1.0) / inner


@kernel
def fill_residual(
    mesh: Mesh, radius: Radius, scheme: Scheme, strengths: Strengths, terms: Terms
) -> None:
    """The source, less the net flux that leaves each cell."""
    for i in range(mesh.surfaces + 1):
        g, flux = row_of(terms.g, i), row_of(terms.scratch, i)
        slope = strengths.face_slope[MARGIN + i]
        for n in range(len(g)):
            flux[n] = slope * g[n]
    reflect(mesh, terms.scratch, True, _depth(scheme))
    combine(terms.scratch, 1, 0, terms.g.shape[1], scheme.staggered, -1.0, terms.residual)
    cos, density = mesh.rays.cos, mesh.rays.density
    for i in range(mesh.surfaces):
        rho, area = row_of(terms.distance, i), row_of(terms.area, i)
        twist, out = row_of(terms.twist, i), row_of(terms.residual, i)
        slope, pressure, field = strengths.slope[i], strengths.pressure[i], strengths.field[i]
        outflow, drain = (
            row_of(terms.g, i + 1),
            -_LARGEST_SINK * strengths.face_slope[MARGIN + i + 1],
        )
        drain = drain if mesh.sizes[i] > _CORNERS else -1e30
        for n in range(len(out)):
            r = radius.on_axis + radius.epsilon * rho[n] * cos[n]
            source = max((pressure * r + field / r) * area[n], drain * outflow[n])
            out[n] = source - slope * density[n] * twist[n] - out[n]
