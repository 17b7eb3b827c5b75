"""How far a reconstruction may be from the truth, given its channels' errors and its prior.

Noise moves a fit's unknowns along the columns of the inverse of its Cholesky factor. The fit is
nudged along each, and iterated until the flux has followed. The changes then add in squares.
"""

import math
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.flux_map import Field
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.solver.free.level import level_of, positions
from psiforge._src.factory.solver.reconstruction.fit import Fit
from psiforge._src.factory.solver.reconstruction.problem import FitProblem, MeshFit
from psiforge._src.factory.solver.reconstruction.tables import PSI_NORM

_STEP, _GOAL = 4e-3, 1.5e-4  # of the flux between the axis and the edge
_VACUUM_FIELDS = 5  # The circuits' errors make so many fields that matter within a plasma.
_RAYS = np.exp(2j * np.pi * (np.arange(40) + 0.5) / 40)
_LEVELS = np.array([0.25, 0.6, 0.85, 0.95, 0.99])  # of ψ̂


class ErrorBars(NamedTuple):
    """Standard deviations. The last three are those of logarithms."""

    R_axis: float
    Z_axis: float
    beta_p: float
    li1: float
    li3: float
    q95: float


def error_bars_of(problem: FitProblem, fit: Fit) -> ErrorBars:
    """A fit's standard deviations.

    They are NaN if a nudged plasma cannot be followed, as beside a jump to another shape.
    """
    seed = fit.seed(problem.machine)
    options = problem.options(_GOAL / 6)._replace(Ip=fit.Ip)
    for rung in (fit.rung - 1, fit.rung):  # Changes need no fine mesh.
        centre = problem.iterate(rung, seed.initial_guess(problem.ring.unknowns), options)
        if centre.outcome.error < _GOAL:
            quantities = _quantities(problem, centre)
            changes = [_change(problem, centre, quantities, n) for n in _nudges(problem, centre)]
            if np.isfinite(deviations := np.linalg.norm(changes, axis=0)).all():
                # Signals that miss by more than their stated errors have larger errors.
                scale = math.sqrt(max(fit.chi_squared / max(fit.freedom, 1), 1))
                return ErrorBars(*(scale * deviations).tolist())
    return ErrorBars(*[math.nan] * len(ErrorBars._fields))


def _nudges(problem: FitProblem, centre: MeshFit) -> Doubles:
    """Independent changes of the unknowns by one standard deviation, as rows."""
    outcome, data = centre.outcome, problem.data
    size, first = len(outcome.unknowns) - (not centre.options.shifts), len(data.design)
    nudges = np.linalg.inv(outcome.factor[:size, :size])
    # The first rows change the circuits alone.
    coils = level_of(problem.machine, centre.rung).coils[:, outcome.shares != 0][data.free]
    fluxes = nudges[:first, : len(data.free)] @ (coils - coils.mean(1, keepdims=True))
    strongest = np.linalg.eigh(fluxes @ fluxes.T)[1][:, -_VACUUM_FIELDS:]
    return np.vstack([strongest.T @ nudges[:first], nudges[first:]])


def _change(problem: FitProblem, centre: MeshFit, quantities: Doubles, nudge: Doubles) -> Doubles:
    """The quantities' change for a nudge, from one that is small enough to be linear."""
    start, options = (
        centre.seed.initial_guess(centre.outcome.unknowns),
        centre.options._replace(goal=_GOAL),
    )
    trial = problem.iterate(centre.rung, start, options._replace(most_steps=1, nudge=nudge / 10))
    step = min(_STEP / 10 / trial.outcome.error, 30) if trial.outcome.error > 0 else 0.01
    for signed in (step, -step):
        moved = problem.iterate(centre.rung, start, options._replace(nudge=signed * nudge))
        if moved.is_converged:
            return (_quantities(problem, moved) - quantities) / signed
    return quantities * math.nan


def _quantities(problem: FitProblem, found: MeshFit) -> Doubles:
    """What ErrorBars is of, up to constant factors, by rough sums whose errors cancel."""
    outcome, plasma, box = found.outcome, found.plasmas[0], problem.machine.box
    mesh, unit = level_of(problem.machine, found.rung).mesh, found.options.Ip
    above = outcome.whole - np.float32(plasma["u_edge"])
    depth, total = plasma["u_axis"] - plasma["u_edge"], float(outcome.shares.sum(dtype=np.float64))
    R_axis, Z_axis = map(float, positions(mesh, plasma["i_axis"], plasma["j_axis"]))
    reach = 2 * (box.half_width * _RAYS.real + 1j * box.half_height * _RAYS.imag)
    dR, dZ = reach.real, reach.imag
    s, u_R, u_Z = Field(box, mesh.grid, above, 1.0).trace((R_axis, Z_axis), dR, dZ, _LEVELS)
    sector = 8 * np.pi * box.half_width * box.half_height / len(_RAYS)  # dA = sector s ds
    volumes = 2 * np.pi * sector * (R_axis * s**2 / 2 + dR * s**3 / 3).sum(1)
    q95 = (s / ((R_axis + s * dR) * abs(u_R * dR + u_Z * dZ)))[-2].sum()
    edge = s[-1] * reach
    perimeter, volume = abs(edge - np.roll(edge, 1)).sum(), volumes[-1]
    count, first = problem.terms.pressure_count, len(problem.data.design)
    slopes = outcome.unknowns[first : first + count] @ problem.terms.tables[:count] / box.R
    enclosed = np.interp(PSI_NORM, np.append(0, _LEVELS), np.append(0, volumes))
    pressure = MU0 * unit * depth * np.trapezoid(enclosed * slopes, PSI_NORM) / volume
    beta_p = 2 * pressure * perimeter**2 / (MU0 * (unit * total) ** 2)
    energy = np.dot(above, outcome.shares.astype(np.float64)) / total**2
    R0 = R_axis + (edge.real.max() + edge.real.min()) / 2
    logarithms = np.log([energy * perimeter**2 / volume, energy / R0, q95])
    return np.array([R_axis, Z_axis, beta_p, *logarithms])
