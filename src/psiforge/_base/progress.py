"""Progress and notes, which go through the logger "psiforge" at the level INFO.

Unless a program gives that logger handlers of its own, they appear on standard error.
"""

import logging
import sys
from typing import TYPE_CHECKING

from psiforge._base.processes.privacy import without_credentials

if TYPE_CHECKING:
    from psiforge._base.bars import Bar


class _StandardError(logging.Handler):
    """Writes to whatever `sys.stderr` is at the time, since a live table replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


_DEFAULT_HANDLER = _StandardError()

# This module is imported on first use, so a program may have configured the logger already.
_logger = logging.getLogger("psiforge")
_logger.setLevel(_logger.level or logging.INFO)
if not _logger.handlers:
    _logger.addHandler(_DEFAULT_HANDLER)
    _logger.propagate = False  # A handler of the root logger would show each message again.


def announce(message: str) -> None:
    """Tell the user what is going on. The credentials of any URI in the message are left out."""
    _logger.info(without_credentials(message))


def may_draw() -> bool:
    """Whether messages go to a terminal and nowhere else, so that a bar may stand in for them."""
    is_default = _logger.handlers == [_DEFAULT_HANDLER] and not _logger.filters
    return is_default and _logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()


def progress_bar(label: str, total: int, unit: str, done: int = 0, delay: float = 0) -> "Bar":
    """Make a bar that is drawn in a terminal, and is otherwise announced as a line every 10 s.

    Args:
        label: What is being done, such as "Training".
        total: How many units the work has.
        unit: Their name, in the plural.
        done: How many an earlier run has finished.
        delay: How long to stay silent [s], for work that is usually over at once.
    """
    from psiforge._base.bars import Bar, logged_bar  # tqdm is slow to import.

    options = {"desc": label, "total": total, "unit": f" {unit}", "initial": done, "delay": delay}
    return Bar(mininterval=0.2, **options) if may_draw() else logged_bar(announce, **options)
