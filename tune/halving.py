"""ASHA, among trials that can fairly be compared."""

import math
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from psiforge._src.tune.trials import COMPLETE, STOPPED, Trial

_FIRST_RUNG = 1 / 4  # of the first round's epochs; each further one is twice as late
_SIZE_CLASSES = 2  # in each decade of parameters


def _bracket(trial: Trial) -> tuple[str, str, int]:
    """Trials compete only within a bracket, so that a search keeps its small, quick models."""
    return trial.point, trial.encoding, round(_SIZE_CLASSES * math.log10(trial.budget or 1))


class PointHalving(FIFOScheduler):
    """At a rung, a trial stops if its error is above the median of those in its bracket."""

    def __init__(self, earlier: list[Trial]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._schedulers: dict[tuple[str, str, int], ASHAScheduler] = {}
        # A resumed study is as strict as an unbroken one. But a bracket of stopped trials alone is
        # forgotten, since they could stop the one that had beaten them, and leave none to win.
        won = {_bracket(trial) for trial in earlier if trial.state == COMPLETE}
        for trial in earlier:
            if trial.state in (COMPLETE, STOPPED) and _bracket(trial) in won:
                stand_in = SimpleNamespace(trial_id=trial.name, config={"trial": trial})
                self.on_trial_add(None, stand_in)
                for epoch, error in trial.curve:
                    self.on_trial_result(
                        None, stand_in, {"epoch": epoch, "validation_error": error}
                    )

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._scheduler_of(trial.config["trial"]).on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        scheduler = self._scheduler_of(trial.config["trial"])
        return scheduler.on_trial_result(tune_controller, trial, result)

    def _scheduler_of(self, trial: Trial) -> ASHAScheduler:
        group = _bracket(trial)
        if group not in self._schedulers:
            self._schedulers[group] = ASHAScheduler(
                "epoch",
                "validation_error",
                "min",
                max_t=trial.epochs,
                grace_period=math.ceil(_FIRST_RUNG * trial.round_epochs[0]),
                reduction_factor=2,
            )
        return self._schedulers[group]
