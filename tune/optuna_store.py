"""The workspace's Optuna database, which all of its studies and `psiforge ui` share."""

import optuna
from filelock import FileLock

from psiforge._base.storage.workspace import optuna_uri, workspace

_BUSY_SECONDS = 60  # for which a write waits for another command's


def open_store() -> optuna.storages.RDBStorage:
    """Open the database, and create it if this is the workspace's first study."""
    uri = optuna_uri()
    # Optuna looks for each table and then creates it, which fails if another command is between.
    with FileLock(workspace() / ".lock-optuna"):
        return optuna.storages.RDBStorage(uri, {"connect_args": {"timeout": _BUSY_SECONDS}})
