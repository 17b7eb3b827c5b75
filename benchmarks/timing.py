"""The clocks that benchmarks share, and the conditions under which they compare codes."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from typing import TextIO


def wall_seconds(call: Callable[[], object]) -> float:
    """How long one call takes."""
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def cpu_seconds(call: Callable[[], object], repeats: int) -> float:
    """The median CPU time of so many calls, to which a busy machine adds little."""
    clock = [time.thread_time()]
    for _ in range(repeats):
        call()
        clock.append(time.thread_time())
    return statistics.median(after - before for before, after in pairwise(clock))


def keep_to_one_core() -> None:
    """Confine this process to one core, and with it every process that it starts."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def output_for_results() -> TextIO:
    """A stream to standard output. All else that is printed, as by TokaMaker's Fortran, is lost."""
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return results
