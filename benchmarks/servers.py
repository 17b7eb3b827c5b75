"""A Ray cluster on loopback, apart from the process that uses it: for benchmarks and tests."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from psiforge._base.processes.privacy import embedded_ray_settings
from psiforge._base.processes.servers import Server, free_port, running

RAY = str(Path(sys.executable).with_name("ray"))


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
            "temp-dir": f"{folder}/r",  # Ray opens it to everyone
        }
        command = [
            RAY,
            "start",
            "--head",
            "--block",
            *(f"--{key}={value}" for key, value in options.items()),
        ]
        with running(
            Server(command, Path(folder) / "head.log", "Ray runtime started", environment)
        ):
            yield environment | {
                "RAY_ADDRESS": f"127.0.0.1:{port}",
                "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}",
            }
