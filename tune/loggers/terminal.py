"""A study's progress: a live table in a terminal, and otherwise a message for each trial."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from psiforge._base.progress import announce, may_draw
from psiforge._src.tune.trials import COMPLETE, INTERRUPTED, RUNNING, STOPPED, Trial, TrialStore

_COLOURS = {RUNNING: "cyan", COMPLETE: "green", STOPPED: "yellow", INTERRUPTED: "dim"}
_HEADING = ("trial", "state", "epoch", "error", "rate", "batch")
_OTHER_LINES = 6  # of the table, beside its rows


class _Terminal:
    def __init__(self, trial_store: TrialStore, total: int, live: Live) -> None:
        self._trial_store, self._total, self._live = trial_store, total, live

    def show(self, trial: Trial) -> None:
        if self._live.console.is_terminal:
            self._live.update(self._table(), refresh=True)
        elif trial.state != RUNNING:
            line = "{}: {} at epoch {}, validation error {} (rate {}, batch {}).".format(
                *_row(trial)
            )
            announce(f"[{self._finished()}/{self._total}] {line} {trial.reason or ''}".rstrip())

    def _finished(self) -> int:
        return sum(trial.state not in (RUNNING, INTERRUPTED) for trial in self._trial_store.trials)

    def _table(self) -> Table:
        states = Counter(trial.state for trial in self._trial_store.trials)
        counts = ", ".join(f"{count} {state}" for state, count in states.items())
        caption = f"{self._finished()} of {self._total} trials: {counts}"
        table = Table(box=box.SIMPLE_HEAD, caption=caption, show_edge=False, pad_edge=False)
        for name in _HEADING:
            first = name == _HEADING[0]
            table.add_column(name, no_wrap=not first, overflow="fold")
        latest = sorted(
            self._trial_store.trials, key=lambda each: (each.state == RUNNING, each.ended or 0)
        )
        for trial in latest[-max(self._live.console.height - _OTHER_LINES, 1) :]:
            table.add_row(*map(Text, _row(trial)), style=_COLOURS.get(trial.state, "red"))
        return table


def _row(trial: Trial) -> list[str]:
    return [
        trial.name,
        trial.state,
        f"{trial.last_epoch}/{trial.epochs}",
        "-" if trial.validation_error is None else f"{trial.validation_error:.4%}",
        f"{trial.learning_rate:.2g}",
        str(trial.batch_size),
    ]


@contextmanager
def in_terminal(trial_store: TrialStore, total: int) -> Iterator[None]:
    """Show the store's trials as they change, until the block ends."""
    console = Console(stderr=True, force_terminal=None if may_draw() else False)
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        trial_store.loggers.append(_Terminal(trial_store, total, live))
        try:
            yield
        finally:
            trial_store.loggers.pop()
