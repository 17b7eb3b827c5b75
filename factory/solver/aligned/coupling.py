"""How the current answers to the surfaces' shapes, where q is held.

The current within a face is then I ∝ ∮ g dθ ∮ ϱ ϱ_τ / r dθ. A change of the face's thickness ϱ_τ
changes the two integrals in opposite ways, and with other weights. Near an X-point, this makes the
equation ten times as stiff, and an iteration that left it out of its Jacobian would diverge.
"""

from psiforge._base.arrays import Floats
from psiforge._base.compiled import kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.sums import weighted_sum
from psiforge._src.factory.solver.aligned.equation import Radius, Strengths, Terms
from psiforge._src.factory.solver.aligned.mesh import Mesh, row_of

# LOAD is the residual that a unit of current on a surface leaves. GAUGE is the derivative, by the
# thickness, of the current within the surface's outer face.
LOAD, GAUGE = range(2)


@kernel
def fill_coupling(
    mesh: Mesh,
    radius: Radius,
    strengths: Strengths,
    terms: Terms,
    held: float,
    first: int,
    coupling: Floats,
) -> None:
    """Renew the surfaces from `first` outwards. Of the last that holds q, only a part may."""
    own, outer, cos = row_of(terms.scratch, 0), row_of(terms.scratch, 1), mesh.rays.cos
    for i in range(first, coupling.shape[1]):
        rho, area, face = (
            row_of(terms.distance, i),
            row_of(terms.area, i),
            row_of(terms.face, i + 1),
        )
        g, inner_g = row_of(terms.g, i + 1), row_of(terms.g, max(i, 1))
        thickness = row_of(terms.thickness, i + 1)
        for n in range(len(own)):
            own[n] = area[n] / (radius.on_axis + radius.epsilon * rho[n] * cos[n])
            outer[n] = face[n] * thickness[n] / (radius.on_axis + radius.epsilon * face[n] * cos[n])
        total, inner_total = weighted_sum(mesh.widths, g), weighted_sum(mesh.widths, inner_g)
        per_own, per_outer = (
            1 / weighted_sum(mesh.widths, own),
            1 / weighted_sum(mesh.widths, outer),
        )
        current = strengths.face_slope[MARGIN + i + 1] * total
        for n in range(len(own)):
            taken_up = (g[n] / total + inner_g[n] / inner_total) / 2
            coupling[LOAD, i, n] = min(held - i, 1.0) * (own[n] * per_own - taken_up)
            excess = outer[n] * per_outer - g[n] / total
            coupling[GAUGE, i, n] = current * mesh.widths[n] * excess / thickness[n]
