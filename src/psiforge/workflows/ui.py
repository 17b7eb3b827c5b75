"""psiforge ui."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil

from psiforge._base.checks import check_whole
from psiforge._base.cluster import ray_dashboard
from psiforge._base.errors import InputError
from psiforge._base.processes.servers import LOOPBACK, Server, free_port, running, usual_port
from psiforge._base.progress import announce
from psiforge._base.storage.relocation import adopt_stray_databases
from psiforge._base.storage.uri_secrets import public_part
from psiforge._base.storage.workspace import optuna_uri, store_exists, tracking_server, workspace
from psiforge.dashboards.serve import DASHBOARDS, READY, TOKEN_VARIABLE


@dataclass(frozen=True)
class Pages:
    addresses: dict[str, str]  # of mlflow, optuna, tensorboard and ray; ours carry the token
    servers: list[psutil.Popen]
    token: str  # for a program, which sends it as a bearer token

    def wait(self) -> None:
        """Until interrupted."""
        while all(server.poll() is None for server in self.servers):
            time.sleep(0.5)
        raise ChildProcessError(f"A server failed. See {workspace() / 'logs'}.")


@contextmanager
def ui(port: int | None = None) -> Iterator[Pages]:
    """Serve the workspace's dashboards on loopback, for as long as the `with` block lasts.

    Every request needs a token, which is new for each call. `port` is MLflow's.
    """
    token, addresses = secrets.token_hex(24), {}
    if (users := tracking_server() or "").startswith("http"):
        addresses["mlflow"] = f"{public_part(users).rstrip('/')}/{DASHBOARDS['mlflow'].fragment}"
    ports = {name: _port(name, port) for name in DASHBOARDS if name not in addresses}
    for name, chosen in ports.items():
        page = f"{DASHBOARDS[name].path}?token={token}{DASHBOARDS[name].fragment}"
        addresses[name] = f"http://{LOOPBACK}:{chosen}{page}"
    optuna_uri()  # refuses a workspace that can hold no database, which a server would only log
    adopt_stray_databases()
    if not store_exists():
        announce(f"{workspace()} has no models yet. For another workspace, set PSIFORGE_HOME.")
    with running(*(_server(name, chosen, token) for name, chosen in ports.items())) as processes:
        yield Pages(addresses | {"ray": ray_dashboard.address()}, processes, token)


def _port(name: str, for_mlflow: int | None) -> int:
    if name == "mlflow" and for_mlflow is not None:
        return _checked(for_mlflow)
    usual = DASHBOARDS[name].port
    return free_port() if usual == for_mlflow else usual_port(usual)


def _server(name: str, port: int, token: str) -> Server:
    # With -P, a file in the current folder can't stand in for a module.
    command = [sys.executable, "-P", "-m", "psiforge.dashboards.serve", name, str(port)]
    log = workspace() / "logs" / f"{name}-{port}.log"
    return Server(command, log, READY, {TOKEN_VARIABLE: token})  # anyone can read a command line


def _checked(port: int) -> int:
    check_whole("port", port, 1, 65535)
    try:
        return free_port(port)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"port = {port} can't be used: {reason}. Choose another.") from None
