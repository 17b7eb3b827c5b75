"""Keeping the absolute paths in MLflow's database right when its workspace has moved."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote

from psiforge._base.storage.workspace import (
    ARTIFACTS,
    MLFLOW_DATABASE,
    OPTUNA_DATABASE,
    tracking_database,
    workspace,
)

EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # picks MLflow's pages

_BUSY_SECONDS = 60
_FILE = "file://"
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def follow_move(database: Path) -> None:
    """Point the database at the artifacts beside it, if it names those of an earlier place.

    A read-only one is left as it is. Its files are found with `relocated`.
    """
    with closing(_open(database)) as connection:
        try:
            with connection:  # one transaction
                for old in _earlier_roots(connection, database):
                    for table, column in _PATH_COLUMNS:
                        connection.execute(
                            f"UPDATE {table} SET {column} = :new || substr({column}, :end) "
                            f"WHERE instr({column} || '/', :old || '/') = 1",
                            {"old": old, "new": _root(database).as_uri(), "end": len(old) + 1},
                        )
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                raise


def relocated(database: Path, uri: str) -> str:
    """Where an artifact that the database names lies now."""
    with closing(_open(database)) as connection:
        for old in _earlier_roots(connection, database):
            if uri.startswith(f"{old}/"):
                return _root(database).as_uri() + uri.removeprefix(old)
    return uri


def registry_exists() -> bool:
    """Whether there is a registry to read. Asking MLflow would create an empty one."""
    adopt_stray_databases()
    database = tracking_database()
    return database is None or database.is_file()


def adopt_stray_databases() -> None:
    """Copy in the databases that version 0.1.0 put elsewhere, for a path with %20 or ? in it."""
    folder = workspace()
    database = folder / MLFLOW_DATABASE
    stray = Path(unquote(str(database).partition("?")[0]))
    if database.exists() or not os.path.isfile(stray):
        return
    with closing(_open(stray)) as connection, suppress(sqlite3.DatabaseError):
        query = "SELECT 1 FROM experiments WHERE artifact_location = ?"
        if connection.execute(query, [_root(database).as_uri()]).fetchone():
            if stray.name == MLFLOW_DATABASE:
                _copy(stray.with_name(OPTUNA_DATABASE), folder / OPTUNA_DATABASE)
            _copy(stray, database)


def _copy(source: Path, target: Path) -> None:
    if source.is_file() and not target.exists():
        draft = target.with_name(f".{target.name}-{os.getpid()}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with closing(_open(source)) as old, closing(_open(draft)) as new:
            old.backup(new)
        draft.rename(target)


def _open(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(database, timeout=_BUSY_SECONDS)


def _root(database: Path) -> Path:
    return database.with_name(ARTIFACTS)


def _earlier_roots(connection: sqlite3.Connection, database: Path) -> list[str]:
    """The URIs that the folder of artifacts beside this database had before.

    An experiment may keep its files elsewhere on purpose, so the sign of a move is that its runs'
    folders are here. One of ours that has no files anywhere belongs to its workspace too.
    """
    here, roots = _root(database), []
    experiments = connection.execute(
        "SELECT experiment_id, artifact_location, experiment_id IN "
        "(SELECT experiment_id FROM experiment_tags WHERE key = ? AND value = ?) "
        f"FROM experiments WHERE artifact_location GLOB '{_FILE}*/{ARTIFACTS}'",
        *EXPERIMENT_TAGS.items(),
    ).fetchall()
    for experiment, root, is_ours in experiments:
        there = unquote(root.removeprefix(_FILE))
        if os.path.realpath(there) == os.path.realpath(here):
            continue
        query = "SELECT run_uuid FROM runs WHERE experiment_id = ?"
        runs = [run for (run,) in connection.execute(query, [experiment])]
        are_here, are_there = (
            any(os.path.isdir(f"{folder}/{run}") for run in runs) for folder in (here, there)
        )
        if are_here or (is_ours and not are_there and database.parent == workspace()):
            roots.append(root)
    return list(dict.fromkeys(roots))
