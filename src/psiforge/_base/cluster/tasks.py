"""Running functions on the Ray cluster that this process has joined."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from psiforge._base.cluster.autoscaling import grow_to
from psiforge._base.cluster.connection import is_ray_client
from psiforge._base.errors import InputError
from psiforge._base.storage.location import PARTIAL, Location

_QUEUED_PER_CORE = 3  # A short queue keeps the driver's memory flat, and still lets a cluster grow.
_RECOUNT_SECONDS = 1
_RETRIES = 10  # of a task whose worker or node dies


def map_unordered[Result, Item](
    function: Callable[..., Result], shared: tuple[Any, ...], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with function(*shared, item), as the tasks finish.

    If this is stopped, the few queued tasks end with the job. They are not cancelled: when one
    finishes just then, Ray aborts the driver, which then can't stop its cluster.
    """
    import ray

    task, waiting = ray.remote(max_retries=_RETRIES)(function), iter(items)
    arguments = [ray.put(argument) for argument in shared]
    running: dict[Any, Item] = {}
    counted = -float("inf")
    while True:
        if time.monotonic() > counted + _RECOUNT_SECONDS:
            counted, cores = time.monotonic(), int(ray.cluster_resources().get("CPU", 1))
        room = max(_QUEUED_PER_CORE * cores - len(running), 0)
        running |= {task.remote(*arguments, item): item for item in islice(waiting, room)}
        if not running:
            return
        # A wait takes time in proportion to the queue, so each collects all that have finished.
        references = list(running)
        ray.wait(references)
        finished = ray.wait(references, num_returns=len(references), timeout=0)[0]
        yield from zip(map(running.pop, finished), _results(finished), strict=True)


def on_every_node[Result](
    function: Callable[..., Result], *arguments: Any
) -> list[tuple[str, Result]]:
    """Call a function once on each node that can be given work, without waiting for a free core.

    Returns each node's address with its result.
    """
    return _on_nodes(_nodes_with("CPU", "GPU"), function, arguments)


def on_gpu_nodes[Result](function: Callable[[], Result]) -> list[tuple[str, Result]]:
    """Call a function once on each node with GPUs, and return each node's address with its result.

    The function sees all of its node's GPUs. Its process ends with it, which frees their memory.
    """
    return _on_nodes(_nodes_with("GPU"), function, (), max_calls=1)


def _on_nodes[Result](
    nodes: list[dict[str, Any]],
    function: Callable[..., Result],
    arguments: tuple[Any, ...],
    **options: Any,
) -> list[tuple[str, Result]]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(num_cpus=0, **options)(function)
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes]
    started = [task.options(scheduling_strategy=place).remote(*arguments) for place in places]
    return list(zip((node["NodeManagerAddress"] for node in nodes), _results(started), strict=True))


def require_shared(folder: Location) -> None:
    """Refuse an output folder unless every node sees what this process writes there."""
    if _has_other_nodes():
        probe = folder / f"{PARTIAL}{uuid.uuid4().hex}"
        probe.write_bytes(b"")
        try:
            require_seen(probe)
        finally:
            probe.delete()


def require_seen(file: Location) -> None:
    """Refuse a file's folder unless every node finds the same file there."""
    if _has_other_nodes():
        for node, problem in on_every_node(_problem_with, file, file.read_bytes()):
            if problem:
                raise InputError(
                    f"The node {node} cannot see {file.parent}: {problem}. Use a URI such as "
                    "s3://bucket/folder, or a folder that all nodes mount. PSIFORGE_HOME sets "
                    "where outputs go by default."
                )


def _problem_with(file: Location, content: bytes) -> str | None:
    try:
        with file.filesystem.open_input_file(file.path) as stream:
            return None if stream.read() == content else "it has other files there"
    except FileNotFoundError:
        return "it does not share that disk"
    except OSError as error:
        return str(error)


def _nodes_with(*resources: str) -> list[dict[str, Any]]:
    import ray

    return [n for n in ray.nodes() if n["Alive"] and set(resources) & n["Resources"].keys()]


def _has_other_nodes() -> bool:
    """Whether any work runs elsewhere. A cluster that has no worker yet is first asked for one."""
    import ray

    if not _nodes_with("CPU", "GPU"):
        grow_to("CPU", 1)
    if is_ray_client():  # A client runs on none of the cluster's nodes.
        return True
    here = ray.get_runtime_context().get_node_id()
    return any(node["NodeID"] != here for node in _nodes_with("CPU", "GPU"))


def _results(references: list[Any]) -> list[Any]:
    import ray

    try:
        return ray.get(references)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError | OSError):
            raise error.cause from None  # The user can fix this without a worker's traceback.
        raise
