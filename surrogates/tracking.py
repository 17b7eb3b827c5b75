"""Training runs in MLflow: the server at MLFLOW_TRACKING_URI, or SQLite in the workspace."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from factory.errors import ServiceError
from factory.privacy import without_credentials
from factory.progress import announce
from factory.workspace import artifact_root, tracking_server, tracking_uri, workspace
from surrogates.metrics import METRICS

_EXPERIMENT = "psiforge"
_NOT_GENERATIVE = {"mlflow.experimentKind": "custom_model_development"}  # picks MLflow's pages


class _RetryNotice(logging.Handler):
    """MLflow's client waits for its server in silence."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith(f"Retrying (Retry(total={_RETRIES - 2},"):
            announce("MLflow does not answer. Trying again for about two minutes.")


_RETRIES = int(os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "6"))  # with doubling waits
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # two lines for each trial
logging.getLogger("urllib3.connectionpool").addHandler(_RetryNotice())
for _name in ("mlflow", "alembic"):  # they narrate every new database
    logging.getLogger(_name).setLevel(logging.WARNING)


@contextmanager
def failing_plainly(safe: object = None) -> Iterator[None]:
    """A failure of MLflow becomes one line, which names the result that is safe all the same."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, RequestException) as error:
        cause = str(error).partition("\n")[0].split(" with exception ")[-1]
        kept = f" Nothing in {safe} is lost." if safe else ""
        message = f"MLflow at {tracking_uri()} failed: {cause}.{kept}"
        raise ServiceError(without_credentials(message)) from None


def connect() -> MlflowClient:
    if not tracking_server():
        workspace().mkdir(parents=True, exist_ok=True)
    return MlflowClient(tracking_uri(), registry_uri=tracking_uri())


def experiment(client: MlflowClient) -> str:
    """The id of the one that holds all our runs."""
    if found := client.get_experiment_by_name(_EXPERIMENT):
        return found.experiment_id
    return client.create_experiment(_EXPERIMENT, artifact_root(), _NOT_GENERATIVE)


def log_run(
    client: MlflowClient,
    name: str,
    parameters: Mapping[str, Any],
    history: list[dict[str, float]],
    tags: dict[str, str] | None = None,
) -> str:
    """Start a run with its settings and loss curves, and return its id."""
    clock = time.time() - sum(entry["seconds"] for entry in history)
    run_id: str = client.create_run(experiment(client), int(clock * 1000), tags, name).info.run_id
    curves = []
    for epoch, entry in enumerate(history, 1):
        clock += entry["seconds"]
        curves += [
            Metric(key, entry[key], int(clock * 1000), epoch)
            for key in ("train_loss", "validation_loss", "validation_error")
        ]
    client.log_batch(run_id, curves, [Param(key, str(value)) for key, value in parameters.items()])
    return run_id


def log_scores(client: MlflowClient, run_id: str, scores: Mapping[str, Mapping[str, Any]]) -> None:
    """Log each named result of metrics.score, as in test_rel_l2_mean."""
    now = int(time.time() * 1000)
    metrics = [
        Metric(f"{label}_{metric}_{statistic}", value, now, 0)
        for label, score in scores.items()
        for metric in METRICS
        for statistic, value in score[metric].items()
    ]
    client.log_batch(run_id, metrics)


def log_file(client: MlflowClient, run_id: str, content: bytes, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(content)
        client.log_artifacts(run_id, folder)


def log_report(
    name: str,
    parameters: Mapping[str, Any],
    metrics: Mapping[str, float],
    files: Mapping[str, bytes],
    report: object,
) -> str:
    """A finished run for a report that has been written. Returns its id."""
    with failing_plainly(report):
        client = connect()
        run_id = log_run(client, name, parameters, [])
        for key, value in metrics.items():
            client.log_metric(run_id, key, value)
        for file, content in files.items():
            log_file(client, run_id, content, file)
        client.set_terminated(run_id)
    return run_id
