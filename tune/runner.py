"""A study from start to finish, or from wherever it was left."""

import logging
import uuid
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import optuna
from mlflow.exceptions import MlflowException

from psiforge._base.errors import ServiceError, TrainingError
from psiforge._base.storage.folders import read_versioned
from psiforge._base.storage.location import Location
from psiforge._base.storage.workspace import optuna_uri, tensorboard_folder
from psiforge._src.surrogates.tracking import runs
from psiforge._src.tune.job import SCRATCH, Job, Networks
from psiforge._src.tune.loggers.mlflow import MlflowRuns
from psiforge._src.tune.loggers.tensorboard import TensorBoardRuns
from psiforge._src.tune.loggers.terminal import in_terminal
from psiforge._src.tune.names import claim_name, study_name
from psiforge._src.tune.optuna_store import open_store
from psiforge._src.tune.placement import ClusterSlots
from psiforge._src.tune.report.findings import Findings
from psiforge._src.tune.report.page import REPORT, files_of
from psiforge._src.tune.search import PointSearch, PointsInTurn
from psiforge._src.tune.study import StudyPoint
from psiforge._src.tune.sweep import sweep
from psiforge._src.tune.trials import TABLE, TrialStore
from psiforge._src.tune.winners import best_trials, register_best

FORMAT_VERSION = 1
MANIFEST = "study.json"

_HEADER = {"kind": "study", "format_version": FORMAT_VERSION}


def run_study(
    networks: Networks, folder: Location, starting: AbstractContextManager[Job]
) -> dict[str, Any]:
    """Run what is left of a study, and report on it. Only an unfinished one enters `starting`."""
    study, manifest = networks.study, _read_manifest(folder)
    with ExitStack() as stack:
        job = None if manifest.get("finished") else stack.enter_context(starting)
        if job and not manifest:
            # The id tells this study from another of its name, in the stores that they share.
            manifest = _HEADER | {"id": uuid.uuid4().hex, "name": study_name(folder)}
            manifest |= {"dataset_hash": job.data.hash, "ood_hash": job.ood and job.ood.hash}
            (folder / MANIFEST).write_json(manifest)
        identity = uuid.UUID(manifest["id"]).hex
        # A study of release 0.1.0 keeps the names that its dashboards have already.
        is_named = "name" in manifest
        title = claim_name(manifest.get("name", f"{study.name}-{identity[:6]}"), identity)
        budget = {key: getattr(study, key) for key in ("trials", "samples", "rounds", "seeds")}
        hashes = {key: manifest[key] for key in ("dataset_hash", "ood_hash") if manifest[key]}
        facts = {"kind": study.kind} | hashes
        stack.enter_context(runs.failing_plainly(folder))
        study_runs = MlflowRuns(title, identity, budget | facts | study.ranges)
        with _ending(study_runs), _quiet_optuna():
            trial_store = TrialStore(
                folder, [study_runs, TensorBoardRuns(tensorboard_folder() / title)]
            )
            searches = _searches(networks, title, is_named, trial_store)
            if job:
                _run_trials(job, searches, trial_store, study_runs)
            findings = _report(Findings(networks, trial_store.trials, folder, title), study_runs)
    (folder / MANIFEST).write_json(manifest | {"finished": True})
    paths = {"path": str(folder), "report": str(folder / REPORT), "table": str(folder / TABLE)}
    return (
        paths | {"name": title, "run_id": study_runs.parent, "budget": budget} | findings.summary()
    )


def _read_manifest(folder: Location) -> dict[str, Any]:
    file = folder / MANIFEST
    return read_versioned(file, "study", FORMAT_VERSION) if file.is_file() else {}


def _searches(
    networks: Networks, title: str, numbered: bool, trial_store: TrialStore
) -> dict[StudyPoint, PointSearch]:
    study, storage = networks.study, open_store()
    searches = {}
    for place, point in enumerate(networks.points, 1):
        name = f"p{place} " * numbered + f"{title}: {point.name}"
        searches[point] = PointSearch(study, point, name, storage, trial_store.at(point))
    return searches


def _run_trials(
    job: Job,
    searches: dict[StudyPoint, PointSearch],
    trial_store: TrialStore,
    study_runs: MlflowRuns,
) -> None:
    study = job.networks.study
    search = PointsInTurn(searches, trial_store, study.trials, ClusterSlots(job.placement))
    if search.remaining:
        with in_terminal(trial_store, len(searches) * study.trials):
            sweep(job, search, trial_store)
    winners = []
    for point, at_point in searches.items():
        at_point.agree_with(trial_store.at(point))  # OptunaSearch hides a failure to store a result
        winners += best_trials(trial_store.at(point), study.objectives)
    if waiting := [trial for trial in winners if not trial.winner]:
        register_best(job, waiting, trial_store, study_runs)


def _report(findings: Findings, study_runs: MlflowRuns) -> Findings:
    folder, files = findings.folder, files_of(findings)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name in (TABLE, *files):
        runs.log_file(study_runs.client, study_runs.parent, (folder / name).read_bytes(), name)
    (folder / SCRATCH).delete()
    if not findings.winners:
        last = findings.trials[-1]
        raise TrainingError(
            f"No trial completed. The last one said: {last.reason or last.state} "
            f"{folder / TABLE} has them all."
        )
    return findings


@contextmanager
def _ending(study_runs: MlflowRuns) -> Iterator[None]:
    status = "FAILED"
    try:
        yield
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    except MlflowException:
        status = ""  # it would only be waited for again
        raise
    finally:
        if status:
            study_runs.client.set_terminated(study_runs.parent, status)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    except optuna.exceptions.StorageInternalError as error:
        raise ServiceError(f"Optuna cannot write {optuna_uri()}: {error.__cause__}") from None
    finally:
        optuna.logging.set_verbosity(level)
