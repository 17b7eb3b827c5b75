"""Progress bars whose estimate of the time left ignores start-up."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from tqdm import tqdm

_LINE = "{desc}: {n:,} of {total:,}{unit} in {elapsed}, {remaining} to go{postfix}"
_LINE_SECONDS = 10


class Bar(tqdm):  # type: ignore[type-arg]
    """A bar that measures its rate from the end of its first step.

    That step includes the start of the workers, and in a resumed run all that was done before.
    """

    _first_step: tuple[float, float] | None = None  # when it ended, and the count by then
    _rate: float | None = None  # [units/s]

    def __init__(self, **options: Any) -> None:
        # By default tqdm would take a large first step for the usual one, and skip smaller ones.
        super().__init__(miniters=1, **options)

    def update(self, n: float = 1) -> bool | None:
        now, count = monotonic(), self.n + n
        if n and self._first_step is None:
            self._first_step = now, count
        elif n and self._first_step and now > self._first_step[0]:
            self._rate = (count - self._first_step[1]) / (now - self._first_step[0])
        return super().update(n)

    @property
    def format_dict(self) -> Any:
        # Without a rate, tqdm would work one out from the progress since `initial`.
        return {**super().format_dict, "rate": self._rate, "initial": self.n}


class _Lines:
    """A stream for tqdm, which passes on each redraw that says something new as a plain line."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._last = say, ""

    def write(self, text: str) -> None:
        line = text.strip().replace(", ? to go", "").replace(", 00:00 to go", "")
        if line and line != self._last:
            self._say(line)
            self._last = line

    def flush(self) -> None:
        pass


def logged_bar(say: Callable[[str], None], **options: Any) -> Bar:
    """Make a bar for a log, which would keep every redraw. `options` are tqdm's."""
    return Bar(file=_Lines(say), bar_format=_LINE, mininterval=_LINE_SECONDS, **options)
