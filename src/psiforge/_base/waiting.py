"""Waiting for something that sends no signal when it happens."""

from collections.abc import Callable
from math import inf


def wait_until(condition: Callable[[], object], pause: float, patience: float = inf) -> bool:
    """Check a condition until it holds, and return whether it did so in time.

    Args:
        condition: What to check. An error that it raises ends the wait.
        pause: The time between two checks [s].
        patience: The time after which to give up [s].
    """
    import tenacity  # The light installation does without it.

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_not_result(bool),
        wait=tenacity.wait_fixed(pause),
        stop=tenacity.stop_after_delay(patience),
        retry_error_callback=lambda _: False,
    )
    return bool(retrying(condition))
