"""How good a search is on clusters of each size: real Optuna, with made-up errors and durations."""

import heapq
import math
import warnings
from typing import NamedTuple

import numpy as np
import optuna

from psiforge._src.tune.search import PointSearch, PointsInTurn
from psiforge._src.tune.study import Study, StudyPoint
from psiforge._src.tune.trials import COMPLETE, Trial, TrialStore

_SEEDS = {24: 400, 100: 60, 300: 20}  # for each number of trials


class Outcome(NamedTuple):
    best: float  # the lowest error
    duration: float  # in those of an average trial


class _Unsaved(TrialStore):
    def __init__(self) -> None:
        self.trials = []

    def record(self, trial: Trial) -> None:
        """A simulation keeps no table."""


def searched(seed: int, slots: int, trials: int = 24) -> Outcome:
    """Search a bowl over the logarithms of rate and batch, whose lowest point the seed places."""
    ranges = {"learning_rate": [1e-5, 1e-1], "batch_size": [10, 100_000]}
    study, point = (
        Study.load("quick", trials=trials, ranges=ranges),
        StudyPoint("cnn", 6000, None, seed),
    )
    random = np.random.default_rng(seed)
    lowest = np.array([-3, 3]) + random.uniform(-1.2, 1.2, 2)
    search = PointSearch(study, point, "bowl", optuna.storages.InMemoryStorage(), [])
    turns = PointsInTurn({point: search}, _Unsaved(), trials, lambda: slots)
    ending: list[tuple[float, str]] = []
    now, best = 0.0, math.inf
    for _ in range(trials):
        while turns.suggest(key := str(turns.remaining)):
            heapq.heappush(ending, (now + random.uniform(0.5, 1.5), key))
        now, key = heapq.heappop(ending)
        trial = turns.running.pop(key)[1]
        error = float(np.square(np.log10([trial.learning_rate, trial.batch_size]) - lowest).sum())
        trial.state, trial.validation_error, best = COMPLETE, error, min(best, error)
        search.finish(key, trial)
    return Outcome(best, now)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    for trials, seeds in _SEEDS.items():
        for slots in (1, 2, 1000):
            best, duration = np.array([searched(seed, slots, trials) for seed in range(seeds)]).T
            mean, margin = np.log10(best).mean(), np.log10(best).std() / math.sqrt(seeds)
            print(
                f"{trials} trials, {slots} slots: log10 of the best error {mean:.2f} ± "
                f"{margin:.2f}, in the time of {duration.mean():.0f} trials"
            )


if __name__ == "__main__":
    main()
