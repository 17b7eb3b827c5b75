"""psiforge ui."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from factory import ray_dashboard
from factory.checks import check_whole
from factory.errors import InputError
from factory.privacy import without_credentials
from factory.progress import announce
from factory.servers import LOOPBACK, Server, free_port, running, usual_port
from factory.workspace import (
    artifact_root,
    optuna_uri,
    store_exists,
    tensorboard_folder,
    tracking_server,
    tracking_uri,
    workspace,
)

_MLFLOW_PORT, _OPTUNA_PORT, _TENSORBOARD_PORT = 5000, 8080, 6006
_REGISTRY = "/#/models"
# Unlike its command, this creates the store's tables, so that it can start before any study.
_OPTUNA = """
import sys, optuna, optuna_dashboard
optuna_dashboard.run_server(optuna.storages.RDBStorage(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
"""


@dataclass(frozen=True)
class Pages:
    addresses: dict[str, str]  # of mlflow, optuna, tensorboard and ray
    servers: list[psutil.Popen]

    def wait(self) -> None:
        """Until interrupted."""
        while all(server.poll() is None for server in self.servers):
            time.sleep(0.5)
        raise ChildProcessError(f"A server failed. See {workspace() / 'logs'}.")


@contextmanager
def ui(port: int | None = None) -> Iterator[Pages]:
    """Serve the workspace's dashboards on loopback, for as long as the `with` block lasts."""
    users, addresses, servers = urlsplit(tracking_server() or ""), {}, []
    if users.scheme in ("http", "https"):
        addresses["mlflow"] = without_credentials(tracking_server()).rstrip("/") + _REGISTRY
    else:
        port = usual_port(_MLFLOW_PORT) if port is None else _checked(port)
        addresses["mlflow"] = f"http://{LOOPBACK}:{port}{_REGISTRY}"
        servers.append(_mlflow(port))
    for name, server, usual in (
        ("optuna", _optuna, _OPTUNA_PORT),
        ("tensorboard", _tensorboard, _TENSORBOARD_PORT),
    ):
        chosen = free_port() if usual == port else usual_port(usual)
        addresses[name] = f"http://{LOOPBACK}:{chosen}"
        servers.append(server(chosen))
    with running(*servers) as processes:
        yield Pages(addresses | {"ray": ray_dashboard.address()}, processes)


def _mlflow(port: int) -> Server:
    if not store_exists():
        announce(f"{workspace()} has no models yet. For another workspace, set PSIFORGE_HOME.")
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--no-serve-artifacts"]
    command += [f"--host={LOOPBACK}", f"--port={port}"]
    command += [f"--default-artifact-root={artifact_root()}"]
    environment = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),  # in a command, others would see its password
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it would start a dozen more processes
    }
    return Server(command, _log("mlflow", port), "Uvicorn running", environment)


def _optuna(port: int) -> Server:
    command = [sys.executable, "-c", _OPTUNA, optuna_uri(), LOOPBACK, str(port)]
    return Server(command, _log("optuna", port), "Listening on")


def _tensorboard(port: int) -> Server:
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={tensorboard_folder()}"]
    command += [f"--host={LOOPBACK}", f"--port={port}", "--reload_interval=2"]
    command += ["--load_fast=false"]  # that would be one more server
    return Server(command, _log("tensorboard", port), "Press CTRL+C")


def _log(name: str, port: int) -> Path:
    return workspace() / "logs" / f"{name}-{port}.log"


def _checked(port: int) -> int:
    check_whole("port", port, 1, 65535)
    try:
        return free_port(port)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"port = {port} can't be used: {reason}. Choose another.") from None
