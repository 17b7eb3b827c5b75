"""A study from start to finish, or from wherever it was left."""

import logging
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna

from factory.errors import TrainingError
from factory.storage import Location, read_versioned
from factory.workspace import optuna_uri, tensorboard_folder
from surrogates import tracking
from tune.job import SCRATCH, Job
from tune.report.findings import Findings
from tune.report.page import REPORT, files_of
from tune.search import PointSearch, PointsInTurn
from tune.sweep import sweep
from tune.trials import TABLE, Ledger
from tune.watchers.mlflow import MlflowRuns
from tune.watchers.tensorboard import TensorBoardRuns
from tune.watchers.terminal import in_terminal
from tune.winners import crown

FORMAT_VERSION = 1
MANIFEST = "study.json"


def conduct(job: Job) -> dict[str, Any]:
    study, folder = job.networks.study, job.folder
    identity = _identity(folder)
    title = f"{study.name}-{identity[:6]}"
    budget = {key: getattr(study, key) for key in ("trials", "samples", "seeds")}
    facts = {"kind": study.kind, "dataset_hash": job.data.hash, "ood_hash": job.ood.hash}
    runs = MlflowRuns(title, identity, budget | facts | study.ranges)
    with _ending(runs), _quiet_optuna():
        ledger = Ledger(folder, [runs, TensorBoardRuns(tensorboard_folder() / title)])
        _run_trials(job, title, ledger, runs)
        findings = Findings(job.networks, ledger.trials, folder)
        files = files_of(findings)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        for name in (TABLE, *files):
            tracking.log_file(runs.client, runs.parent, (folder / name).read_bytes(), name)
        (folder / SCRATCH).delete()
        if not findings.winners:
            raise TrainingError(
                f"No trial completed. The last one said: {ledger.trials[-1].reason} "
                f"{folder / TABLE} has them all."
            )
    paths = {"path": str(folder), "report": str(folder / REPORT), "table": str(folder / TABLE)}
    return paths | {"name": title, "run_id": runs.parent, "budget": budget} | findings.summary()


def _run_trials(job: Job, title: str, ledger: Ledger, runs: MlflowRuns) -> None:
    study, storage = job.networks.study, optuna.storages.RDBStorage(optuna_uri())
    searches = {
        point: PointSearch(study, point, f"{title}: {point.name}", storage, ledger.at(point))
        for point in job.networks.points
    }
    search = PointsInTurn(searches, ledger, study.trials)
    if search.turns:
        with in_terminal(ledger, len(searches) * study.trials):
            sweep(job, search, ledger)
    winners = [ledger.at(point)[n] for point, each in searches.items() for n in each.winners()]
    if waiting := [trial for trial in winners if not trial.winner]:
        crown(job, waiting, ledger, runs)


def _identity(folder: Location) -> str:
    """What tells this study from another of its name, in the stores that they share."""
    file = folder / MANIFEST
    if not file.is_file():
        file.write_json({"kind": "study", "format_version": FORMAT_VERSION, "id": uuid.uuid4().hex})
    return uuid.UUID(read_versioned(file, "study", FORMAT_VERSION)["id"]).hex


@contextmanager
def _ending(runs: MlflowRuns) -> Iterator[None]:
    status = "FAILED"
    try:
        yield
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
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
    finally:
        optuna.logging.set_verbosity(level)
