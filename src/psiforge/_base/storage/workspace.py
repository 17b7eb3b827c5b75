"""The workspace: the folder that holds default outputs, and the databases that track them."""

import os
from pathlib import Path
from urllib.parse import quote, unquote

from psiforge._base.errors import InputError
from psiforge._base.storage.uri_secrets import public_part

MLFLOW_DATABASE, OPTUNA_DATABASE, ARTIFACTS = "mlflow.db", "optuna.db", "artifacts"

_DEFAULT, _SQLITE = "psiforge-runs", "sqlite:///"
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
    """Refuse a path in a Ray job's working directory, which is deleted when the job ends."""
    if _JOBS_COPY in os.path.realpath(path):
        raise InputError(
            f"{label} lies in the Ray job's working directory, which is deleted when the job ends. "
            "Give an absolute path, or a URI such as s3://bucket/folder."
        )


def tracking_server() -> str | None:
    """The user's own MLflow, which replaces the workspace's SQLite file."""
    return os.environ.get("MLFLOW_TRACKING_URI")


def sqlite_uri(file: Path) -> str:
    """The address of a database, in which SQLAlchemy would act on a bare % or ?."""
    try:
        return _SQLITE + quote(str(file), safe="/ ")
    except UnicodeEncodeError:
        raise InputError(
            f"The path {str(file.parent)!a} is not in UTF-8, which MLflow and Optuna need. Rename "
            "the folder, or set PSIFORGE_HOME to another."
        ) from None


def tracking_uri() -> str:
    """The address of MLflow's server or database. It may hold a password, so never print it."""
    uri = tracking_server() or sqlite_uri(workspace() / MLFLOW_DATABASE)
    label = f"MLFLOW_TRACKING_URI = {public_part(uri)}"
    if uri.startswith(_SQLITE):
        check_lasting(uri.removeprefix(_SQLITE), label)
    if uri.startswith("http") and {"?", "#"} & set(uri):  # MLflow adds its paths at the very end
        raise InputError(
            f"{label} goes on with ? or #, which MLflow can't use. Give the address alone, and put "
            "a token in MLFLOW_TRACKING_TOKEN, or a password in MLFLOW_TRACKING_PASSWORD."
        )
    return uri


def tracking_database() -> Path | None:
    """MLflow's SQLite file, unless a server or another kind of database takes its place."""
    if (uri := tracking_uri()).startswith(_SQLITE):
        return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).absolute()
    return None


def artifact_root() -> str | None:
    """Where MLflow is to keep its files, in place of ./mlruns. A server has its own place."""
    served = tracking_uri().startswith(("http", "databricks"))
    return None if served else (workspace() / ARTIFACTS).as_uri()


def optuna_uri() -> str:
    """The address of Optuna's database. All studies share it, so that one dashboard shows them."""
    workspace().mkdir(parents=True, exist_ok=True)
    return sqlite_uri(workspace() / OPTUNA_DATABASE)


def tensorboard_folder() -> Path:
    return workspace() / "tensorboard"
