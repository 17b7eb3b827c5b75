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

LOCK = ".lock"

_RENEWAL_SECONDS, _LAPSE_SECONDS = 2, 10


@contextmanager
def locked(output: Location, lock: Location) -> Iterator[None]:
    """Refuses an output that another command holds. `lock` is where commands look for that."""
    output.check_lasting()
    with (_system_lock if lock.is_local else _lease)(output, lock):
        yield


@contextmanager
def locked_file(file: Location) -> Iterator[None]:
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
    """An object store has no locks, so each command keeps rewriting a file of its own there."""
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
        with suppress(OSError):  # it lapses by itself
            mine.filesystem.delete_file(mine.path)


def _outlast(rival: Location, output: Location, is_older: bool) -> None:
    """Wait until a lease is given up or lapses. Of two that start at once, the younger yields."""
    announce(f"Checking whether another command is still writing {output}.")
    seen, deadline = set[bytes](), time.monotonic() + _LAPSE_SECONDS
    while time.monotonic() < deadline and not (is_older and len(seen) > 1):
        try:
            seen.add(rival.read_bytes())
        except InputError, FileNotFoundError:
            return
        time.sleep(_RENEWAL_SECONDS / 4)
    if len(seen) > 1:
        raise _taken(output)
    rival.delete()
