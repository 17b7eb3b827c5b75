"""Running the trials that a study still lacks, on Ray Tune."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray import tune

from psiforge._base.errors import ServiceError
from psiforge._base.processes.privacy import environment
from psiforge._src.tune.halving import PointHalving
from psiforge._src.tune.job import Job
from psiforge._src.tune.search import PointsInTurn
from psiforge._src.tune.trials import DIVERGED, FAILED, INTERRUPTED, STOPPED, TrialStore
from psiforge._src.tune.worker import TrialWorker, failure

_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's would end the study as if all had gone well
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a trial may fail before it has an error
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # a study resumes from its table instead
}
_BY_RAYS_MONITOR = "low on memory"
_KILLED = "Its process died, as it would if the system ran out of memory."


def sweep(job: Job, search: PointsInTurn, trial_store: TrialStore) -> None:
    """Run the search's remaining trials, and record each in the store as it goes."""
    encodings = job.networks.study.ranges["encoding"]
    prepared = {encoding: job.prepare(encoding) for encoding in encodings}
    worker = tune.with_parameters(TrialWorker, job=job, prepared=prepared)
    worker.__qualname__ = TrialWorker.__name__  # which Ray's dashboard shows
    with (
        # Nothing reads Tune's own files. In the user's store, they would hold its credentials.
        tempfile.TemporaryDirectory(prefix="pf-tune-", ignore_cleanup_errors=True) as unused,
        environment(_SETTINGS),
        _quiet_tune(),
        _marking_interruption(search, trial_store),
    ):
        tune.run(
            worker,
            name="tune",
            storage_path=unused,
            search_alg=search,
            scheduler=PointHalving(trial_store.trials),
            callbacks=[_Recorder(search, trial_store)],
            num_samples=search.remaining,
            max_concurrent_trials=search.remaining,  # the searcher itself holds trials back
            resources_per_trial=tune.PlacementGroupFactory([job.placement.bundle]),
            trial_name_creator=lambda run: run.config["trial"].name,
            trial_dirname_creator=lambda run: run.trial_id,
            reuse_actors=True,
            raise_on_failed_trial=False,
            verbose=0,
        )


class _Recorder(tune.Callback):
    """Passes what Tune reports of each trial on to the store and to Optuna."""

    def __init__(self, search: PointsInTurn, trial_store: TrialStore) -> None:
        self._running, self._trial_store = search.running, trial_store

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **_: Any
    ) -> None:
        search, record = self._running[trial.trial_id]
        for key in ("parameters", "validation_error", "latency_us", "training_seconds", "settled"):
            setattr(record, key, result.get(key, getattr(record, key)))
        if "epoch" in result:
            record.checked_epochs.append(result["epoch"])
            record.validation_errors.append(result["latest_error"])
            search.report(trial.trial_id, record)
        if not result["done"]:
            self._trial_store.show(record)
        elif result.get("state") == INTERRUPTED:
            raise ServiceError(result["reason"])
        elif result.get("validation_error", 0) > 1:
            self._end(trial, DIVERGED, "Its error is larger than that of predicting no flux.")
        else:
            self._end(trial, result.get("state", STOPPED), result.get("reason"))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        message = Path(trial.error_file).read_text()
        cause = failure(message)
        if "actor is dead" in message and _BY_RAYS_MONITOR not in message:
            cause = {"state": FAILED, "reason": _KILLED}
        self._end(trial, **cause)

    def _end(self, trial: Any, state: str, reason: str | None) -> None:
        search, record = self._running.pop(trial.trial_id)
        record.state, record.reason, record.ended = state, reason, time.time()
        self._trial_store.record(record)
        search.finish(trial.trial_id, record)


@contextmanager
def _marking_interruption(search: PointsInTurn, trial_store: TrialStore) -> Iterator[None]:
    """Mark the running trials after Ctrl-C, so that no dashboard shows them as still running."""
    try:
        yield
    except tune.TuneError as error:  # which wraps whatever the recorder raises
        raise error.__context__ or error from None
    except KeyboardInterrupt:
        for key, (at_point, trial) in search.running.items():
            trial.state = INTERRUPTED
            trial_store.record(trial)
            at_point.finish(key, trial)
        raise


@contextmanager
def _quiet_tune() -> Iterator[None]:
    """Tune logs a traceback for each trial that dies, which the table records in a line."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
