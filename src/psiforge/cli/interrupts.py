"""Ctrl-C, and the signals with which Ray, Slurm and a closed terminal stop a command."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psiforge._base.processes.signals import STOPPING

_REPEAT_SECONDS = 0.05
_CLEAN_UP_SECONDS = 5  # A second Ctrl-C is ignored for so long, or it would strand processes.


@contextmanager
def interruptible() -> Iterator[None]:
    """Make each stopping signal raise KeyboardInterrupt, whatever a library turns that into."""
    last: float | None = None
    latest = signal.SIGINT

    def interrupt(number: int, _: object) -> None:
        nonlocal last, latest
        latest = signal.Signals(number)
        if last is None or time.monotonic() > last + _CLEAN_UP_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    def repeat_if_lost(lost: Any) -> None:
        """Send the signal again if it arrived in a destructor, where Python drops exceptions."""
        nonlocal last
        if lost.exc_type is KeyboardInterrupt:
            last = None
            threading.Timer(_REPEAT_SECONDS, _thread.interrupt_main, [latest]).start()
        else:
            usual_hook(lost)

    usual_hook, sys.unraisablehook = sys.unraisablehook, repeat_if_lost
    # A signal that is ignored, as SIGHUP is under nohup, stays so.
    heeded = [s for s in STOPPING if signal.getsignal(s) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    except Exception:
        if last is None:
            raise
        raise KeyboardInterrupt from None
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in before.items():
            signal.signal(number, handler)
