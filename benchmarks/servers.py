"""Servers on loopback, apart from the process that uses them: for benchmarks and tests."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from factory.privacy import embedded_ray_settings

RAY = str(Path(sys.executable).with_name("ray"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(
    command: list[str], environment: dict[str, str], log: Path, ready: str
) -> Iterator[None]:
    """Run a server until the block ends, which starts once its log says `ready`."""
    with log.open("w") as file:
        server = psutil.Popen(
            command,
            env=environment | {"PYTHONUNBUFFERED": "1"},
            stdout=file,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + 120
        while ready not in log.read_text():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start: {log.read_text()}")
            time.sleep(0.2)
        yield
    finally:
        if server.poll() is None:
            family = [server, *server.children(recursive=True)]
            server.terminate()
            for survivor in psutil.wait_procs(family, timeout=10)[1]:
                with suppress(psutil.NoSuchProcess):
                    survivor.kill()


@contextmanager
def ray_head() -> Iterator[dict[str, str]]:
    """Yields the environment in which commands and `ray job submit` use the cluster."""
    with tempfile.TemporaryDirectory(prefix="pf-", ignore_cleanup_errors=True) as folder:
        port, dashboard = free_port(), free_port()
        environment = os.environ | embedded_ray_settings(Path(folder))
        environment["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        environment["PATH"] = f"{Path(RAY).parent}{os.pathsep}{environment['PATH']}"
        options = {
            "port": port,
            "dashboard-port": dashboard,
            "ray-client-server-port": free_port(),
            "dashboard-agent-listen-port": free_port(),
            "min-worker-port": 0,
            "max-worker-port": 0,
            "temp-dir": folder,
        }
        command = [
            RAY,
            "start",
            "--head",
            "--block",
            *(f"--{key}={value}" for key, value in options.items()),
        ]
        with running(command, environment, Path(folder) / "head.log", "Ray runtime started"):
            yield environment | {
                "RAY_ADDRESS": f"127.0.0.1:{port}",
                "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}",
            }
