"""The residual of the equation, which sets the accuracy that the iteration converges to.

The sweeps only ever see five points. Driving them with a sixth-order residual (defect
correction) gives a far better answer on the same grid.
"""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.cuts import (
    SUPPORT,
    Quotients,
    Region,
    envelope,
    quotients,
    step_outward,
)
from psiforge._src.factory.mesh.grid import active
from psiforge._src.factory.solver.scaled_problem import ScaledProblem, couplings

Weights = tuple[np.float32, np.float32, np.float32]  # of the nodes 1, 2 and 3 steps away

# Central differences: the second and the first derivative.
_SECOND_ORDER = np.array([[1, 0, 0], [1 / 2, 0, 0]])
_SIXTH_ORDER = np.array([[3 / 2, -3 / 20, 1 / 90], [3 / 4, -3 / 20, 1 / 60]])


class Operator(NamedTuple):
    """u_xx - (ε / r) u_x + u_yy / κ² on one grid."""

    xx: Weights
    yy: Weights
    x: Weights  # times ε; still to be divided by r
    support: int  # nodes that a cut extrapolates from; 2 gives Shortley and Weller's formula
    inverse_r: Floats
    scale: Floats  # turns a residual into the sweeps' right-hand side; 0 outside


@kernel
def _scaled(weights: Floats, factor: float) -> Weights:
    return (
        np.float32(weights[0] * factor),
        np.float32(weights[1] * factor),
        np.float32(weights[2] * factor),
    )


@kernel
def _ghosts(cut: np.void, q: Quotients, support: int) -> Weights:
    """The field continued 1, 2 and 3 nodes past a cut."""
    support = min(support, cut["support"])
    one = step_outward(q, support)
    two = step_outward(one, support)
    three = step_outward(two, support)
    return (
        one[0] * envelope(cut, cut["arm"] - np.float32(1)),
        two[0] * envelope(cut, cut["arm"] - np.float32(2)),
        three[0] * envelope(cut, cut["arm"] - np.float32(3)),
    )


@kernel
def _outward_weights(operator: Operator, step: int, node: int) -> Weights:
    """What the equation at `node` gives to its neighbours against the direction `step`."""
    if abs(step) != 1:
        return operator.yy
    xx, x, pull = operator.xx, operator.x, np.float32(step) * operator.inverse_r[np.uint32(node)]
    return xx[0] + pull * x[0], xx[1] + pull * x[1], xx[2] + pull * x[2]


@allocating_kernel
def make_operator(problem: ScaledProblem, region: Region, r: Floats, high_order: bool) -> Operator:
    grid = region.grid
    differences = _SIXTH_ORDER if high_order else _SECOND_ORDER
    cx, cy = couplings(problem, grid)
    operator = Operator(
        _scaled(differences[0], cx),
        _scaled(differences[0], cy),
        _scaled(differences[1], problem.epsilon * grid.nx / 2),
        SUPPORT if high_order else 2,
        np.empty(grid.end, np.float32),
        np.empty(grid.end, np.float32),
    )
    diagonal, zero = operator.scale, np.float32(0)
    excess = np.float32(
        differences[0, 0] + differences[0, 1] + differences[0, 2]
    )  # over five points
    regular = np.float32(2 * (cx + cy)) * excess
    for k in range(grid.end):
        operator.inverse_r[k], diagonal[k] = np.float32(1) / r[k], regular
    for cut in region.cuts:
        ghosts = _ghosts(cut, (cut["reciprocal"][0], zero, zero, zero), operator.support)
        w = _outward_weights(operator, cut["step"], cut["node"])
        diagonal[cut["node"]] -= w[0] * ghosts[0] + w[1] * ghosts[1] + w[2] * ghosts[2]
    for k in range(grid.end):
        operator.scale[k] = region.inside[k] * excess / diagonal[k]
    return operator


@kernel
def _add_interior(region: Region, operator: Operator, u: Floats, residual: Floats) -> None:
    grid, pitch, at = region.grid, region.grid.pitch, region.grid.origin
    centre, out, inverse_r = (
        u[active(grid)],
        residual[active(grid)],
        operator.inverse_r[active(grid)],
    )
    w1, w2, w3 = u[at - 1 :], u[at - 2 :], u[at - 3 :]
    e1, e2, e3 = u[at + 1 :], u[at + 2 :], u[at + 3 :]
    s1, s2, s3 = u[at - pitch :], u[at - 2 * pitch :], u[at - 3 * pitch :]
    n1, n2, n3 = u[at + pitch :], u[at + 2 * pitch :], u[at + 3 * pitch :]
    xx, yy, x = operator.xx, operator.yy, operator.x
    for k in range(grid.span):
        c = centre[k]  # subtracting it first is exact, which keeps float32 accurate on fine grids
        u_xx = (
            xx[0] * ((w1[k] - c) + (e1[k] - c))
            + xx[1] * ((w2[k] - c) + (e2[k] - c))
            + xx[2] * ((w3[k] - c) + (e3[k] - c))
        )
        u_yy = (
            yy[0] * ((s1[k] - c) + (n1[k] - c))
            + yy[1] * ((s2[k] - c) + (n2[k] - c))
            + yy[2] * ((s3[k] - c) + (n3[k] - c))
        )
        u_x = x[0] * (e1[k] - w1[k]) + x[1] * (e2[k] - w2[k]) + x[2] * (e3[k] - w3[k])
        out[k] += u_xx + u_yy - u_x * inverse_r[k]


@kernel
def _add_cuts(region: Region, operator: Operator, u: Floats, residual: Floats) -> None:
    """Swap what the central differences read past the curve for the field's continuation."""
    for cut in region.cuts:
        node, step = cut["node"], cut["step"]
        ghosts = _ghosts(cut, quotients(cut, u), operator.support)
        one = ghosts[0] - u[np.uint32(node - step)]
        two = ghosts[1] - u[np.uint32(node - 2 * step)]
        three = ghosts[2] - u[np.uint32(node - 3 * step)]
        w = _outward_weights(operator, step, node)
        residual[np.uint32(node)] += w[0] * one + w[1] * two + w[2] * three
        if cut["support"] > 1:
            w = _outward_weights(operator, step, node + step)
            residual[np.uint32(node + step)] += w[1] * one + w[2] * two
        if cut["support"] > 2:
            w = _outward_weights(operator, step, node + 2 * step)
            residual[np.uint32(node + 2 * step)] += w[2] * one


@kernel
def source_to_rhs(region: Region, operator: Operator, u: Floats, rhs: Floats) -> None:
    """Turn the source r j / κ, held in `rhs`, into the scaled residual of `u`."""
    _add_interior(region, operator, u, rhs)
    _add_cuts(region, operator, u, rhs)
    for k in range(region.grid.end):
        rhs[k] *= operator.scale[k]
