"""The Ray that a command starts for itself: on loopback, and closed to other users."""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

from psiforge._base.cluster.ray_dashboard import published_dashboard
from psiforge._base.processes.privacy import embedded_ray_settings, environment
from psiforge._base.processes.servers import LOOPBACK
from psiforge._base.storage.workspace import workspace

QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}

_STOP_SECONDS = 10
_OBJECT_STORE_BYTES = 1 << 30  # tasks write their own files, so little passes through it
# Workers that Ray starts in advance lack our runtime_env, so nothing would ever run in them.
NO_SPARE_WORKERS = {"RAY_prestart_worker_first_driver": "0", "RAY_enable_worker_prestart": "0"}
NO_METRICS = {"RAY_enable_metrics_collection": "0", "RAY_task_events_report_interval_ms": "0"}
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray remembers the first it sees


def start_embedded(stack: ExitStack, dashboard: bool) -> None:
    """Start a Ray on this machine and join it. Closing the stack stops it, and keeps its logs."""
    import ray

    # Ray's folder is not in the workspace or TMPDIR, since a socket's path must be short.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    temporary = tempfile.TemporaryDirectory(prefix="pf-", dir=parent, ignore_cleanup_errors=True)
    home = Path(stack.enter_context(temporary))
    scratch = home / "r"  # Ray opens its folder to everyone, so it must lie inside a closed one
    settings = embedded_ray_settings(home) | {"RAY_AUTH_TOKEN": _TOKEN} | NO_SPARE_WORKERS
    if not dashboard:  # which is all that would show them
        settings |= NO_METRICS
    _give_home(stack, settings.pop("HOME"))
    stack.callback(_keep_logs, scratch / "session_latest", workspace() / "logs")
    stack.enter_context(_configured(settings))
    switch(stack, ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)
    # This process would poll every log file for a driver that shows none of them.
    switch(stack, ray._private.node.Node, "start_log_monitor", lambda node: None)
    stack.callback(_stop, scratch)
    port = stack.enter_context(published_dashboard(_TOKEN)) if dashboard else None
    ray.init(
        address="local",
        include_dashboard=dashboard,
        dashboard_host=LOOPBACK,
        dashboard_port=port,
        object_store_memory=_OBJECT_STORE_BYTES,
        _temp_dir=str(scratch),
        runtime_env={
            # Our own code needs the user's home, for credentials and compiled kernels.
            "env_vars": {"HOME": str(Path.home())},
            "worker_process_setup_hook": "psiforge._base.processes.garbage.collect_rarely",
        },
        **QUIET,
    )


def switch(stack: ExitStack, module: ModuleType | type, name: str, value: object) -> None:
    """Replace a name in one of Ray's modules or classes, until the stack closes.

    An environment variable would come too late, since a user's program may have imported Ray.
    """
    stack.callback(setattr, module, name, getattr(module, name))
    setattr(module, name, value)


def _give_home(stack: ExitStack, home: str) -> None:
    """Set HOME for Ray's processes alone, since another thread of ours may be expanding a `~`."""
    from ray._private import services

    start = services.start_ray_process

    def start_at_home(*arguments: Any, **options: Any) -> Any:
        options["env_updates"] = (options.get("env_updates") or {}) | {"HOME": home}
        return start(*arguments, **options)

    switch(stack, services, "start_ray_process", start_at_home)


@contextmanager
def _configured(settings: dict[str, str]) -> Iterator[None]:
    """Set variables, and have Ray's core read them again, which it last did as it was imported."""
    import ray

    try:
        with environment(settings):
            ray._config.initialize("")
            yield
    finally:
        ray._config.initialize("")


def _stop(scratch: Path) -> None:
    """Stop Ray, and kill whatever it leaves of the processes that use this scratch folder.

    Ray forgets those of an interrupted start. It also kills a raylet that is slow to stop, whose
    agents would then live on for a minute.
    """
    import ray

    children = psutil.Process().children()

    def its_processes() -> Iterator[psutil.Process]:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                if str(scratch) in " ".join(child.cmdline()):
                    if not ray.is_initialized():
                        child.suspend()  # Otherwise it might start another just now.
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
    """Copy Ray's logs into private folders. A plain copy would be as open as Ray's own are."""
    logs, kept = session / "logs", folder / session.resolve().name
    with suppress(OSError):  # losing logs must not fail, or hide the failure of, the work itself
        for inner, _, names in os.walk(logs):
            (copy := kept / os.path.relpath(inner, logs)).mkdir(0o700, parents=True)
            for name in names:
                shutil.copyfile(Path(inner, name), copy / name)
