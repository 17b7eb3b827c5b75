"""The one folder in which commands put what they make by default, and track it."""

import os
from pathlib import Path

_DATABASE = "mlflow.db"


def workspace() -> Path:
    return Path(os.environ.get("PSIFORGE_HOME") or "psiforge-runs").expanduser().absolute()


def tracking_server() -> str | None:
    """The user's own MLflow, which replaces the workspace's SQLite file."""
    return os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri() -> str:
    return tracking_server() or f"sqlite:///{workspace() / _DATABASE}"


def optuna_uri() -> str:
    """One store for all studies, so that one dashboard shows them."""
    workspace().mkdir(parents=True, exist_ok=True)
    return f"sqlite:///{workspace() / 'optuna.db'}"


def tensorboard_folder() -> Path:
    return workspace() / "tensorboard"


def store_exists() -> bool:
    return bool(tracking_server()) or (workspace() / _DATABASE).is_file()
