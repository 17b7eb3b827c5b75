"""Progress, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: int, unit: str, done: int = 0, delay: float = 0) -> "tqdm[Any]":
    # A job's log keeps every redraw, so it gets few.
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        initial=done,
        mininterval=interval,
        smoothing=0.05,
        delay=delay,
    )


def announce(message: str) -> None:
    print(message, file=sys.stderr)
