"""One Optuna study at each point, behind the one searcher that Tune takes."""

import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import optuna
from optuna.trial import TrialState
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from psiforge._src.tune.names import trial_name
from psiforge._src.tune.ranges import WORDS, first_guess
from psiforge._src.tune.study import Study, StudyPoint
from psiforge._src.tune.trials import COMPLETE, INTERRUPTED, STOPPED, Trial, TrialStore

_RANDOM_TRIALS = 4  # before Optuna's model of the results takes over
# Later trials need results to learn from. As benchmarks/search.py measures, they have enough if two
# run at once, or one for every fifty that have ended.
_FEWEST_AT_ONCE, _ENDED_PER_RUNNING = 2, 50
_STATES = {COMPLETE: TrialState.COMPLETE, STOPPED: TrialState.PRUNED}  # any other has failed


class PointSearch:
    """Optuna's view of one point. If that differs from the table, it is rebuilt from it."""

    def __init__(
        self,
        study: Study,
        point: StudyPoint,
        name: str,
        storage: optuna.storages.BaseStorage,
        earlier: list[Trial],
    ) -> None:
        self._study, self._point = study, point
        self._metrics = study.objectives
        self._name, self._storage = name, storage
        self.agree_with(earlier)
        single = len(self._metrics) == 1
        # With the seed that it had before, a resumed sampler would draw the same settings again.
        seed = zlib.crc32(f"{point.seed} {len(earlier)}".encode())
        self._search = OptunaSearch(
            self._define,
            self._metrics[0] if single else self._metrics,
            "min" if single else ["min"] * len(self._metrics),
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
            study_name=name,
            storage=storage,
        )
        self._handles: dict[int, optuna.Trial] = {}
        self._waiting = _unfinished_settings(earlier)
        if not earlier:
            self._waiting = [first_guess(point.architecture, study.ranges)]

    def agree_with(self, trials: list[Trial]) -> None:
        """Rebuild Optuna's study unless it shows these trials as the table does."""
        self.optuna = self._open()
        if [each.state for each in self.optuna.trials] != [_state(each) for each in trials]:
            optuna.delete_study(study_name=self._name, storage=self._storage)
            self.optuna = self._open()
            self.optuna.add_trials(map(self._frozen, trials))
        self.optuna.set_metric_names(self._metrics)

    def suggest(self, key: str, place: int) -> Trial:
        """The next trial, which Tune knows by `key` and which has that place in the study."""
        if self._waiting:
            settings = self._waiting.pop(0)
            self.optuna.enqueue_trial(
                {k: v for k, v in settings.items() if k in self._study.ranges}
            )
        config = self._search.suggest(key)
        assert config
        architecture, cases, budget, seed = self._point
        trial = Trial(
            name=trial_name(place, self._point.name),
            point=self._point.name,
            architecture=architecture,
            cases=cases,
            seed=seed,
            budget=config.pop("parameters", budget),
            epochs=self._study.epochs_at(self._point),
            rounds=self._study.rounds,
            **config,
        )
        self._label(trial)
        return trial

    def report(self, key: str, trial: Trial) -> None:
        step = {"training_iteration": trial.last_epoch}
        self._search.on_trial_result(key, step | {"validation_error": trial.validation_error})

    def finish(self, key: str, trial: Trial) -> None:
        """OptunaSearch marks a trial as pruned only if it ends with no result and no error."""
        self._label(trial)
        result = vars(trial) if trial.state == COMPLETE else None
        self._search.on_trial_complete(key, result, error=trial.state not in _STATES)

    def _open(self) -> optuna.Study:
        return optuna.create_study(
            storage=self._storage,
            study_name=self._name,
            directions=["minimize"] * len(self._metrics),
            load_if_exists=True,
        )

    def _define(self, handle: optuna.Trial) -> dict[str, Any]:
        self._handles[handle.number] = handle
        _draw(handle, self._study.ranges)
        return {"number": handle.number}

    def _label(self, trial: Trial) -> None:
        for key, value in _labels(trial).items():
            self._handles[trial.number].set_user_attr(key, value)

    def _frozen(self, trial: Trial) -> optuna.trial.FrozenTrial:
        _draw(drawn := optuna.trial.FixedTrial(trial.settings), self._study.ranges)
        return optuna.trial.create_trial(
            state=_state(trial),
            values=[getattr(trial, key) for key in self._metrics]
            if trial.state == COMPLETE
            else None,
            params=drawn.params,
            distributions=drawn.distributions,
            user_attrs=_labels(trial),
            intermediate_values=dict(trial.curve) if len(self._metrics) == 1 else {},
        )


class PointsInTurn(Searcher):
    """Gives the next trial to a point that has had the fewest, of those that need not wait.

    A point's trials then tend to run one after another, so that Optuna and ASHA know the earlier
    ones. `slots` tells how many trials the cluster can take just now.
    """

    def __init__(
        self,
        searches: dict[StudyPoint, PointSearch],
        trial_store: TrialStore,
        trials: int,
        slots: Callable[[], int],
    ) -> None:
        super().__init__("validation_error", "min")
        self._trial_store, self._trials, self._slots = trial_store, trials, slots
        self._started = {search: trial_store.spent_at(point) for point, search in searches.items()}
        self.running: dict[str, tuple[PointSearch, Trial]] = {}  # by Tune's id

    @property
    def remaining(self) -> int:
        """How many trials are still to start."""
        return sum(max(self._trials - started, 0) for started in self._started.values())

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        """The next trial, or None if a running one must end first."""
        if len(self.running) >= self._slots():
            return None
        running = Counter(search for search, _ in self.running.values())
        ready = [
            search
            for search, started in self._started.items()
            if started < self._trials and _may_start(started, running[search])
        ]
        if not ready:
            return None
        search = min(ready, key=self._started.__getitem__)
        self._started[search] += 1
        trial = search.suggest(trial_id, len(self._trial_store.trials) + 1)
        self.running[trial_id] = search, trial
        self._trial_store.trials.append(trial)
        self._trial_store.record(trial)
        return {"trial": trial}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The sweep's recorder ends trials, since only a callback learns why one failed."""

    def save(self, checkpoint_path: str) -> None:
        """A study resumes from its table, and never from a pickle."""


def _may_start(started: int, running: int) -> bool:
    """Whether a point can start a trial that is as well informed as on a small machine."""
    most = max(_FEWEST_AT_ONCE, (started - running) // _ENDED_PER_RUNNING)
    return started < _RANDOM_TRIALS or running < most


def _draw(handle: optuna.trial.BaseTrial, ranges: dict[str, list[Any]]) -> None:
    for name, values in ranges.items():
        if name in WORDS:
            handle.suggest_categorical(name, values)
        elif isinstance(values[0], int):
            handle.suggest_int(name, values[0], values[1], log=True)
        else:
            handle.suggest_float(name, values[0], values[1], log=True)


def _state(trial: Trial) -> TrialState:
    return _STATES.get(trial.state, TrialState.FAIL)


def _labels(trial: Trial) -> dict[str, str]:
    labels = {"name": trial.name, "state": trial.state}
    return labels | ({"reason": trial.reason} if trial.reason else {})


def _unfinished_settings(trials: list[Trial]) -> list[dict[str, Any]]:
    """The settings of interrupted trials that no later trial has taken up."""
    return [
        trial.settings
        for place, trial in enumerate(trials, 1)
        if trial.state == INTERRUPTED
        and all(later.settings != trial.settings for later in trials[place:])
    ]
