"""Training runs in MLflow: the server at MLFLOW_TRACKING_URI, or SQLite in the workspace."""

import logging
import os
import shlex
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, Metric, Param, RunInfo
from mlflow.exceptions import MlflowException

from psiforge._base.progress import announce
from psiforge._base.storage.relocation import EXPERIMENT_TAGS, adopt_stray_databases, follow_move
from psiforge._base.storage.uri_secrets import public_part
from psiforge._base.storage.workspace import (
    artifact_root,
    sqlite_uri,
    tracking_database,
    tracking_server,
    tracking_uri,
)
from psiforge._src.surrogates.tracking.errors import (
    RefusedError,
    failing_plainly,
    needing_packages,
    needing_permission,
    using_artifact_store,
)
from psiforge._src.surrogates.training.history import epochs_of

LOSSES = ("train_loss", "validation_loss")

_ANOTHER_NAME = "Set MLFLOW_EXPERIMENT_NAME to a new name"


class _RetryNotice(logging.Handler):
    """Tells the user that MLflow's client is waiting for its server, which it does in silence."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith(f"Retrying (Retry(total={_RETRIES - 2},"):
            announce("MLflow does not answer. Trying again for about two minutes.")


_RETRIES = int(os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "6"))  # with doubling waits
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # two lines for each trial
logging.getLogger("urllib3.connectionpool").addHandler(_RetryNotice())
for _name in ("mlflow", "alembic"):  # they narrate every new database
    logging.getLogger(_name).setLevel(logging.WARNING)


def connect() -> MlflowClient:
    """A client of the user's MLflow, or of the workspace's database, which this keeps in order."""
    uri, database = tracking_uri(), tracking_database()
    if database and not tracking_server() and not database.exists():
        _create(database)
    try:
        with needing_packages():
            client = MlflowClient(uri, registry_uri=uri)
    except ValueError:  # which would quote a part of the address
        raise RefusedError("has no valid address. In a password, write @ as %40.") from None
    if database and database.is_file():
        follow_move(database)
    return client


def _create(database: Path) -> None:
    """Create the database as a draft, so that no other command sees half of its tables."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore  # a server needs none of it

    draft = database.with_name(f".{database.name}-draft")
    with FileLock(database.with_name(".lock-mlflow")):
        adopt_stray_databases()
        if not database.exists():
            draft.unlink(missing_ok=True)
            SqlAlchemyStore(sqlite_uri(draft), artifact_root()).engine.dispose()
            draft.rename(database)


def experiment_name() -> str:
    """The name of the experiment that holds all our runs."""
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "psiforge"


def writing_to_experiment() -> AbstractContextManager[None]:
    """For calls that a server refuses if the experiment is another user's."""
    remedy = f"{_ANOTHER_NAME}, or ask its owner to let you edit it."
    return needing_permission(f"the experiment {experiment_name()!r}", remedy)


def experiment(client: MlflowClient) -> str:
    """The id of the experiment that holds all our runs, which is created if it is new."""
    name = experiment_name()
    with writing_to_experiment():
        if not (found := client.get_experiment_by_name(name)):
            try:
                return client.create_experiment(name, artifact_root(), EXPERIMENT_TAGS)
            except MlflowException:
                if not (found := client.get_experiment_by_name(name)):  # from a rival command
                    raise
    if found.lifecycle_stage == LifecycleStage.DELETED:
        raise RefusedError(
            f"has deleted the experiment {name!r}, and keeps its name taken. {_ANOTHER_NAME}, or "
            f"restore it with: MLFLOW_TRACKING_URI={shlex.quote(public_part(tracking_uri()))} "
            f"mlflow experiments restore --experiment-id {found.experiment_id}"
        )
    return found.experiment_id


def log_run(
    client: MlflowClient,
    name: str,
    parameters: Mapping[str, Any],
    history: list[dict[str, float]],
    tags: dict[str, str] | None = None,
) -> str:
    """Start a run with its settings and loss curves, and return its id."""
    started = time.time() - sum(entry["seconds"] for entry in history)
    with writing_to_experiment():
        run = client.create_run(experiment(client), int(started * 1000), tags, name).info
    client.log_batch(run.run_id, params=[Param(key, str(each)) for key, each in parameters.items()])
    log_curves(client, run, history, (*LOSSES, "validation_error"))
    return str(run.run_id)


def log_curves(
    client: MlflowClient, run: RunInfo, history: list[dict[str, float]], keys: Sequence[str]
) -> None:
    """Log those figures of each epoch. Logging the same history again changes nothing."""
    ends = accumulate(entry["seconds"] for entry in history)
    points = [
        Metric(key, entry[key], run.start_time + int(1000 * seconds), epoch)
        for epoch, entry, seconds in zip(epochs_of(history), history, ends, strict=True)
        for key in keys
    ]
    client.log_batch(run.run_id, points)


def log_scores(client: MlflowClient, run_id: str, scores: Mapping[str, Mapping[str, Any]]) -> None:
    """Log each named Score, as metrics such as test_rel_l2_mean."""
    now = int(time.time() * 1000)
    metrics = [
        Metric(f"{label}_{metric}_{statistic}", value, now, 0)
        for label, score in scores.items()
        for metric, figures in score.items()
        if isinstance(figures, Mapping)
        for statistic, value in figures.items()
    ]
    client.log_batch(run_id, metrics)


def log_folder(client: MlflowClient, run_id: str, folder: str, path: str | None = None) -> None:
    """Store a local folder's files with a run, under that path."""
    with using_artifact_store(str(client.get_run(run_id).info.artifact_uri)):
        client.log_artifacts(run_id, folder, path)


def log_file(client: MlflowClient, run_id: str, content: bytes, name: str) -> None:
    """Store a file of that content and name with a run."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(content)
        log_folder(client, run_id, folder)


def log_report(
    name: str,
    parameters: Mapping[str, Any],
    metrics: Mapping[str, float],
    files: Mapping[str, bytes],
    report: object,
) -> str:
    """Log a finished run for a report that has been written, and return its id."""
    with failing_plainly(report):
        client = connect()
        run_id = log_run(client, f"{name} {time.strftime('%H:%M:%S')}", parameters, [])
        for key, value in metrics.items():
            client.log_metric(run_id, key, value)
        for file, content in files.items():
            log_file(client, run_id, content, file)
        client.set_terminated(run_id)
    return run_id
