"""Solve on finer and finer meshes, until ψ, the current and the poloidal field are all resolved."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.flux_map import FluxMap
from psiforge._src.factory.equilibrium.limits import MU0
from psiforge._src.factory.mesh import nested
from psiforge._src.factory.mesh.grid import MARGIN
from psiforge._src.factory.solver import failures
from psiforge._src.factory.solver.aligned.drive import (
    FIELD_SOURCE,
    SCALE,
    SOURCES,
    Drive,
    first_memory,
)
from psiforge._src.factory.solver.aligned.drivers import Driver
from psiforge._src.factory.solver.aligned.jacobian import NO_FACTORS, Factors
from psiforge._src.factory.solver.aligned.level import first_axis, solve_level
from psiforge._src.factory.solver.aligned.radial import WEAKEST_FIELD
from psiforge._src.factory.solver.aligned.solved_map import SolvedMap, Verdict
from psiforge._src.factory.solver.iteration import ROUNDING
from psiforge._src.factory.solver.settings import DEFAULT_TOLERANCE

_FIRST_SURFACES = (12, 34)  # the second is tried if the first leads nowhere
_FIRST_RAYS, _FIRST_GOAL = 32, 1e-3
_SURFACES, _RAYS = (24, 34, 48, 68, 96, 136, 192), (64, 96, 128, 192, 288)
_ORDER = 2.0  # of the error in the number of rays; corners and rough boundaries converge no faster

# What the default tolerance allows. A looser one allows more, and a tighter one less roughness.
_CURRENT = 6e-4  # relative error of Ampère's law round the boundary
_EDGE_FIELD = 8e-3  # relative root mean square error of B_p at ψ̂ = 0.99
_ROUGHNESS, _ROUGHNESS_ORDER = 5e-3, 3.2  # which leaves about 0.01 in the shear

# Two meshes are compared on these surfaces, of which the last is for B_p, and in these directions.
_ROOTS = np.array([0.2, 0.45, 0.7, 0.88, math.sqrt(0.99)])
_ANGLES = 2 * np.pi * (np.arange(40) + 0.5) / 40
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)
_DRIFT = 0.01  # once the surfaces have moved by this share of the box, a mesh is judged again
_NO_CONTOURS = np.zeros((0, 0)), np.zeros((0, 0))
_EASED_STEPS, _SHORTEST_STEP = 20, 0.02
_ASTRAY = (failures.STALLED, failures.REVERSED, failures.NO_CURRENT, failures.HIDDEN)
_LOWER_PRESSURES = (0.5, 0.2, 0.05, 1e-3, 0.0)
_UNIFORM = Drive(SOURCES, np.array([0.0, 1.0]), np.array([[[0.0] * 4, [0, 0, 0, 1]]]))


class Level(NamedTuple):
    """The answer on one mesh."""

    status: int
    surfaces: int
    rays: int
    contours: nested.Contours
    table: Doubles  # rows of ψ̂, P and F
    memory: Doubles  # see drive.first_memory
    roughness: float
    lost: float  # the share of the current that a reversal at the edge left out
    factors: Factors  # of the last Jacobian
    error_estimate: float = math.inf
    drift: float = 0.0  # see Verdict


class Refinement:
    """One case's way up the meshes."""

    def __init__(self, driver: Driver, tolerance: float) -> None:
        self._driver, self._tolerance, boundary = driver, tolerance, driver.case.boundary
        R, _, width, height = boundary.box
        self._shape = boundary.whole_outline, width / R, height / width
        self._slack = math.sqrt(tolerance / DEFAULT_TOLERANCE)

    def flux_map(self, level: Level) -> SolvedMap:
        boundary = self._driver.case.boundary
        unit = MU0 * self._current(level) * boundary.box.R
        verdict = Verdict(level.error_estimate, self._tolerance, level.drift)
        return SolvedMap(boundary, level.contours, unit, verdict, level.factors)

    def _current(self, level: Level) -> float:
        return self._driver.case.Ip * self._driver.current(level.memory[SCALE])

    def run(self, start: FluxMap | None = None) -> tuple[Level, float]:
        """The last level, and the profile's scale or the number that a failure's message needs."""
        level = self._resumed(start) if isinstance(start, SolvedMap) else None
        # A Jacobian takes a megabyte, so only a chain of solves keeps one, which they share.
        level = level or self._attempt(1.0)._replace(factors=NO_FACTORS)
        if level.status in _ASTRAY and self._driver.holds_pressure:
            # The boundary or the pressure takes the blame only if a trial shows that it should.
            if (
                self._climb(
                    _UNIFORM, self._solve(_UNIFORM, None, _FIRST_SURFACES[-1], _FIRST_RAYS)
                ).status
                in _ASTRAY
            ):
                return level._replace(status=failures.HIDDEN), math.nan
            for share in _LOWER_PRESSURES:
                if self._attempt(share).status == failures.OK:
                    return level._replace(status=failures.PRESSURE), share
        return level, self._driver.profile_scale(level.memory[SCALE])

    def _resumed(self, start: SolvedMap) -> Level | None:
        """The answer on the mesh of an earlier one, if that mesh serves this case too."""
        rows, columns = start.contours.distances.shape
        surfaces, rays, drive = rows - 1 - 2 * MARGIN, columns - 2 * MARGIN, self._driver.drive
        if surfaces < self._driver.fewest_surfaces or start.verdict.tolerance != self._tolerance:
            return None
        level = self._solve_from(
            drive, start.contours, first_memory(), surfaces, rays, start.factors
        )
        if level.status != failures.OK or self._objection(drive, level) or self._is_rough(level):
            return None
        moves = (level.contours.distances - start.contours.distances).ravel()
        drift = start.verdict.drift + math.sqrt(moves @ moves / len(moves))
        if drift < _DRIFT and level.lost <= start.verdict.error_estimate:
            level = level._replace(error_estimate=start.verdict.error_estimate, drift=drift)
            return level if self._carries_current(level) else None
        coarser = self._solve(drive, level, _FIRST_SURFACES[0], _FIRST_RAYS)
        if coarser.status != failures.OK:
            return None
        level, resolved, _ = self._compared(drive, level, coarser)
        return level if resolved else None

    def _attempt(self, share: float) -> Level:
        for surfaces in _FIRST_SURFACES:
            level = self._climb(self._driver.eased(share), self._first_level(share, surfaces))
            if level.status not in _ASTRAY:
                break
        return level

    def _first_level(self, wanted: float, surfaces: int) -> Level:
        """If the answer is too far from a cold start, easier cases lead up to it."""
        start, reached, step = None, 0.0, 1.0
        for _ in range(_EASED_STEPS):
            share = min(reached + step, 1.0)
            level = self._solve(self._driver.eased(share * wanted), start, surfaces, _FIRST_RAYS)
            if level.status != failures.OK:
                step = (share - reached) / (2 if start else 3)
            elif share == 1:
                return level
            else:
                start, reached = level, share
            if step < _SHORTEST_STEP:
                break
        return level._replace(status=failures.STALLED) if start else level

    def _solve(self, drive: Drive, start: Level | None, surfaces: int, rays: int) -> Level:
        if start is None:
            return self._solve_from(drive, None, first_memory(), surfaces, rays)
        return self._solve_from(drive, start.contours, start.memory.copy(), surfaces, rays)

    def _solve_from(
        self,
        drive: Drive,
        start: nested.Contours | None,
        memory: Doubles,
        surfaces: int,
        rays: int,
        factors: Factors = NO_FACTORS,
    ) -> Level:
        is_first, outline = rays == _FIRST_RAYS, self._shape[0]
        last_step = self._driver.last_step * min(self._tolerance, DEFAULT_TOLERANCE)
        goal = _FIRST_GOAL if is_first else last_step
        guess = start[1:5] if start else (*first_axis(outline), *_NO_CONTOURS)
        status, lost, roughness, table, fields, factors = solve_level(
            self._shape, tuple(drive), guess, factors, memory, surfaces, rays, goal
        )
        if status == failures.UNMET and is_first:  # its error can be all that stands in the way
            status = failures.OK
        contours = nested.Contours(*fields)
        return Level(status, surfaces, rays, contours, table, memory, roughness, lost, factors)

    def _climb(self, drive: Drive, level: Level) -> Level:
        """Surfaces are added for a pedestal, and rays with them for any other error."""
        coarser, surfaces, rays = level, self._driver.fewest_surfaces, _RAYS[0]
        while level.status == failures.OK:
            if rays > level.rays:
                coarser = level
            excess = level.roughness / (_ROUGHNESS * self._slack)
            wanted = min(level.surfaces * excess ** (1 / _ROUGHNESS_ORDER), 4 * level.surfaces)
            surfaces = _at_least(_SURFACES, max(surfaces, level.surfaces, wanted))
            level = self._solve(drive, level, surfaces, rays)
            if level.status != failures.OK:
                break
            if objection := self._objection(drive, level):
                return level._replace(status=objection)
            level, resolved, coarser = self._compared(drive, level, coarser)
            if resolved:
                if not self._is_rough(level):
                    break
            elif self._tolerance <= ROUNDING:
                return level._replace(status=failures.ROUNDED)
            elif level.lost > self._tolerance and rays > _RAYS[1]:
                return level._replace(status=failures.REVERSED)
            elif rays == _RAYS[-1] or self._is_hopeless(level):
                return level._replace(status=failures.UNRESOLVED)
            else:
                rays = _at_least(_RAYS, rays + 1)
                surfaces = max(surfaces + 1, rays // 3)
        return level

    def _objection(self, drive: Drive, level: Level) -> int:
        """The status of an answer that solves the equation, and may yet be no plasma."""
        if drive.kind == FIELD_SOURCE and level.memory[SCALE] <= 0:
            return failures.REVERSED_FFPRIME
        if drive.edge_field:
            psi_norm, _, field = level.table[:, ::-1]
            gains = -level.contours.peak * np.cumsum(field * np.diff(psi_norm, prepend=1))
            gains *= self._driver.current(level.memory[SCALE]) ** 2
            if 1 + gains.min() / drive.edge_field < WEAKEST_FIELD**2:
                return failures.WEAK_FIELD
        return failures.OK

    def _is_rough(self, level: Level) -> bool:
        """Whether the current calls for more surfaces, and there are more to be had."""
        return level.roughness > _ROUGHNESS * self._slack and level.surfaces < _SURFACES[-1]

    def _compared(self, drive: Drive, level: Level, coarser: Level) -> tuple[Level, bool, Level]:
        """As `_judged`, and then the coarser level that had the last word."""
        level, resolved = self._judged(level, coarser)
        if not resolved and coarser.rays == _FIRST_RAYS:
            # That mesh may overstate the error, and a nearer one costs less than a finer.
            nearer = self._solve(drive, level, 3 * level.surfaces // 4, 3 * level.rays // 4)
            coarser = nearer if nearer.status == failures.OK else coarser
            level, resolved = self._judged(level, coarser)
        return level, resolved, coarser

    def _judged(self, level: Level, coarser: Level) -> tuple[Level, bool]:
        """The level with its error estimate, and whether ψ, B_p and the current are resolved."""
        peak = coarser.contours.peak * self._current(coarser) / self._current(level)
        flux, field = _differences(level.contours, coarser.contours._replace(peak=peak))
        gain, slack = (level.rays / coarser.rays) ** _ORDER - 1, max(self._slack, 1.0)
        level = level._replace(error_estimate=math.hypot(flux / gain, level.lost, ROUNDING))
        if not (level.error_estimate <= self._tolerance and field / gain <= _EDGE_FIELD * slack):
            return level, False
        return level, self._carries_current(level)

    def _carries_current(self, level: Level) -> bool:
        miss = self.flux_map(level).enclosed_current() / self._current(level) - 1
        return abs(miss) <= _CURRENT * max(self._slack, 1.0)

    def _is_hopeless(self, level: Level) -> bool:
        """Whether even the scheme's full order would leave the finest mesh short."""
        return level.error_estimate * (level.rays / _RAYS[-1]) ** 6 > 10 * self._tolerance


def _at_least(sizes: tuple[int, ...], wanted: float) -> int:
    return sizes[min(bisect_left(sizes, wanted), len(sizes) - 1)]


def _differences(fine: nested.Contours, coarse: nested.Contours) -> tuple[float, float]:
    """The relative L2 differences of two answers, in ψ and in its gradient near the edge."""
    s, u_x, u_y = nested.trace(_COS, _SIN, _ROOTS, *fine)
    x, y, u = fine.x + s * _COS, fine.y + s * _SIN, fine.peak * (1 - _ROOTS[:, None] ** 2)
    other = nested.sample(x.ravel(), y.ravel(), *coarse).reshape(6, *s.shape)
    flux = np.sum(s * (other[0] - u) ** 2) / np.sum(s * u * u)
    gradient = np.array([u_x[-1], u_y[-1]])
    field = np.sum((other[1:3, -1] - gradient) ** 2) / np.sum(gradient**2)
    return math.sqrt(flux), math.sqrt(field)
