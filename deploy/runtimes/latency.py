"""How long a call takes."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

ONE_CORE = "one CPU core"

_WARM_UP_CALLS, _FEWEST_CALLS = 3, 10


def latency(call: Callable[[], object], seconds: float, cases: int = 1) -> dict[str, float]:
    """The median, 99th percentile and worst of the calls that fit that time [µs a case]."""
    for _ in range(_WARM_UP_CALLS):
        call()
    clock = [time.perf_counter()]
    while clock[-1] - clock[0] < seconds or len(clock) <= _FEWEST_CALLS:
        call()
        clock.append(time.perf_counter())
    return summary(np.diff(clock) * 1e6 / cases)


def summary(times: np.ndarray) -> dict[str, float]:
    """As `latency`, from each call's time [µs]."""
    median, p99, worst = np.percentile(times, [50, 99, 100]).tolist()
    return {"median_us": median, "p99_us": p99, "worst_us": worst, "calls": len(times)}


def timed_row(
    runtime: str,
    one: Callable[[], object],
    bulk: Callable[[], object],
    cases: int,
    seconds: float,
    device: str = ONE_CORE,
) -> dict[str, Any]:
    """A row of psiforge bench, from a call for one case and a call for so many."""
    times = {"one": latency(one, seconds), "bulk": latency(bulk, seconds, cases)}
    return {"runtime": runtime, "device": device} | times
