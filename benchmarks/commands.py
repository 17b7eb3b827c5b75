"""The time and the memory of a whole command."""

import json
import os
import shlex
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.servers import RAY
from benchmarks.truth import fresh_cases
from psiforge._src.factory.equilibrium.limits import PARAMETERS

_PSIFORGE = str(Path(sys.executable).with_name("psiforge"))


class Measured(NamedTuple):
    seconds: float
    gigabytes: float  # the peak proportional set size of all its processes, if it takes a second
    result: Any


def measure(line: str, cluster: dict[str, str] | None = None) -> Measured:
    """With a cluster's environment, the command is submitted to it as a job."""
    program = [RAY, "job", "submit", "--", "psiforge"] if cluster else [_PSIFORGE]
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*program, *shlex.split(line), "--json"],
            stdout=output,
            stderr=output,
            env=cluster or os.environ,
        )
        while process.poll() is None:
            if time.perf_counter() > started + 0.5:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_full_info().pss for member in family))
            _wait(process, 0.5 if time.perf_counter() < started + 5 else 2)
        seconds = time.perf_counter() - started
        output.seek(0)
        log = output.read()
    if process.returncode:
        raise ChildProcessError(log)
    results = [json.loads(each) for each in log.splitlines() if each.startswith('{"')]
    return Measured(seconds, peak / 1e9, results[0] if results else None)


def write_cases(file: Path, count: int) -> None:
    """Each has a shot number, and the toroidal field that q needs."""
    rows = np.c_[np.arange(count), fresh_cases("iid", count, 8191).columns(PARAMETERS), [4] * count]
    np.savetxt(file, rows, "%.7g", ",", header=f"shot,{','.join(PARAMETERS)},B0", comments="")


def _wait(process: psutil.Popen, seconds: float) -> None:
    """psutil's own wait would notice the end up to 40 ms late."""
    deadline = time.perf_counter() + seconds
    while process.poll() is None and time.perf_counter() < deadline:
        time.sleep(0.004)
