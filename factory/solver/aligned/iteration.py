"""The nonlinear iteration on one mesh: Newton steps on the surfaces and the axis together.

Its state is each surface's share of each ray, followed by the axis. The Jacobian is kept while
the surfaces change little, and Anderson mixing makes up for what it lacks.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, kernel
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.sums import weighted_sum
from psiforge._src.factory.solver.aligned import equation, radial
from psiforge._src.factory.solver.aligned.drive import MISS, Drive
from psiforge._src.factory.solver.aligned.equation import Radius, Terms
from psiforge._src.factory.solver.aligned.jacobian import (
    Jacobian,
    factorise,
    make_jacobian,
    solve_step,
)
from psiforge._src.factory.solver.aligned.line import Line, fill_geometry
from psiforge._src.factory.solver.aligned.mesh import (
    SECOND_ORDER,
    SIXTH_ORDER,
    Mesh,
    aim,
    reflect,
    row_of,
    wrap,
)
from psiforge._src.factory.solver.aligned.update import (
    Strain,
    advance_gently,
    fill_update,
    strain_of,
)
from psiforge._src.factory.solver.anderson import accelerate, dot, make_history
from psiforge._src.factory.solver.failures import NO_CURRENT, OK, STALLED, UNMET
from psiforge._src.factory.solver.scaled_problem import ScaledProblem

_MOST_STEPS = 60
_LONGEST_MOVE = 0.12  # of the axis in one step
_PROFILE_PRECISION = 2e-3  # of the last step: how exactly Ampère's law is solved for the next
_LINEAR = 0.4  # below this strain, the step is taken as it is, and Anderson mixing remembers it
_STALE = 0.8  # strains that add up to this call for a new Jacobian
_PATIENCE = 8  # steps with a borrowed Jacobian, after which a new one is cheaper
_WILD = 2.0  # above this, the second-order equations take over


class Outcome(NamedTuple):
    status: int
    lost: float  # the share of the current that a reversal at the edge left out
    jacobian: Jacobian


@allocating_kernel
def _place(problem: ScaledProblem, mesh: Mesh, state: Doubles, terms: Terms) -> Radius:
    """Fill the distances from the state."""
    count, lengths = mesh.ray_count, row_of(terms.distance, mesh.surfaces)
    aim(mesh, state[-2], state[-1])
    for n in range(count):
        lengths[n] = math.sqrt(
            (mesh.ends[0, n] - state[-2]) ** 2 + (mesh.ends[1, n] - state[-1]) ** 2
        )
    for i in range(mesh.surfaces):
        shares, distances = state[i * count :], row_of(terms.distance, i)
        for n in range(count):
            distances[n] = shares[n] * lengths[n]
    reflect(mesh, terms.distance, False, MARGIN)
    wrap(terms.distance, -MARGIN, mesh.surfaces + 1 + MARGIN)
    return Radius(1 + problem.epsilon * state[-2], problem.epsilon)


@kernel
def _measure(mesh: Mesh, radius: Radius, terms: Terms, rough: bool) -> bool:
    """Fill the terms, and return whether they are only of the second order.

    Far from the solution, sixth-order differences can see surfaces cross that do not.
    """
    if not rough:
        equation.fill_terms(mesh, radius, SIXTH_ORDER, terms)
        if equation.is_nested(mesh, terms):
            return False
    equation.fill_terms(mesh, radius, SECOND_ORDER, terms)
    return True


@kernel
def _lost_current(mesh: Mesh, terms: Terms) -> float:
    """Round each surface the residual adds up to 0, but for the sources that were held back."""
    lost = 0.0
    for i in range(mesh.surfaces):
        lost += weighted_sum(mesh.widths, row_of(terms.residual, i))
    return abs(lost)


@allocating_kernel
def iterate(
    problem: ScaledProblem,
    drive: Drive,
    mesh: Mesh,
    line: Line,
    terms: Terms,
    state: Doubles,
    jacobian: Jacobian,
    rough: bool,
    goal: float,
) -> Outcome:
    """Improve the state until a step is below the goal. `line` and the distances then match it.

    `rough` says that the state is far from the solution. The Jacobian is empty, or else borrowed
    from an earlier solve on this mesh, and is then never written to.
    """
    strengths, borrowed = equation.make_strengths(mesh), len(jacobian.bands) > 0
    integrals, currents = np.zeros((len(line.faces), 4)), np.zeros((2, len(line.faces)))
    step = np.zeros((mesh.surfaces, mesh.ray_count + 2), np.float32)
    update, history, recalled = (
        np.zeros(len(state), np.float32),
        make_history(len(state)),
        0,
    )
    error, smallest, stale, was_rough = (
        1e-2,
        math.inf,
        Strain(0.0 if borrowed else math.inf, 0),
        True,
    )
    for count in range(_MOST_STEPS):
        radius = _place(problem, mesh, state, terms)
        rough = _measure(mesh, radius, terms, rough)
        if rough and not equation.is_nested(mesh, terms):
            break
        equation.fill_integrals(mesh, radius, terms, integrals)
        fill_geometry(integrals, line)
        if not radial.balance(drive, line, _PROFILE_PRECISION * error, currents):
            return Outcome(NO_CURRENT if error < 0.1 else STALLED, 0.0, jacobian)
        if error < goal and not (rough or was_rough):
            met = abs(line.memory[MISS]) < goal
            if met or error < goal / 100:
                return Outcome(OK if met else UNMET, _lost_current(mesh, terms), jacobian)
        was_rough, scheme = rough, SECOND_ORDER if rough else SIXTH_ORDER
        equation.fill_strengths(mesh, radius, scheme, terms, integrals, currents, strengths)
        if stale.largest > _STALE or (borrowed and count == _PATIENCE):
            first, held = max(stale.first - 2, 0), radial.surfaces_with_q(drive, line)
            if borrowed or count == 0 or math.ceil(held) != jacobian.coupling.shape[1]:
                jacobian, first, borrowed = make_jacobian(mesh, math.ceil(held)), 0, False
            factorise(mesh, radius, strengths, terms, held, first, jacobian)
            equation.fill_terms(mesh, radius, scheme, terms)
            stale, recalled, smallest = Strain(0.0, mesh.surfaces), 0, math.inf
        equation.fill_residual(mesh, radius, scheme, strengths, terms)
        solve_step(jacobian, terms, step)
        fill_update(mesh, terms, step, update)
        error = math.sqrt(dot(update, update) / len(update))
        if not error < 10:
            break
        if error > 3 * smallest:
            recalled, smallest = 0, math.inf
        smallest = min(smallest, error)
        accelerate(history, recalled, update)
        strain, move = strain_of(mesh, state, update), math.hypot(update[-2], update[-1])
        stale = Strain(stale.largest + strain.largest, min(stale.first, strain.first))
        if rough or strain.largest > _LINEAR or move > _LONGEST_MOVE:
            advance_gently(state, update, min(1.0, _LONGEST_MOVE / move), mesh.ray_count)
            recalled, rough = 0, strain.largest > (_LINEAR if rough else _WILD)
        else:
            recalled += 1
            for k in range(len(state)):
                state[k] += update[k]
    return Outcome(STALLED, 0.0, jacobian)
