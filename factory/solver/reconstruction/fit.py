"""The plasma that was fitted to one time's measurements, or the reason why none was."""

from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Floats, Records
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.solver.free.level import level_of
from psiforge._src.factory.solver.reconstruction.iteration import OFFSET_UNIT, SHIFT_UNIT
from psiforge._src.factory.solver.reconstruction.problem import FitProblem, MeshFit, Seed

FEWEST_SENSORS = 8
CAUSES = {
    "no plasma": "The sensors see no plasma current.",
    "few sensors": f"Fewer than {FEWEST_SENSORS} flux loops and probes have a value.",
    "stalled": (
        "The sensors see a current, but no equilibrium inside the limiter settles on it. "
        "The plasma may be forming or disrupting."
    ),
    "poor fit": (
        "No equilibrium explains the signals. Check that they are this machine's, with the flux "
        "in Wb/rad and the signs that docs/reconstruction.md gives."
    ),
}


class Failure(NamedTuple):
    """A time that has no equilibrium."""

    status: str  # one of CAUSES


class Fit(NamedTuple):
    """A fitted plasma. Fluxes are u = ψ / (μ0 Ip), at the nodes of the mesh on its rung."""

    rung: int
    own: Floats
    whole: Floats
    shares: Floats  # each node's share of Ip
    plasmas: Records  # of one row
    Ip: float  # [A]
    currents: Doubles  # [A a turn]
    coefficients: Doubles  # of the basis's terms
    offset: float  # the flux loops' common error [Wb/rad]
    shift: float  # [m]
    chi_squared: float
    freedom: float  # the expected χ²
    error: float  # the flux's change in the last step, over that between the axis and the edge
    steps: int
    faulty: tuple[int, ...]  # channels
    dropped: tuple[int, ...]  # those of them that were left out

    @classmethod
    def of(cls, problem: FitProblem, found: MeshFit, faulty: tuple[int, ...] = ()) -> "Fit":
        """The end of an iteration, with its fluxes scaled to the Ip that it found."""
        data, outcome, plasmas = problem.data, found.outcome, found.plasmas.copy()
        total, unknowns, first = outcome.shares.sum(), outcome.unknowns, len(data.design)
        plasmas["u_axis"] /= total
        plasmas["u_edge"] /= total
        plasmas["x_points"][..., 0] /= total
        currents = data.currents.copy()
        currents[data.free] = unknowns[: len(data.free)]
        counted = np.append(problem.used, has_offset := first > len(data.free))
        residuals = outcome.residuals[counted]
        return cls(
            found.rung,
            outcome.own / total,
            outcome.whole / total,
            outcome.shares / total,
            plasmas,
            found.options.Ip * float(total),
            currents,
            unknowns[first:-1],
            float(unknowns[first - 1]) * OFFSET_UNIT if has_offset else 0.0,
            float(unknowns[-1]) * SHIFT_UNIT,
            float(residuals @ residuals),
            float(outcome.freedoms[counted].sum()),
            outcome.error,
            outcome.steps,
            faulty,
            problem.dropped,
        )

    def seed(self, machine: Machine) -> Seed:
        """This plasma, as the start of another fit."""
        return Seed(level_of(machine, self.rung).mesh.grid, self.whole, self.plasmas)
