"""Joining or starting a Ray cluster.

Ray is imported only once it is needed: that takes a second, and bad input must not wait for it.
"""

import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

from psiforge._base.cluster.embedded import QUIET, start_embedded, switch
from psiforge._base.cluster.ray_dashboard import cluster_address
from psiforge._base.errors import ServiceError
from psiforge._base.processes.signals import stop_postponed

_CONNECT_SECONDS = 10


class _Connection:
    """A process has one Ray. The first thread that needs it connects, and the last disconnects."""

    def __init__(self) -> None:
        self._lock, self._users, self._stack = threading.RLock(), 0, ExitStack()
        self.is_ours = False

    @contextmanager
    def used(self, dashboard: bool) -> Iterator[None]:
        import ray

        with ExitStack() as leaving:
            with self._lock:
                self._users += 1
                leaving.callback(self._leave)
                if not ray.is_initialized():
                    self._stack, self.is_ours = _connected(dashboard), True
            yield

    def _leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.is_ours = False
                self._stack.close()


_connection = _Connection()


@contextmanager
def ray_cluster(dashboard: bool = False) -> Iterator[None]:
    """Use the caller's Ray, or the one at RAY_ADDRESS, or else start one for the block.

    A Ray that we start has a dashboard only on request, since that takes a dozen processes. Blocks
    that overlap, in any threads, share one Ray.
    """
    import ray

    with _connection.used(dashboard):
        try:
            yield
        except ray.exceptions.RayError as error:
            raise ServiceError(f"Ray failed: {last_line(error)}") from error


def job_ends_with_command() -> bool:
    """Whether `ray_cluster` made this connection, and so ends its job and frees all it holds."""
    return _connection.is_ours


def is_ray_client() -> bool:
    """Whether this process reaches its cluster through a ray:// address, or is going to."""
    import ray

    if ray.is_initialized():
        return bool(ray.util.client.ray.is_connected())
    return cluster_address().startswith("ray://")


def last_line(error: BaseException) -> str:
    """The line of an error that gives its cause, since Ray's hold a worker's whole traceback."""
    lines = str(getattr(error, "cause", error)).strip().splitlines()
    return lines[-1].strip() if lines else type(error).__name__


def _connected(dashboard: bool) -> ExitStack:
    """Connect, and return the stack that disconnects."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            with stop_postponed():  # an interrupted start ends in a crash
                _connect(stack, dashboard)
        else:
            _connect_in_lasting_thread(stack, dashboard)
        return stack.pop_all()


def _connect_in_lasting_thread(stack: ExitStack, dashboard: bool) -> None:
    """Connect from a thread that lives as long as the connection.

    Linux kills Ray's processes when the thread that started them ends, as the caller's may.
    """
    connected, disconnected = Future[None](), threading.Event()

    def connect_and_stay() -> None:
        try:
            _connect(stack, dashboard)
            connected.set_result(None)
        except BaseException as error:
            connected.set_exception(error)
        disconnected.wait()

    stack.callback(disconnected.set)
    threading.Thread(target=connect_and_stay, daemon=True).start()
    connected.result()


def _connect(stack: ExitStack, dashboard: bool) -> None:
    import ray

    # Ray would answer SIGTERM with an abort or a silent exit, and drop our handler as it stops.
    switch(stack, ray._private.ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)
    switch(stack, ray._private.utils, "set_sigterm_handler", lambda handler: None)
    address = cluster_address()
    try:
        if address:
            stack.callback(ray.shutdown)
            _join(address)
        else:
            start_embedded(stack, dashboard)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        which = f"join the Ray cluster at RAY_ADDRESS = {address}" if address else "start Ray"
        raise ServiceError(f"Cannot {which}: {' '.join(str(error).split())}") from error


def _join(address: str) -> None:
    import ray

    if address.startswith("http"):
        raise ValueError("that is its dashboard. Use ray job submit, or its head's HOST:6379.")
    if "://" not in address and ":" in address:  # Ray would wait for it, for many minutes
        host, _, port = address.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    ray.init(**QUIET)
