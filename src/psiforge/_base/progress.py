"""Progress, on standard error."""

import sys
from typing import Any

from tqdm import tqdm

from psiforge._base.processes.privacy import without_credentials

_LINE = "{desc}: {n:,} of {total:,}{unit} in {elapsed}, {remaining} to go{postfix}"
_LINE_SECONDS = 10


class _Lines:
    """A log keeps every redraw of a bar, so it gets a plain line for each that says more."""

    _last = ""

    def write(self, text: str) -> None:
        line = text.strip().replace(", ? to go", "").replace(", 00:00 to go", "")
        if line and line != self._last:
            announce(line)
            self._last = line

    def flush(self) -> None:
        pass


def progress_bar(label: str, total: int, unit: str, done: int = 0, delay: float = 0) -> "tqdm[Any]":
    in_log: Any = {"file": _Lines(), "bar_format": _LINE, "mininterval": _LINE_SECONDS}
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        initial=done,
        smoothing=0.3,
        delay=delay,
        **({"mininterval": 0.2} if sys.stderr.isatty() else in_log),
    )


def announce(message: str) -> None:
    print(without_credentials(message), file=sys.stderr, flush=True)
