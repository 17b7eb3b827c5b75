"""Fitting a plasma to channels of which some may be faulty.

A channel is judged by how far it lies from what all the others imply, in standard deviations of
that difference. The worst is set aside and the rest are fitted again, since one fault shows in
the residuals of its neighbours too.
"""

import math

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._src.factory.equilibrium.limits import LIMITS
from psiforge._src.factory.machine.channels import default_sigma
from psiforge._src.factory.machine.fit_settings import FAULTY
from psiforge._src.factory.solver.reconstruction.fit import FEWEST_SENSORS, Failure, Fit
from psiforge._src.factory.solver.reconstruction.problem import FitProblem, MeshFit, Seed

_MOST_FAULTY = 0.1  # of the channels; beyond it the fault lies elsewhere
_GROSS = 6.0  # With no equilibrium to judge by, a channel must be so far off to be suspected.
_DOUBTFUL = 3.0  # χ² for each degree of freedom, above which another start is tried too
_POOR = 10.0  # the same, with errors no smaller than the default ones, above which a fit fails
_MEDIAN = 0.6745  # of the size of a standard normal number


def fit_plasma(problem: FitProblem, seed: Seed | None = None) -> Fit | Failure:
    """Fit the measurements, from a flux if one is given and serves.

    Channels are set aside one by one. The fit that is `kept` lacks only those beyond the settings'
    `drop_above`; the later ones are set aside just to name them.
    """
    if problem.sensor_count < FEWEST_SENSORS:
        return Failure("few sensors")
    most = min(_MOST_FAULTY * np.count_nonzero(problem.used), problem.sensor_count - FEWEST_SENSORS)
    kept: tuple[FitProblem, MeshFit] | None = None
    is_dropping, has_guessed, limit = True, False, problem.settings.drop_above
    while True:
        found = _best(problem, seed) if problem.has_plasma else None
        if found and is_dropping:
            kept = problem, found
        if found:
            channel, distance = _worst(problem, found.outcome.residuals, found.outcome.freedoms)
            is_suspect, seed = distance > min(FAULTY, limit), found.seed
            scatter = _scatter_of_others(problem, found, distance)
            is_dropping &= is_suspect and distance > limit * scatter
        else:
            channel, distance = _worst(problem, problem.ring.residuals, problem.ring.freedoms)
            is_suspect = distance > _GROSS
        if not is_suspect or len(problem.dropped) + 1 > most:
            break
        has_guessed |= found is None
        problem = problem.without((*problem.dropped, channel))
    if kept is None:
        return Failure(_cause(problem))
    faulty = problem.dropped
    for channel in faulty if has_guessed else faulty[:-1]:
        # One that was set aside before a worse one may only have shared in its error.
        if channel in kept[0].dropped and (better := _with_channel(*kept, channel)):
            kept, faulty = better, tuple(each for each in faulty if each != channel)
    fit = Fit.of(*kept, faulty)
    if not LIMITS["Ip"].low <= abs(fit.Ip) <= LIMITS["Ip"].high or fit.Ip * kept[1].options.Ip < 0:
        return Failure("stalled")
    return Failure("poor fit") if _is_poor(kept[0], kept[1].outcome.residuals) else fit


def _best(problem: FitProblem, seed: Seed | None) -> MeshFit | None:
    """The fit from the seed, or if that is doubtful, the better of it and a cold start's."""
    found = problem.from_seed(seed) if seed else None
    if found and _misfit(found) < _DOUBTFUL * problem.data.degrees_of_freedom:
        return found
    return min(filter(None, (found, problem.from_rings())), key=_misfit, default=None)


def _misfit(found: MeshFit) -> float:
    return float(found.outcome.residuals @ found.outcome.residuals)


def _distances(problem: FitProblem, residuals: Doubles, freedoms: Doubles) -> Doubles:
    """Each channel's distance from the others. Where all of them scatter, that is allowed for."""
    distances = abs(residuals[:-1]) / np.sqrt(np.maximum(freedoms[:-1], 1e-9)) * problem.used
    if distances.max() > 3:
        distances /= max(np.median(distances[problem.used]) / _MEDIAN, 1)
    return distances


def _worst(problem: FitProblem, residuals: Doubles, freedoms: Doubles) -> tuple[int, float]:
    """The channel that is furthest from the others, and its distance."""
    distances = _distances(problem, residuals, freedoms)
    return int(distances.argmax()), float(distances.max())


def _with_channel(
    problem: FitProblem, found: MeshFit, channel: int
) -> tuple[FitProblem, MeshFit] | None:
    """The fit with a channel that was dropped, if that agrees with the others after all."""
    problem = problem.without(tuple(each for each in problem.dropped if each != channel))
    again = problem.from_seed(found.seed) if problem.has_plasma else None
    if again is None:
        return None
    distance = _distances(problem, again.outcome.residuals, again.outcome.freedoms)[channel]
    return (problem, again) if distance < min(FAULTY, problem.settings.drop_above) else None


def _scatter_of_others(problem: FitProblem, found: MeshFit, worst: float) -> float:
    """The scatter of all but the worst channel, in standard deviations, from a half up to 1."""
    variance = (_misfit(found) - worst**2) / problem.data.degrees_of_freedom
    return math.sqrt(min(max(variance, 0.25), 1))


def _is_poor(problem: FitProblem, residuals: Doubles) -> bool:
    """Whether χ² is far too large, even with errors no smaller than the default ones."""
    most = _POOR * problem.data.degrees_of_freedom
    if residuals @ residuals < most:
        return False
    lenient = default_sigma(problem.machine, problem.values) * problem.data.weights[:-1]
    return bool(((residuals[:-1] / np.fmax(lenient, 1))[problem.used] ** 2).sum() > most)


def _cause(problem: FitProblem) -> str:
    """Why there is no equilibrium. With no plasma, eddy currents alone may spoil a fit."""
    is_expected = problem.has_plasma or abs(problem.values[0]) > problem.faint_current
    if is_expected and _is_poor(problem, problem.ring.residuals):
        return "poor fit"
    return "stalled" if problem.has_plasma else "no plasma"
