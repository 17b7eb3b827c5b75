"""One command at a time on an output. A command that is killed blocks no later one."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from filelock import FileLock, Timeout

from psiforge._base.errors import InputError, ServiceError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location
from psiforge._base.waiting import wait_until

LOCK = ".lock"

_RENEWAL_SECONDS, _LAPSE_SECONDS = 2, 10


@contextmanager
def locked(output: Location, lock: Location) -> Iterator[None]:
    """Hold an output for the block, unless another command does. `lock` is the file that tells."""
    output.check_lasting()
    with (_system_lock if lock.is_local else _lease)(output, lock):
        yield


@contextmanager
def locked_file(file: Location) -> Iterator[None]:
    """Hold one output file for the block, and clear the drafts that killed commands left of it."""
    target = file.resolved()  # so that two links to one file share its lock
    with locked(file, target.parent / f"{LOCK}-{target.tag}"):
        target.parent.delete_partial_files(target.tag)
        yield


def _taken(output: Location) -> InputError:
    return InputError(
        f"Another command is writing {output}. Nothing was changed. Wait for it to end, or choose "
        "another output."
    )


@contextmanager
def _system_lock(output: Location, lock: Location) -> Iterator[None]:
    """Hold a local output with the system's file lock, which ends with the process."""
    try:
        held = FileLock(lock.path).acquire(blocking=False)
    except Timeout:
        raise _taken(output) from None
    except OSError as error:
        raise ServiceError(f"Cannot write {output}: {error.strerror}.") from None
    with held:
        try:
            yield
        finally:
            lock.delete()


@contextmanager
def _lease(output: Location, lock: Location) -> Iterator[None]:
    """Hold an output in an object store, which has no locks, by rewriting a file of our own."""
    prefix, done = f"{lock.name}.", threading.Event()
    mine = lock.parent / f"{prefix}{time.time_ns()}-{uuid.uuid4().hex[:8]}"

    def renew() -> None:
        for renewal in count():
            if done.wait(_RENEWAL_SECONDS):
                return
            with suppress(OSError), mine.filesystem.open_output_stream(mine.path) as stream:
                stream.write(str(renewal).encode())

    mine.write_bytes(b"")
    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        for name in lock.parent.names():
            if name.startswith(prefix) and name != mine.name:
                _outlast(lock.parent / name, output, is_older=name < mine.name)
        yield
    finally:
        done.set()
        renewing.join()
        with suppress(OSError):  # A lease that cannot be deleted lapses by itself.
            mine.filesystem.delete_file(mine.path)


def _outlast(rival: Location, output: Location, is_older: bool) -> None:
    """Wait until a lease is given up or lapses. Of two that start at once, the younger yields."""
    announce(f"Checking whether another command is still writing {output}.")
    seen = set[bytes]()

    def must_yield() -> bool:
        seen.add(rival.read_bytes())
        return is_older and len(seen) > 1

    try:
        wait_until(must_yield, _RENEWAL_SECONDS / 4, _LAPSE_SECONDS)
    except InputError, FileNotFoundError:  # The rival has given its lease up.
        return
    if len(seen) > 1:
        raise _taken(output)
    rival.delete()
