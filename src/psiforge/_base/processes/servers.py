"""Servers that we start on loopback, and stop again with all their processes."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from psiforge._base.waiting import wait_until

LOOPBACK = "127.0.0.1"

_START_SECONDS, _STOP_SECONDS = 120, 10


@dataclass(frozen=True)
class Server:
    """A command that serves until it is stopped, and the file that gets its output."""

    command: list[str]
    log: Path
    ready: str  # what its log says once it serves
    environment: dict[str, str] = field(default_factory=dict)  # added to this process's own

    def start(self) -> psutil.Popen:
        environment = os.environ | self.environment | {"PYTHONUNBUFFERED": "1"}
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("w") as log:
            return psutil.Popen(self.command, env=environment, stdout=log, stderr=subprocess.STDOUT)

    def await_start(self, process: psutil.Popen) -> None:
        """Wait until the process serves. Raises ChildProcessError if it ends or takes too long."""

        def serves() -> bool:
            return self.ready in self.log.read_text()

        wait_until(lambda: serves() or process.poll() is not None, 0.05, _START_SECONDS)
        if not serves():
            raise ChildProcessError(f"A server did not start. {self.log} says why.")


def free_port(port: int = 0) -> int:
    """Check that a port is free, or by default find one. Raises OSError if it is taken."""
    with socket.create_server((LOOPBACK, port)) as probe:
        return probe.getsockname()[1]


def usual_port(port: int) -> int:
    """The given port if it is free, and otherwise any that is."""
    try:
        return free_port(port)
    except OSError:
        return free_port()


@contextmanager
def running(*servers: Server) -> Iterator[list[psutil.Popen]]:
    """Run servers until the block ends. The block starts once they all serve."""
    processes: list[psutil.Popen] = []
    try:
        processes.extend(server.start() for server in servers)
        for server, process in zip(servers, processes, strict=True):
            server.await_start(process)
        yield processes
    finally:
        _stop([process for process in processes if process.poll() is None])


def _stop(processes: list[psutil.Popen]) -> None:
    """Stop processes with all their children, and kill those that do not end in time."""
    family = list(processes)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family += process.children(recursive=True)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.terminate()
    for survivor in psutil.wait_procs(family, timeout=_STOP_SECONDS)[1]:
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
