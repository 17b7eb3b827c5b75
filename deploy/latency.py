"""How long a call takes."""

import time
from collections.abc import Callable

import numpy as np

_WARM_UP_CALLS, _FEWEST_CALLS = 3, 10


def latency(call: Callable[[], object], seconds: float, cases: int = 1) -> dict[str, float]:
    """The median, 99th percentile and worst of the calls that fit that time [µs a case]."""
    for _ in range(_WARM_UP_CALLS):
        call()
    clock = [time.perf_counter()]
    while clock[-1] - clock[0] < seconds or len(clock) <= _FEWEST_CALLS:
        call()
        clock.append(time.perf_counter())
    median, p99, worst = np.percentile(np.diff(clock) * 1e6 / cases, [50, 99, 100]).tolist()
    return {"median_us": median, "p99_us": p99, "worst_us": worst, "calls": len(clock) - 1}
