"""The one folder in which commands put what they make by default, and track it."""

import os
from pathlib import Path

from factory.errors import InputError

_DATABASE, _DEFAULT, _SQLITE = "mlflow.db", "psiforge-runs", "sqlite:///"
_JOBS_COPY = f"{os.sep}runtime_resources{os.sep}working_dir_files{os.sep}"


def results_home() -> str:
    """Where outputs go by default. This may be a URI."""
    home = os.environ.get("PSIFORGE_HOME", "")
    return home if "://" in home else str(workspace())


def workspace() -> Path:
    """Where the databases and logs are. This is always a local folder."""
    home = os.environ.get("PSIFORGE_HOME", "")
    if not home or "://" in home:
        return (Path.home() if _JOBS_COPY in os.getcwd() else Path.cwd()) / _DEFAULT
    check_lasting(folder := Path(home).expanduser().absolute(), f"PSIFORGE_HOME = {home}")
    return folder


def check_lasting(path: str | Path, label: str) -> None:
    if _JOBS_COPY in os.path.realpath(path):
        raise InputError(
            f"{label} lies in the Ray job's working directory, which is deleted when the job ends. "
            "Give an absolute path, or a URI such as s3://bucket/folder."
        )


def tracking_server() -> str | None:
    """The user's own MLflow, which replaces the workspace's SQLite file."""
    return os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri() -> str:
    uri = tracking_server() or f"{_SQLITE}{workspace() / _DATABASE}"
    if uri.startswith(_SQLITE):
        check_lasting(uri.removeprefix(_SQLITE), f"MLFLOW_TRACKING_URI = {uri}")
    return uri


def artifact_root() -> str | None:
    """For MLflow's files. A server has a place of its own, and a database would take ./mlruns."""
    served = tracking_uri().startswith(("http", "databricks"))
    return None if served else (workspace() / "artifacts").as_uri()


def optuna_uri() -> str:
    """One store for all studies, so that one dashboard shows them."""
    workspace().mkdir(parents=True, exist_ok=True)
    return f"{_SQLITE}{workspace() / 'optuna.db'}"


def tensorboard_folder() -> Path:
    return workspace() / "tensorboard"


def store_exists() -> bool:
    return bool(tracking_server()) or (workspace() / _DATABASE).is_file()
