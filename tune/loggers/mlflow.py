"""A study in MLflow: a parent run, with a child run for each trial."""

import time
from typing import Any

from mlflow.entities import Metric, Param, Run, RunTag

from psiforge._src.surrogates.tracking import runs
from psiforge._src.tune.names import with_state
from psiforge._src.tune.trials import COMPLETE, INTERRUPTED, RUNNING, STOPPED, TEST_ERRORS, Trial

_STATUSES = {COMPLETE: "FINISHED", STOPPED: "KILLED", INTERRUPTED: "KILLED"}  # or else FAILED
_PARENT, _STUDY, _TRIAL = "mlflow.parentRunId", "study", "trial"


class MlflowRuns:
    """A study's runs. They are found by their tags, so that it continues in any MLflow."""

    def __init__(self, title: str, identity: str, parameters: dict[str, Any]) -> None:
        self.client = runs.connect()
        self._experiment = runs.experiment(self.client)
        found = self._search(_STUDY, identity)
        tags = {_STUDY: identity}
        self.parent: str = (
            found[0].info.run_id
            if found
            else runs.log_run(self.client, title, parameters, [], tags)
        )
        self.client.update_run(self.parent, "RUNNING", title)
        children = self._search(_PARENT, self.parent)
        self._runs = {run.data.tags[_TRIAL]: run.info.run_id for run in children}
        self._shown = {run.data.tags[_TRIAL]: run.data.tags.get("state") for run in children}
        self._logged: dict[str, int] = {}  # how much of each running trial's curve

    def run_of(self, trial: Trial) -> str:
        """The id of a trial's run, which is created if it is new."""
        if trial.name not in self._runs:
            tags = {_PARENT: self.parent, _TRIAL: trial.name, "point": trial.point}
            run = self.client.create_run(
                self._experiment, int(1000 * trial.started), tags, trial.name
            )
            facts = trial.settings | {
                key: getattr(trial, key) for key in ("architecture", "cases", "epochs", "seed")
            }
            parameters = [
                Param(key, str(value)) for key, value in facts.items() if value is not None
            ]
            self.client.log_batch(run.info.run_id, params=parameters)
            self._runs[trial.name] = run.info.run_id
        return self._runs[trial.name]

    def show(self, trial: Trial) -> None:
        state = "winner" if trial.winner else trial.state
        if state != RUNNING and self._shown.get(trial.name) == state:
            return
        run, now = self.run_of(trial), int(1000 * time.time())
        ended_before = self._shown.get(trial.name) not in (None, RUNNING)
        points = [] if ended_before else trial.curve[self._logged.get(trial.name, 0) :]
        metrics = [Metric("validation_error", error, now, epoch) for epoch, error in points]
        tags = [RunTag("state", state)] + ([RunTag("reason", trial.reason)] if trial.reason else [])
        if state != RUNNING:
            for key in ("parameters", "latency_us", "training_seconds", *TEST_ERRORS):
                if (value := getattr(trial, key)) is not None:
                    metrics.append(Metric(key, value, now, 0))
            name = trial.name if state == COMPLETE else with_state(trial.name, state)
            self.client.update_run(run, name=name)
            ended = int(1000 * (trial.ended or trial.started))
            self.client.set_terminated(run, _STATUSES.get(trial.state, "FAILED"), ended)
        self.client.log_batch(run, metrics, tags=tags)
        self._shown[trial.name], self._logged[trial.name] = state, len(trial.checked_epochs)

    def _search(self, tag: str, value: str) -> list[Run]:
        query = f"tags.`{tag}` = '{value}'"  # only ever ids of our own making
        return list(self.client.search_runs([self._experiment], query, max_results=50_000))
