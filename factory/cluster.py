"""Joining or starting a Ray cluster.

Ray is imported only once it is needed: that takes a second, and bad input must not wait for it.
"""

import logging
import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from factory.errors import ServiceError
from factory.privacy import embedded_ray_settings, environment
from factory.ray_dashboard import published_dashboard
from factory.servers import LOOPBACK
from factory.signals import stop_postponed
from factory.workspace import workspace

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_CONNECT_SECONDS = _STOP_SECONDS = 10
_OBJECT_STORE_BYTES = 1 << 30  # tasks write their own files, so little passes through it
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray remembers the first it sees


@contextmanager
def ray_cluster(dashboard: bool = False) -> Iterator[None]:
    """Use the caller's Ray, or the one at RAY_ADDRESS, or else start one for the block.

    That one has a dashboard only on request, since it takes a dozen processes.
    """
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            with stop_postponed():  # an interrupted start ends in a crash
                _connect(stack, dashboard)
        try:
            yield
        except ray.exceptions.RayError as error:
            raise ServiceError(f"Ray failed: {last_line(error)}") from error


def last_line(error: BaseException) -> str:
    """Ray's messages hold a worker's whole traceback."""
    lines = str(getattr(error, "cause", error)).strip().splitlines()
    return lines[-1].strip() if lines else type(error).__name__


def _connect(stack: ExitStack, dashboard: bool) -> None:
    import ray

    # Ray would answer SIGTERM with an abort or a silent exit, and drop our handler as it stops.
    _switch(stack, ray._private.ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)
    _switch(stack, ray._private.utils, "set_sigterm_handler", lambda handler: None)
    address = os.environ.get("RAY_ADDRESS")
    try:
        if address:
            stack.callback(ray.shutdown)
            _join(address)
        else:
            _start_embedded(stack, dashboard)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        which = f"join the Ray cluster at RAY_ADDRESS = {address}" if address else "start Ray"
        raise ServiceError(f"Cannot {which}: {' '.join(str(error).split())}") from error


def _switch(stack: ExitStack, module: ModuleType, name: str, value: object) -> None:
    """A variable would come too late, since a user's program may have imported Ray long ago."""
    stack.callback(setattr, module, name, getattr(module, name))
    setattr(module, name, value)


def _join(address: str) -> None:
    import ray

    if address.startswith("http"):
        raise ValueError("that is its dashboard. Use ray job submit, or its head's HOST:6379.")
    if "://" not in address and ":" in address:  # Ray would wait for it, for many minutes
        host, _, port = address.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    ray.init(**_QUIET)


def _start_embedded(stack: ExitStack, dashboard: bool) -> None:
    import ray

    # Not in the workspace or TMPDIR, since a socket's path must be short.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    temporary = tempfile.TemporaryDirectory(prefix="pf-", dir=parent, ignore_cleanup_errors=True)
    scratch = Path(stack.enter_context(temporary))
    settings, users_home = embedded_ray_settings(scratch), {"HOME": str(Path.home())}
    stack.callback(_keep_logs, scratch / "session_latest", workspace() / "logs")
    stack.enter_context(environment(settings | {"RAY_AUTH_TOKEN": _TOKEN}))
    _switch(stack, ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)
    stack.callback(_stop_embedded, scratch)
    port = stack.enter_context(published_dashboard(_TOKEN)) if dashboard else None
    ray.init(
        address="local",
        include_dashboard=dashboard,
        dashboard_host=LOOPBACK,
        dashboard_port=port,
        object_store_memory=_OBJECT_STORE_BYTES,
        _temp_dir=str(scratch),
        runtime_env={
            "env_vars": users_home,  # our own code needs it, for credentials and compiled kernels
            "worker_process_setup_hook": "factory.garbage.collect_rarely",
        },
        **_QUIET,
    )
    os.environ.update(users_home)


def _stop_embedded(scratch: Path) -> None:
    """Ray forgets what an interrupted start has started, and kills a raylet that is slow to stop,
    whose agents would then live on for a minute."""
    import ray

    children = psutil.Process().children()

    def its_processes() -> Iterator[psutil.Process]:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                if str(scratch) in " ".join(child.cmdline()):
                    if not ray.is_initialized():
                        child.suspend()  # or it might start another just now
                    yield from [child, *child.children(recursive=True)]

    family = list(its_processes())
    try:
        ray.shutdown()
    finally:
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        psutil.wait_procs([each for each in family if each in children], timeout=_STOP_SECONDS)


def _keep_logs(session: Path, folder: Path) -> None:
    with suppress(OSError):  # losing logs must not fail, or hide the failure of, the work itself
        shutil.copytree(session / "logs", folder / session.resolve().name)
