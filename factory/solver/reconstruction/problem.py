"""Fitting a plasma to one time's measurements, with a given set of channels."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Flags, Records
from psiforge._src.factory.equilibrium.limits import LIMITS, MU0
from psiforge._src.factory.machine.channels import channels_of, plasma_equivalents
from psiforge._src.factory.machine.fit_settings import FitSettings
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.mesh.grid import Grid
from psiforge._src.factory.solver.free.edge import PLASMA
from psiforge._src.factory.solver.free.level import cells, level_of
from psiforge._src.factory.solver.reconstruction.iteration import (
    InitialGuess,
    IterationOptions,
    Outcome,
    WeightedData,
    fit_moments,
    iterate,
)
from psiforge._src.factory.solver.reconstruction.tables import (
    coil_design,
    moment_design,
    sensor_table,
    terms_of,
)

USUAL_RUNG = 1
_GOAL = 2e-4  # of the flux between the axis and the edge
_NO_NUDGE = np.empty(0)

_COARSE_GOAL, _LONGEST_STEP, _MOST_STEPS = 1e-2, 0.1, 45
# A rung, a ring's half-width over its room in the vessel, and by how much its steps are shortened.
_TRIES = ((0, 0.8, 1), (0, 1.0, 3), (1, 0.5, 2))
_FINEST_RUNG, _FEWEST_NODES = 3, 500  # A plasma of fewer nodes gets a finer mesh.
_MODEL_ERROR = 3e-4  # of the plasma's signal; the mesh's sums are no better than this
_POLOIDAL_FIELD = 0.35  # [T] round a plasma that is usual for its machine
_UNMEASURED = 3.0  # A circuit with no measurement is 0, give or take so many such plasmas.
_FAINT = 0.05  # of such a plasma; eddy currents may pass for less
_PLASMA_MOMENTS = 6  # about how many numbers the sensors can tell of a plasma
_NO_FLUX = np.empty(0, np.float32)


class Seed(NamedTuple):
    """A flux to start from, as u = ψ / (μ0 Ip) on a mesh over the machine's box."""

    grid: Grid
    flux: np.ndarray
    plasmas: Records  # of one row, whose axis is about right
    is_whole: bool = True  # or else it is the plasma's own

    def initial_guess(self, unknowns: Doubles) -> InitialGuess:
        """This flux as the kernel takes it, with first values of the unknowns."""
        ring = np.array([self.plasmas["i_axis"][0], self.plasmas["j_axis"][0], 0, 0])
        return InitialGuess(self.grid, self.flux, ring, self.is_whole, unknowns)


class MeshFit(NamedTuple):
    """The end of an iteration on one rung of the ladder."""

    rung: int
    grid: Grid
    options: IterationOptions
    outcome: Outcome
    plasmas: Records

    @property
    def is_converged(self) -> bool:
        return self.outcome.error < self.options.goal

    @property
    def seed(self) -> Seed:
        return Seed(self.grid, self.outcome.whole, self.plasmas)


class Ring(NamedTuple):
    """The current that the sensors see, found with no equilibrium."""

    Ip: float  # [A]
    error: float  # its standard deviation
    R: float  # of its centroid [m]
    Z: float
    unknowns: Doubles  # of the circuits
    residuals: Doubles  # as in an Outcome
    freedoms: Doubles


class FitProblem:
    """One time's measurements, less the channels that are `dropped`."""

    def __init__(
        self,
        machine: Machine,
        values: Doubles,
        sigma: Doubles,
        settings: FitSettings,
        dropped: tuple[int, ...] = (),
    ) -> None:
        self.machine, self.values, self.sigma = machine, values, sigma
        self.settings, self.dropped = settings, dropped
        self.terms, self._channels = terms_of(settings.basis, machine.box.R), channels_of(machine)
        self._usual_current = _POLOIDAL_FIELD * 2 * math.pi * machine.box.half_width / MU0
        self.faint_current = _FAINT * self._usual_current
        self.used: Flags = (sigma > 0) & ~np.isnan(values)
        self.used[list(dropped)] = False
        self.data = self._weighted()

    def without(self, dropped: tuple[int, ...]) -> "FitProblem":
        """The same measurements, with those channels dropped in place of the present ones."""
        return FitProblem(self.machine, self.values, self.sigma, self.settings, dropped)

    @property
    def sensor_count(self) -> int:
        return int(np.count_nonzero(self.used[self._channels.sensors]))

    def _weighted(self) -> WeightedData:
        """The rows of the linear fit, each divided by its standard deviation."""
        channels, sizes, used = self._channels, plasma_equivalents(self.machine), self.used
        known = np.where(used, self.values, 0.0)
        least = _MODEL_ERROR * min(abs(known[0]), self._usual_current) * sizes
        least[: channels.currents.stop] = 0
        weights, target = np.zeros((2, len(used) + 1))
        np.divide(1, np.maximum(self.sigma, least), out=weights[:-1], where=used)
        currents, circuits = self.values[channels.currents], weights[channels.currents]
        is_held = (self.sigma[channels.currents] == 0) & ~np.isnan(currents)
        if (is_loose := ~(is_held | used[channels.currents])).any():
            spread = _UNMEASURED * self._usual_current * sizes[channels.currents]
            circuits[is_loose] = 1 / spread[is_loose]
        design, free = coil_design(self.machine), np.flatnonzero(~is_held)
        held, unknowns = np.where(is_held, currents, 0.0), free
        target[:-1] = known
        target -= held @ design[:-1]
        if (reference := self.settings.reference_loop) is not None:
            loop = channels.flux_loops.start + self.machine.flux_loops.names.index(reference)
            weights[-1] = weights[loop] or 1 / (self._usual_current * sizes[loop])
            unknowns = np.append(free, len(currents))
        spare = max(int(np.count_nonzero(used)) - len(unknowns) - _PLASMA_MOMENTS, 1)
        return WeightedData(
            weights, target * weights, design[unknowns] * weights, free, held, float(spare)
        )

    @cached_property
    def ring(self) -> Ring:
        """Fit smooth currents that fill the vessel, which takes no iteration."""
        (design, moments), first = moment_design(self.machine), len(self.data.design)
        unknowns, residuals, freedoms, variance = fit_moments(
            self.data, design, moments[:, 0].copy()
        )
        Ip, square, height = (unknowns[first:] @ moments).tolist()
        error = math.sqrt(
            variance * max(float(residuals @ residuals) / self.data.degrees_of_freedom, 1)
        )
        R, Z = (math.sqrt(abs(square / Ip)), height / Ip) if Ip else (0, 0)
        return Ring(Ip, error, R, Z, unknowns[:first], residuals, freedoms)

    @property
    def has_plasma(self) -> bool:
        """Whether the sensors see a current, which a measured Ip must confirm if it is faint."""
        size = abs(self.ring.Ip)
        is_denied = size < self.faint_current and abs(self.values[0]) < size / 2
        return size > max(5 * self.ring.error, 2 * LIMITS["Ip"].low) and not is_denied

    def iterate(self, rung: int, start: InitialGuess, options: IterationOptions) -> MeshFit:
        """Iterate on one rung of the ladder. The result may not have converged."""
        level, plasmas = level_of(self.machine, rung), np.zeros(1, PLASMA)
        sensors = sensor_table(self.machine, rung)
        outcome = iterate(level, sensors, self.terms, self.data, options, start, plasmas)
        return MeshFit(rung, level.mesh.grid, options, outcome, plasmas)

    def options(self, goal: float = _GOAL, most_steps: int = _MOST_STEPS) -> IterationOptions:
        shifts = bool(self.settings.vertical_shift)
        return IterationOptions(self.ring.Ip, shifts, goal, most_steps, _NO_NUDGE, _LONGEST_STEP)

    def from_seed(self, seed: Seed, unknowns: Doubles | None = None) -> MeshFit | None:
        """Iterate from a flux, on a mesh that is fine enough for the plasma."""
        unknowns = self.ring.unknowns if unknowns is None else unknowns
        for rung in range(USUAL_RUNG, _FINEST_RUNG + 1):
            found = self.iterate(rung, seed.initial_guess(unknowns), self.options())
            if not found.is_converged:
                return None
            if np.count_nonzero(found.outcome.shares) > _FEWEST_NODES:
                break
            seed, unknowns = found.seed, found.outcome.unknowns
        return found

    def from_rings(self) -> MeshFit | None:
        """Iterate from a ring at the current's centroid, and then from others until one serves."""
        for rung, size, caution in _TRIES:
            mesh = level_of(self.machine, rung).mesh
            i, j = cells(mesh, np.array(self.ring.R), np.array(self.ring.Z))
            if not (0 < i < mesh.grid.nx and 0 < j < mesh.grid.ny):
                return None
            width = max(size * np.hypot(*(mesh.vessel.wall - (i, j)).T).min(), 3.0)
            ring = np.array([i, j, width, 1.4 * width])
            options = self.options(_COARSE_GOAL, caution * _MOST_STEPS // 3)
            # The shift holds an elongated plasma in place until it is nearly found.
            options = options._replace(shifts=True, longest_step=_LONGEST_STEP / caution)
            start = InitialGuess(mesh.grid, _NO_FLUX, ring, False, self.ring.unknowns)
            rough = self.iterate(rung, start, options)
            is_near = rough.outcome.error < 5 * _COARSE_GOAL
            if is_near and (found := self.from_seed(rough.seed, rough.outcome.unknowns)):
                return found
        return None
