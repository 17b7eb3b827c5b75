"""A study from start to finish, or from wherever it was left."""

import logging
import uuid
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import optuna
from mlflow.exceptions import MlflowException

from factory.errors import ServiceError, TrainingError
from factory.folders import read_versioned
from factory.storage import Location
from factory.workspace import optuna_uri, tensorboard_folder
from surrogates import tracking
from tune.job import SCRATCH, Job, Networks
from tune.optuna_store import open_store
from tune.placement import ClusterSlots
from tune.report.findings import Findings
from tune.report.page import REPORT, files_of
from tune.search import PointSearch, PointsInTurn
from tune.study import Point
from tune.sweep import sweep
from tune.trials import TABLE, Ledger
from tune.watchers.mlflow import MlflowRuns
from tune.watchers.tensorboard import TensorBoardRuns
from tune.watchers.terminal import in_terminal
from tune.winners import best_trials, crown

FORMAT_VERSION = 1
MANIFEST = "study.json"

_HEADER = {"kind": "study", "format_version": FORMAT_VERSION}


def conduct(
    networks: Networks, folder: Location, starting: AbstractContextManager[Job]
) -> dict[str, Any]:
    """`starting` is entered only if the study is unfinished."""
    study, manifest = networks.study, _read_manifest(folder)
    with ExitStack() as stack:
        job = None if manifest.get("finished") else stack.enter_context(starting)
        if job and not manifest:
            # The id tells this study from another of its name, in the stores that they share.
            manifest = _HEADER | {"id": uuid.uuid4().hex}
            manifest |= {"dataset_hash": job.data.hash, "ood_hash": job.ood.hash}
            (folder / MANIFEST).write_json(manifest)
        identity = uuid.UUID(manifest["id"]).hex
        title = f"{study.name}-{identity[:6]}"
        budget = {key: getattr(study, key) for key in ("trials", "samples", "seeds")}
        facts = {"kind": study.kind} | {key: manifest[key] for key in ("dataset_hash", "ood_hash")}
        stack.enter_context(tracking.failing_plainly(folder))
        runs = MlflowRuns(title, identity, budget | facts | study.ranges)
        with _ending(runs), _quiet_optuna():
            ledger = Ledger(folder, [runs, TensorBoardRuns(tensorboard_folder() / title)])
            searches = _searches(networks, title, ledger)
            if job:
                _run_trials(job, searches, ledger, runs)
            findings = _report(Findings(networks, ledger.trials, folder), runs)
    (folder / MANIFEST).write_json(manifest | {"finished": True})
    paths = {"path": str(folder), "report": str(folder / REPORT), "table": str(folder / TABLE)}
    return paths | {"name": title, "run_id": runs.parent, "budget": budget} | findings.summary()


def _read_manifest(folder: Location) -> dict[str, Any]:
    file = folder / MANIFEST
    return read_versioned(file, "study", FORMAT_VERSION) if file.is_file() else {}


def _searches(networks: Networks, title: str, ledger: Ledger) -> dict[Point, PointSearch]:
    study, storage = networks.study, open_store()
    return {
        point: PointSearch(study, point, f"{title}: {point.name}", storage, ledger.at(point))
        for point in networks.points
    }


def _run_trials(
    job: Job, searches: dict[Point, PointSearch], ledger: Ledger, runs: MlflowRuns
) -> None:
    study = job.networks.study
    search = PointsInTurn(searches, ledger, study.trials, ClusterSlots(job.placement))
    if search.remaining:
        with in_terminal(ledger, len(searches) * study.trials):
            sweep(job, search, ledger)
    winners = []
    for point, at_point in searches.items():
        at_point.agree_with(ledger.at(point))  # OptunaSearch hides a failure to store a result
        winners += best_trials(ledger.at(point), study.objectives)
    if waiting := [trial for trial in winners if not trial.winner]:
        crown(job, waiting, ledger, runs)


def _report(findings: Findings, runs: MlflowRuns) -> Findings:
    folder, files = findings.folder, files_of(findings)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name in (TABLE, *files):
        tracking.log_file(runs.client, runs.parent, (folder / name).read_bytes(), name)
    (folder / SCRATCH).delete()
    if not findings.winners:
        last = findings.trials[-1]
        raise TrainingError(
            f"No trial completed. The last one said: {last.reason or last.state} "
            f"{folder / TABLE} has them all."
        )
    return findings


@contextmanager
def _ending(runs: MlflowRuns) -> Iterator[None]:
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
            runs.client.set_terminated(runs.parent, status)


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
