"""Servers that we start on loopback, and stop again with all their processes."""

import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"

_START_SECONDS, _STOP_SECONDS = 120, 10


def free_port(port: int = 0) -> int:
    """That port, or by default any. Raises OSError if it is taken."""
    with socket.create_server((LOOPBACK, port)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(
    command: list[str], environment: Mapping[str, str], log: Path, ready: str
) -> Iterator[psutil.Popen]:
    """Run a server until the block ends, which starts once its log says `ready`."""
    with log.open("w") as file:
        server = psutil.Popen(
            command,
            env={**environment, "PYTHONUNBUFFERED": "1"},
            stdout=file,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while ready not in log.read_text():
            if server.poll() is not None or time.monotonic() > deadline:
                raise ChildProcessError(f"A server did not start. {log} says why.")
            time.sleep(0.05)
        yield server
    finally:
        if server.poll() is None:
            family = [server, *server.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.terminate()
            for survivor in psutil.wait_procs(family, timeout=_STOP_SECONDS)[1]:
                with suppress(psutil.NoSuchProcess):
                    survivor.kill()
