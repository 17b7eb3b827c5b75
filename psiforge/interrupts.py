"""Ctrl-C, and the signals with which Ray, Slurm and a closed terminal stop a command."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_CLEAN_UP_SECONDS = 5  # in which an impatient second Ctrl-C would leave processes behind


@contextmanager
def interruptible() -> Iterator[None]:
    """Each raises KeyboardInterrupt, whatever a library that it interrupts makes of that."""
    last: float | None = None

    def interrupt(*_: object) -> None:
        nonlocal last
        if last is None or time.monotonic() > last + _CLEAN_UP_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    heeded = [s for s in _SIGNALS if signal.getsignal(s) != signal.SIG_IGN]  # as under nohup
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    except Exception:
        if last is None:
            raise
        raise KeyboardInterrupt from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
