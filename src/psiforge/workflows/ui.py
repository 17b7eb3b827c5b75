"""psiforge ui."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil

from psiforge._base.checks import check_whole
from psiforge._base.cluster import ray_dashboard
from psiforge._base.errors import InputError
from psiforge._base.processes.servers import LOOPBACK, Server, free_port, running, usual_port
from psiforge._base.progress import announce
from psiforge._base.storage.relocation import registry_exists
from psiforge._base.storage.uri_secrets import public_part
from psiforge._base.storage.workspace import optuna_uri, tracking_server, workspace
from psiforge._base.waiting import wait_until
from psiforge._src.surrogates.tracking.addresses import EXPERIMENTS_PAGE, MODELS_PAGE, RUNS_PATH
from psiforge.dashboards.serve import DASHBOARDS, READY, TOKEN_VARIABLE


@dataclass(frozen=True)
class Pages:
    """The dashboards that `ui` is serving.

    Attributes:
        addresses: The addresses of mlflow's models, its runs, optuna, tensorboard and ray. Those
            that `ui` serves itself carry the token, and open in a browser as they are.
        servers: The servers' processes.
        token: The token alone, which a program sends as a bearer token.
    """

    addresses: dict[str, str]
    servers: list[psutil.Popen]
    token: str

    def wait(self) -> None:
        """Keep serving until the program is interrupted.

        Raises:
            ChildProcessError: A server has ended.
        """
        wait_until(lambda: any(server.poll() is not None for server in self.servers), 0.5)
        raise ChildProcessError(f"A server failed. See {workspace() / 'logs'}.")


@contextmanager
def ui(port: int | None = None) -> Iterator[Pages]:
    """Serve the workspace's dashboards on loopback, for as long as a `with` block lasts.

    They are MLflow's, Optuna's and TensorBoard. Every request needs a token, which is new for each
    call. To browse them until Ctrl-C:

        with pf.ui() as pages:
            print(pages.addresses["mlflow"])
            pages.wait()

    Args:
        port: MLflow's port. By default it is 5000, or any free one if that is taken.

    Yields:
        The Pages, with their addresses and the token.

    Raises:
        InputError: The port is invalid or taken.
        ChildProcessError: A server did not start. The message names its log.
    """
    token, addresses = secrets.token_hex(24), {}
    if (users := tracking_server() or "").startswith("http"):
        server = public_part(users).rstrip("/")
        addresses = {"mlflow": f"{server}/{MODELS_PAGE}", "runs": f"{server}/{EXPERIMENTS_PAGE}"}
    ports = {name: _port(name, port) for name in DASHBOARDS if name not in addresses}
    for name, chosen in ports.items():
        page = f"{DASHBOARDS[name].path}?token={token}{DASHBOARDS[name].fragment}"
        addresses[name] = f"http://{LOOPBACK}:{chosen}{page}"
        if name == "mlflow":
            addresses["runs"] = f"http://{LOOPBACK}:{chosen}{RUNS_PATH}?token={token}"
    optuna_uri()  # refuses a workspace that can hold no database, which a server would only log
    if not (users or registry_exists()):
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
