"""Integrals over the plasma, which set the total current."""

import math

import numpy as np
from numpy.polynomial import Polynomial

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.cuts import SUPPORT, Region
from psiforge._src.factory.mesh.outline import arc_at
from psiforge._src.factory.solver.scaled_problem import ScaledProblem


def _end_corrections() -> Doubles:
    """Euler-Maclaurin terms for s Q(s). Row m weights Q at node m, in powers of the arm."""
    bernoulli = [1, -1 / 2, 1 / 6, 0, -1 / 30, 0]
    arm = Polynomial([0, 1])
    moments = np.zeros((SUPPORT, SUPPORT + 2))
    for p in range(SUPPORT):
        lower, upper = ((bernoulli[n] - (-arm) ** n) / n for n in (p + 1, p + 2))
        moments[p, : p + 3] = (arm * lower + upper).coef
    return np.linalg.solve(np.vander(np.arange(float(SUPPORT)), increasing=True).T, moments)


_END_CORRECTIONS = _end_corrections()


@allocating_kernel
def node_weights(region: Region) -> Floats:
    """Weights that integrate a function which vanishes on the curve.

    Rows and columns share the correction for its kink, each by how squarely it meets the curve.
    """
    grid = region.grid
    weights = np.empty(grid.end, np.float32)
    for k in range(grid.end):
        weights[k] = region.inside[k]
    for cut in region.cuts:
        if cut["support"] == SUPPORT:
            t = cut["arm"]
            for m in range(SUPPORT):
                c = _END_CORRECTIONS[m]
                correction = c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5]))))
                weights[np.uint32(cut["node"] + m * cut["step"])] += (
                    cut["squareness"] * cut["reciprocal"][m] * correction
                )
    cell = np.float32((8 if grid.symmetric else 4) / (grid.nx * grid.ny))
    for k in range(grid.end):
        weights[k] *= cell
    for k in range(grid.origin, grid.origin + grid.pitch):  # the midplane has no mirror image
        weights[k] *= np.float32(0.5)
    return weights


@kernel
def integral_of_constant_profiles(problem: ScaledProblem, pressure: float, field: float) -> float:
    """∫ (pressure · r + field / r) dx dy, by Green's theorem and two Gauss points an arc."""
    total = 0.0
    for arc in range(problem.outline.shape[1] // 3):
        for t in (0.5 - 0.5 / math.sqrt(3.0), 0.5 + 0.5 / math.sqrt(3.0)):
            x, dx = arc_at(problem.outline[0], arc, t)
            r = 1 + problem.epsilon * x
            total -= (pressure * r + field / r) * arc_at(problem.outline[1], arc, t)[0] * dx / 2
    return 2 * total if problem.symmetric else total
