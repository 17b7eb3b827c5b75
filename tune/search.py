"""One Optuna study at each point, behind the one searcher that Tune takes."""

import zlib
from functools import partial
from typing import Any

import optuna
from optuna.trial import TrialState
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch

from tune.ranges import WORDS, first_guess
from tune.study import Point, Study
from tune.trials import COMPLETE, INTERRUPTED, STOPPED, Ledger, Trial

_RANDOM_TRIALS = 4  # before Optuna's model of the results takes over
_STATES = {COMPLETE: TrialState.COMPLETE, STOPPED: TrialState.PRUNED}  # any other has failed


class PointSearch:
    """Optuna's view of one point. If that differs from the table, it is rebuilt from it."""

    def __init__(
        self,
        study: Study,
        point: Point,
        name: str,
        storage: optuna.storages.BaseStorage,
        earlier: list[Trial],
    ) -> None:
        self._study, self._point = study, point
        self._metrics = ["validation_error"] + (["latency_us"] if study.kind == "search" else [])
        open_study = partial(
            optuna.create_study,
            storage=storage,
            study_name=name,
            directions=["minimize"] * len(self._metrics),
            load_if_exists=True,
        )
        self.optuna = open_study()
        if [each.state for each in self.optuna.trials] != [_state(each) for each in earlier]:
            optuna.delete_study(study_name=name, storage=storage)
            self.optuna = open_study()
            self.optuna.add_trials(map(self._frozen, earlier))
        self.optuna.set_metric_names(self._metrics)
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

    def suggest(self, key: str) -> Trial:
        if self._waiting:
            settings = self._waiting.pop(0)
            self.optuna.enqueue_trial(
                {k: v for k, v in settings.items() if k in self._study.ranges}
            )
        config = self._search.suggest(key)
        assert config
        architecture, cases, budget, seed = self._point
        trial = Trial(
            point=self._point.name,
            architecture=architecture,
            cases=cases,
            seed=seed,
            budget=config.pop("parameters", budget),
            epochs=self._study.epochs_at(self._point),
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

    def winners(self) -> list[int]:
        """The number of the best trial, or those of the Pareto front."""
        numbers = [each.number for each in self.optuna.best_trials]
        return numbers if self._study.kind == "search" else numbers[:1]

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
    """Gives the next trial to a point that has had the fewest. A point's trials then tend to run
    one after another, so that Optuna and ASHA know the earlier ones."""

    def __init__(self, searches: dict[Point, PointSearch], ledger: Ledger, trials: int) -> None:
        super().__init__("validation_error", "min")
        self._searches, self._ledger = searches, ledger
        spent = {point: ledger.spent_at(point) for point in searches}
        self.turns = [point for turn in range(trials) for point in spent if spent[point] <= turn]
        self.running: dict[str, tuple[PointSearch, Trial]] = {}  # by Tune's id

    def suggest(self, trial_id: str) -> dict[str, Any]:
        search = self._searches[self.turns.pop(0)]
        trial = search.suggest(trial_id)
        self.running[trial_id] = search, trial
        self._ledger.trials.append(trial)
        self._ledger.record(trial)
        return {"trial": trial}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The sweep's recorder ends trials, since only a callback learns why one failed."""

    def save(self, checkpoint_path: str) -> None:
        """A study resumes from its table, and never from a pickle."""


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
    """Those of interrupted trials that no later trial has taken up."""
    return [
        trial.settings
        for place, trial in enumerate(trials, 1)
        if trial.state == INTERRUPTED
        and all(later.settings != trial.settings for later in trials[place:])
    ]
