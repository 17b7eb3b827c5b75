"""Signal handlers around the calls into Ray that would spoil them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPPING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def keeping_handler(number: signal.Signals) -> Iterator[None]:
    """Restore a signal's handler after the block. Ray leaves its own, which exits in silence."""
    handler = signal.getsignal(number)
    try:
        yield
    finally:
        if signal.getsignal(number) is not handler:
            signal.signal(number, handler)


@contextmanager
def stop_postponed() -> Iterator[None]:
    """Hold a signal to stop until the block ends. A second one acts at once, in case it hangs."""
    can_set = threading.current_thread() is threading.main_thread()
    handled = [each for each in STOPPING if can_set and callable(signal.getsignal(each))]
    waiting: list[int] = []

    def postpone(number: int, _: object) -> None:
        waiting.append(number)
        restore()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    before = {number: signal.getsignal(number) for number in handled}
    try:
        for number in handled:
            signal.signal(number, postpone)
        yield
    finally:
        restore()
        for arrived in waiting:
            signal.raise_signal(arrived)
