"""psiforge ui."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil

from factory.equilibrium.limits import check_whole
from factory.errors import InputError
from factory.progress import announce
from factory.servers import LOOPBACK, free_port, running
from factory.workspace import store_exists, tracking_server, tracking_uri, workspace

_MLFLOW_PORT = 5000
_REGISTRY = "/#/models"


@dataclass(frozen=True)
class Pages:
    addresses: dict[str, str]
    servers: list[psutil.Popen]

    def wait(self) -> None:
        """Until interrupted. With no server of our own, there is nothing to wait for."""
        for server in self.servers:
            if server.wait():
                raise ChildProcessError(f"A server failed. See {workspace() / 'logs'}.")


@contextmanager
def ui(port: int | None = None) -> Iterator[Pages]:
    """Serve the workspace's registry on loopback, for as long as the `with` block lasts."""
    users = urlsplit(tracking_server() or "")
    if users.scheme in ("http", "https"):
        address = users._replace(netloc=users.netloc.rpartition("@")[2]).geturl()  # no password
        yield Pages({"mlflow": address.rstrip("/") + _REGISTRY}, [])
        return
    port = _choose_port(port)
    if not store_exists():
        announce(f"{workspace()} has no models yet. For another workspace, set PSIFORGE_HOME.")
    log = workspace() / "logs" / f"mlflow-{port}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--no-serve-artifacts"]
    command += [f"--host={LOOPBACK}", f"--port={port}"]
    command += [f"--default-artifact-root={(workspace() / 'artifacts').as_uri()}"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),  # in a command, others would see its password
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it would start a dozen more processes
    }
    with running(command, environment, log, "Uvicorn running") as server:
        yield Pages({"mlflow": f"http://{LOOPBACK}:{port}{_REGISTRY}"}, [server])


def _choose_port(port: int | None) -> int:
    if port is not None:
        check_whole("port", port, 1, 65535)
    try:
        return free_port(port or _MLFLOW_PORT)
    except OSError as error:
        if port is None:
            return free_port()
        reason = os.strerror(error.errno or 0)
        raise InputError(f"port = {port} can't be used: {reason}. Choose another.") from None
