"""Joining or starting a Ray cluster, and running functions on it.

Ray is imported only once it is needed: that takes a second, and bad input must not wait for it.
"""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import psutil

from factory.errors import InputError
from factory.privacy import embedded_ray_settings, environment
from factory.ray_dashboard import published_dashboard
from factory.servers import LOOPBACK
from factory.workspace import workspace

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_OBJECT_STORE_BYTES = 1 << 30  # tasks write their own files, so little passes through it
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray remembers the first it sees


@contextmanager
def ray_cluster(dashboard: bool = False) -> Iterator[None]:
    """Use the caller's Ray, or the one at RAY_ADDRESS, or else start one for the block.

    That one has a dashboard only on request, since it takes a dozen processes.
    """
    import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        if os.environ.get("RAY_ADDRESS"):
            stack.callback(ray.shutdown)
            ray.init(**_QUIET)
        else:
            _start_embedded(stack, dashboard)
        yield


def _start_embedded(stack: ExitStack, dashboard: bool) -> None:
    import ray
    from ray._private import ray_constants

    # Not in the workspace or TMPDIR, since a socket's path must be short.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    temporary = tempfile.TemporaryDirectory(prefix="pf-", dir=parent, ignore_cleanup_errors=True)
    scratch = Path(stack.enter_context(temporary))
    settings, users_home = embedded_ray_settings(scratch), {"HOME": str(Path.home())}
    stack.callback(_keep_logs, scratch / "session_latest", workspace() / "logs")
    stack.enter_context(environment(settings | {"RAY_AUTH_TOKEN": _TOKEN}))
    # Ray read this switch when it was imported, which a user's program may have done long ago.
    stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
    ray_constants.ENABLE_RAY_CLUSTER = False
    stack.callback(_stop_embedded)
    port = stack.enter_context(published_dashboard(_TOKEN)) if dashboard else None
    ray.init(
        address="local",
        include_dashboard=dashboard,
        dashboard_host=LOOPBACK,
        dashboard_port=port,
        object_store_memory=_OBJECT_STORE_BYTES,
        _temp_dir=str(scratch),
        # Our own code needs the real home, for credentials and compiled kernels.
        runtime_env={"env_vars": users_home},
        **_QUIET,
    )
    os.environ.update(users_home)


def _stop_embedded() -> None:
    """Ray kills a raylet that is slow to stop, whose agents would then live on for a minute."""
    import ray

    node: Any = ray._private.worker._global_node
    descendants = []
    for _, process in node.live_processes() if node else []:
        with suppress(psutil.NoSuchProcess):
            descendants += psutil.Process(process.pid).children(recursive=True)
    try:
        ray.shutdown(wait_for_processes=True)
    finally:
        for descendant in descendants:
            with suppress(psutil.NoSuchProcess):
                descendant.kill()


def _keep_logs(session: Path, folder: Path) -> None:
    with suppress(OSError):  # losing logs must not fail, or hide the failure of, the work itself
        shutil.copytree(session / "logs", folder / session.resolve().name)


def map_unordered(
    function: Callable[..., Result], shared: tuple[Any, ...], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with function(*shared, item), as the tasks finish.

    If this is stopped, the few queued tasks end with the job. They are not cancelled: when one
    finishes just then, Ray aborts the driver, which then can't stop its cluster.
    """
    import ray

    task, waiting = ray.remote(function), iter(items)
    arguments = [ray.put(argument) for argument in shared]
    running: dict[Any, Item] = {}
    while True:
        # A short queue keeps the driver's memory flat, and still lets a cluster scale up.
        room = 4 * int(ray.cluster_resources().get("CPU", 1)) - len(running)
        running |= {task.remote(*arguments, item): item for item in islice(waiting, max(room, 0))}
        if not running:
            return
        for finished in ray.wait(list(running))[0]:
            yield running.pop(finished), _result(finished)


def once_per_node(function: Callable[..., None], *arguments: Any) -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = [
        node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")
    ]
    task = ray.remote(function)
    placements = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
    for reference in [
        task.options(scheduling_strategy=place).remote(*arguments) for place in placements
    ]:
        _result(reference)


def _result(reference: Any) -> Any:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None  # the user's to fix, so without a worker's traceback
        raise
