"""Time, disk and memory of `psiforge generate`, up to the paper's 110,000 cases."""

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any

import psutil


def measure(space: str, count: int, folder: str) -> tuple[dict[str, Any], float, int]:
    """The command's result, its seconds, and the peak memory of all its processes together."""
    command = [sys.executable, "-m", "psiforge", "generate", space, "--count", str(count), "--json"]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command, stdout=PIPE, stderr=DEVNULL, env=os.environ | {"PSIFORGE_HOME": folder}
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(1)
    return json.load(process.stdout), time.perf_counter() - started, peak


def main() -> None:
    for space, count in (("iid", 100), ("iid", 10_000), ("iid", 100_000), ("ood", 10_000)):
        with tempfile.TemporaryDirectory() as folder:
            result, seconds, peak = measure(space, count, folder)
        print(
            f"{space} {count:>7,}: {seconds:5.1f} s, {result['bytes'] / 1e9:.2f} GB on disk, "
            f"{peak / 1e9:.2f} GB of memory, {result['statuses']}"
        )


if __name__ == "__main__":
    main()
