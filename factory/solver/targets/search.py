"""Broyden's method over the knobs' settings, with one solve for each trial."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError, SolveError
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.equilibrium.flux_functions import poloidal_pressure
from psiforge._src.factory.equilibrium.transport_profiles import TransportProfiles
from psiforge._src.factory.solver.aligned.solved_map import drop_jacobian
from psiforge._src.factory.solver.targets.knobs import PRESSURE_TARGETS, Knob, knobs_for
from psiforge._src.factory.solver.transport_form import (
    is_given_by,
    with_current_density,
    with_scaled_pressure,
)

type Solver = Callable[[Case, Equilibrium | None], Equilibrium]  # of a case, from a start

_AIM, _PROMISED = 5e-5, 1e-3  # relative misses
_NUDGE = 0.01  # of a setting, for its derivatives
_SHORTEST_STEP, _MOST_STEPS = 5e-3, 60
_GENTLE = 0.2  # a peak pressure, over that of the poloidal field, which any current holds


class _Trial(NamedTuple):
    settings: Doubles
    misses: Doubles  # the logarithm of each value over its target
    equilibrium: Equilibrium

    @property
    def distance(self) -> float:
        return math.hypot(*self.misses)


def meet_targets(
    case: Case, targets: Mapping[str, float], solver: Solver, start: Equilibrium | None
) -> Equilibrium:
    """The equilibrium that has those values. Its case has the changed pressure and current."""
    knobs = knobs_for(targets, case)
    first = _first_solution(case, bool(targets.keys() & PRESSURE_TARGETS), solver, start)
    held = is_given_by(case, "j_parallel", "j_tor", "q")
    search = _Search(first.case if held else with_current_density(first), targets, knobs, solver)
    best = search.run(first if held else solver(search.case, first))
    if abs(best.misses).max() > _PROMISED:
        wanted, found = _listed(targets, np.zeros(len(knobs))), _listed(targets, best.misses)
        raise SolveError(
            f"{wanted} is out of reach. The nearest equilibrium that was found has {found}. "
            "Choose a target nearer to that, or change the profiles' shapes."
        )
    if start is None:
        drop_jacobian(best.equilibrium.known_map)
    return best.equilibrium


def _listed(targets: Mapping[str, float], misses: Doubles) -> str:
    pairs = zip(targets.items(), misses, strict=True)
    return " with ".join(f"{name} = {value * math.exp(miss):.4g}" for (name, value), miss in pairs)


def _first_solution(
    case: Case, free_pressure: bool, solver: Solver, start: Equilibrium | None
) -> Equilibrium:
    """Where a target sets the pressure, the given one is only a shape, and may be far too high."""
    if free_pressure and isinstance(case.profiles, TransportProfiles):
        poloidal = poloidal_pressure(case.Ip, case.boundary.box)
        peak = case.profiles.pressure.max()
        if peak > 20 * poloidal:
            return solver(with_scaled_pressure(case, _GENTLE * poloidal / peak), start)
        try:
            return solver(case, start)
        except SolveError:
            if peak <= _GENTLE * poloidal:
                raise
            case = with_scaled_pressure(case, _GENTLE * poloidal / peak)
    return solver(case, start)


class _Search:
    """The steps stay within a share of each knob's longest, which shrinks when a trial fails."""

    def __init__(
        self, case: Case, targets: Mapping[str, float], knobs: list[Knob], solver: Solver
    ) -> None:
        self.case, self._targets, self._knobs, self._solver = case, targets, knobs, solver
        self._longest = np.array([knob.longest_step for knob in knobs])
        self._furthest = np.array([knob.furthest for knob in knobs])

    def run(self, first: Equilibrium) -> _Trial:
        best = self._measured(np.zeros(len(self._knobs)), first)
        slopes, fresh, reach = None, False, math.inf
        for _ in range(_MOST_STEPS):
            if abs(best.misses).max() < _AIM or reach < _SHORTEST_STEP:
                break
            if slopes is None:
                slopes, fresh = self._slopes(best), True
            step = np.linalg.lstsq(slopes, -best.misses)[0]
            step /= max(1, (abs(step) / np.minimum(self._longest, reach)).max())
            step = np.clip(best.settings + step, -self._furthest, self._furthest) - best.settings
            trial = self._tried(best.settings + step, best) if step.any() else None
            if trial and trial.distance < best.distance:
                surprise = trial.misses - best.misses - slopes @ step
                slopes = slopes + np.outer(surprise, step) / (step @ step)
                best, fresh, reach = trial, False, 1.2 * reach
            elif trial and not fresh:
                slopes = None
            else:
                reach = abs(step).max() / 2
        return best

    def _slopes(self, at: _Trial) -> Doubles:
        """The misses' derivatives by the settings, from whichever side has an equilibrium."""
        slopes = np.zeros((len(self._knobs), len(self._knobs)))
        for n, way in enumerate(np.eye(len(self._knobs))):
            for nudge in (-_NUDGE, _NUDGE):
                if trial := self._tried(at.settings + nudge * way, at):
                    slopes[:, n] = (trial.misses - at.misses) / nudge
                    break
        return slopes

    def _tried(self, settings: Doubles, near: _Trial) -> _Trial | None:
        try:
            case = self.case
            for knob, setting in zip(self._knobs, settings.tolist(), strict=True):
                case = knob.turned(case, setting)
            return self._measured(settings, self._solver(case, near.equilibrium))
        except SolveError, InputError:  # such as an Ip beyond its limits, or a field too weak
            return None

    def _measured(self, settings: Doubles, equilibrium: Equilibrium) -> _Trial:
        ratios = np.array([getattr(equilibrium, n) / value for n, value in self._targets.items()])
        if not (ratios > 0).all():
            raise InputError("The pressure is zero, so no scale of it can meet a target. Give one.")
        return _Trial(settings, np.log(ratios), equilibrium)
