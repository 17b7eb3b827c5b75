"""One mesh's solve: its start from a coarser answer, and its result as an interpolant."""

import math
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.compiled import allocating_kernel, entry_point
from psiforge._src.factory.mesh.fan import is_visible, ray_index, ray_spacing
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.mesh.interpolation import TAPS, cell_of, tap_weight
from psiforge._src.factory.mesh.nested import fill_ray
from psiforge._src.factory.mesh.outline import ROWS, find_crossings
from psiforge._src.factory.mesh.polynomials import cell_polynomials
from psiforge._src.factory.solver.aligned.drive import Drive
from psiforge._src.factory.solver.aligned.equation import Terms, continue_faces, make_terms
from psiforge._src.factory.solver.aligned.iteration import iterate
from psiforge._src.factory.solver.aligned.jacobian import Factors, jacobian_of
from psiforge._src.factory.solver.aligned.line import CELLS, Line, fill_depths, make_line
from psiforge._src.factory.solver.aligned.mesh import Mesh, make_mesh, pair_sum
from psiforge._src.factory.solver.failures import HIDDEN, OK
from psiforge._src.factory.solver.scaled_problem import ScaledProblem

_OUTERMOST = 0.97  # in ψ̂; further out, the surfaces crowd anyway
_FADING = 12  # the power of a surface's size with which it feels a detail of the boundary
_CORE = 0.9  # the innermost circles' radius, over their size


@entry_point
def first_axis(outline: Doubles) -> tuple[float, float]:
    """The middle of the plasma along the box's midplane."""
    ends = find_crossings(outline, False, ROWS, 2).position
    return (ends[-2] + ends[-1]) / 2, 0.0


@allocating_kernel
def _first_state(mesh: Mesh, x: float, y: float, spacing: Doubles, distances: Doubles) -> Doubles:
    """From another mesh's contours, or without any, from circles that grow into the boundary."""
    count, last = mesh.ray_count, len(distances) - 2 * MARGIN
    state = np.empty(mesh.surfaces * count + 2)
    state[-2], state[-1] = x, y
    if last < 0:
        for n in range(count):
            length = math.hypot(mesh.ends[0, n] - x, mesh.ends[1, n] - y)
            for i, size in enumerate(mesh.sizes):
                state[i * count + n] = size * min(_CORE / length, 2.0) ** (1 - size)
        return state
    cells, weights = np.empty(mesh.surfaces, np.int64), np.empty((mesh.surfaces, TAPS))
    for i in range(mesh.surfaces):
        cells[i], t = cell_of(0.5 + (i + 0.5) * (last - 0.5) / (mesh.surfaces + 0.5), last)
        for tap in range(TAPS):
            weights[i, tap] = tap_weight(tap, t)[0]
    lengths, tilts = np.empty(len(distances)), np.empty(len(distances))
    for n in range(count):
        fill_ray(
            distances,
            ray_index(spacing, distances.shape[1] - 2 * MARGIN, mesh.angles[MARGIN + n])[0],
            lengths,
            tilts,
        )
        above, length = 1.0, math.hypot(mesh.ends[0, n] - x, mesh.ends[1, n] - y)
        # The other mesh missed some detail of the boundary, which only the outer surfaces feel.
        detail = length / lengths[last + 2] - 1
        for i in range(mesh.surfaces - 1, -1, -1):
            share = 0.0
            for tap in range(TAPS):
                share += weights[i, tap] * lengths[cells[i] + tap]
            share *= (1 + detail * mesh.sizes[i] ** _FADING) / length
            # Beside a corner, interpolated surfaces can cross.
            gap = (mesh.sizes[i + 1] if i + 1 < mesh.surfaces else 1.0) - mesh.sizes[i]
            state[i * count + n] = above = min(share, above - 0.02 * gap)
    return state


@allocating_kernel
def _distances(terms: Terms) -> Doubles:
    """As the interpolant takes them: it must vanish on the axis along every ray."""
    distances = terms.distance.copy()
    for n in range(distances.shape[1]):
        offset = 0.0
        for tap in range(TAPS):
            offset += tap_weight(tap, 0.5)[0] * distances[tap, n]
        for tap in range(TAPS):
            distances[tap, n] -= offset
    return distances


@allocating_kernel
def _flux(line: Line) -> tuple[float, Doubles, Doubles]:
    """u on the axis, the polynomials of √ψ̂, and a table of ψ̂, P and F on the cells."""
    count = len(line.area)
    table, roots = np.empty((3, count)), np.empty(count + 2 * MARGIN)
    peak = fill_depths(line, table[0])
    for k in range(count):
        table[0, k] /= peak
        table[1, k], table[2, k] = line.pressure[k] / line.outer[k], line.field[k] / line.inner[k]
        roots[MARGIN + k] = math.sqrt(table[0, k])
    for k in range(MARGIN):
        roots[MARGIN - 1 - k] = -roots[MARGIN + k]
        roots[MARGIN + count + k] = roots[MARGIN + count - 1 - k]
    return peak, cell_polynomials(roots), table


@allocating_kernel
def _roughness(line: Line, psi_norm: Doubles) -> float:
    """How much of the current the surfaces pass over: the enclosed currents' sixth difference."""
    enclosed, largest = np.zeros((2, len(line.faces))), 0.0
    for k in range(len(line.field) // CELLS * CELLS):
        face = MARGIN + 1 + k // CELLS
        enclosed[0, face] += line.pressure[k]
        enclosed[1, face] += line.pressure[k] + line.field[k]
    for currents in enclosed:
        for face in range(1, len(currents)):
            currents[face] += currents[face - 1]
        continue_faces(currents, 1.0)
        for face in range(MARGIN + 1, len(currents) - MARGIN):
            level = psi_norm[(face - MARGIN) * CELLS]
            if level < _OUTERMOST:
                pairs = pair_sum(currents, face + 1, face - 1, (15.0, -6.0, 1.0), 1.0)
                # The shear divides by the surfaces' spacing, which is five times wider in the core.
                largest = max(largest, abs(pairs - 20 * currents[face]) * (0.2 + level**4))
    return largest


@entry_point
def solve_level(
    shape: tuple[Doubles, float, float],
    profiles: tuple[Any, ...],
    start: tuple[float, float, Doubles, Doubles],
    factors: Factors,
    memory: Doubles,
    surfaces: int,
    rays: int,
    goal: float,
) -> tuple[
    int, float, float, Doubles, tuple[float, float, float, Doubles, Doubles, Doubles], Factors
]:
    """Solve on one mesh. Numba takes and gives plain tuples much sooner than named ones.

    Takes the whole outline with ε and κ, a Drive, the axis, spacing and distances of Contours to
    start from, and a Jacobian to borrow. Returns the status, the lost current, the roughness, rows
    of ψ̂, P and F, the new Contours, and the last Jacobian.
    """
    problem, drive = ScaledProblem(shape[0], False, shape[1], shape[2]), Drive(*profiles)
    x, y, spacing, distances = start
    mesh = make_mesh(problem, x, y, surfaces, rays)
    line, terms = make_line(mesh, memory), make_terms(mesh)
    state = _first_state(mesh, x, y, spacing, distances)
    jacobian, rough = jacobian_of(mesh, factors), len(distances) == 0
    outcome = iterate(problem, drive, mesh, line, terms, state, jacobian, rough, goal)
    (peak, roots, table), x, y = _flux(line), state[-2], state[-1]
    contours = peak, x, y, ray_spacing(mesh.angles), _distances(terms), roots
    status = outcome.status if outcome.status != OK or is_visible(problem.outline, x, y) else HIDDEN
    factors = outcome.jacobian.bands, outcome.jacobian.inverses, outcome.jacobian.coupling
    return status, outcome.lost, _roughness(line, table[0]), table, contours, factors
