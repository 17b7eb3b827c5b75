"""Servers that we start on loopback, and stop again with all their processes."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"

_START_SECONDS, _STOP_SECONDS = 120, 10


@dataclass(frozen=True)
class Server:
    command: list[str]
    log: Path
    ready: str  # what its log says once it serves
    environment: dict[str, str] = field(default_factory=dict)  # beside ours

    def start(self) -> psutil.Popen:
        environment = os.environ | self.environment | {"PYTHONUNBUFFERED": "1"}
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("w") as log:
            return psutil.Popen(self.command, env=environment, stdout=log, stderr=subprocess.STDOUT)


def free_port(port: int = 0) -> int:
    """That port, or by default any. Raises OSError if it is taken."""
    with socket.create_server((LOOPBACK, port)) as probe:
        return probe.getsockname()[1]


def usual_port(port: int) -> int:
    """That port if it is free, and otherwise any."""
    try:
        return free_port(port)
    except OSError:
        return free_port()


@contextmanager
def running(*servers: Server) -> Iterator[list[psutil.Popen]]:
    """Run them until the block ends, which starts once they all serve."""
    processes: list[psutil.Popen] = []
    try:
        processes.extend(server.start() for server in servers)
        deadline = time.monotonic() + _START_SECONDS
        for server, process in zip(servers, processes, strict=True):
            while server.ready not in server.log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise ChildProcessError(f"A server did not start. {server.log} says why.")
                time.sleep(0.05)
        yield processes
    finally:
        _stop([process for process in processes if process.poll() is None])


def _stop(processes: list[psutil.Popen]) -> None:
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
