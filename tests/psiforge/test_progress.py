"""Progress and notes go through `logging`, and the time left ignores start-up."""

import io
import logging

import pytest

from psiforge._base import bars
from psiforge._base.progress import announce, progress_bar
from tests.helpers import python

PROGRAM = """
import logging, sys
sys.stderr = sys.stdout
logger = logging.getLogger("psiforge")
{before}
from psiforge._base.progress import announce
{after}
announce("A note on s3://key:secret@bucket")
"""
NOTE = "A note on s3://bucket\n"
REDIRECT = """
logger.handlers = [logging.StreamHandler()]
logger.handlers[0].setFormatter(logging.Formatter("mine: %(message)s"))
"""


@pytest.mark.parametrize(
    ("setting", "shown"),
    [
        ("logging.basicConfig(level='INFO')", NOTE),
        ("logger.setLevel('WARNING')", ""),
        (REDIRECT, f"mine: {NOTE}"),
    ],
    ids=["root", "silenced", "redirected"],
)
def test_logger_may_be_set_before_or_after_first_use(setting, shown):
    assert python("-c", PROGRAM.format(before=setting, after="")) == shown
    assert python("-c", PROGRAM.format(before="", after=setting)) == shown


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def logger():
    found = logging.getLogger("psiforge")
    handlers, level = found.handlers, found.level
    yield found
    found.handlers = handlers
    found.setLevel(level)


def test_bar_in_a_terminal_obeys_the_logger(logger, monkeypatch):
    def screen():
        monkeypatch.setattr("sys.stderr", terminal := Terminal())
        with progress_bar("Solving", 3, "cases") as bar:
            bar.update(3)
        return terminal.getvalue()

    logger.handlers = default = logger.handlers[:1]  # without pytest's own
    assert "Solving: 100%|" in screen()
    logger.handlers = [logging.StreamHandler(log := io.StringIO())]
    assert screen() == ""
    assert "Solving: 3 of 3 cases in" in log.getvalue()
    logger.handlers = default
    logger.setLevel(logging.WARNING)
    announce("A note")
    assert screen() == ""


@pytest.mark.parametrize("first", [1, 60], ids=["new", "resumed"])
def test_time_left_ignores_start_up_and_resumed_work(first, monkeypatch):
    clock = iter([30, 32, 34])  # the first epoch ends after 30 s, and each later one takes 2 s
    monkeypatch.setattr(bars, "monotonic", lambda: next(clock))
    with progress_bar("Training", first + 12, "epochs") as bar:
        bar.update(first)
        assert "? to go" in str(bar)
        bar.update()
        assert "00:22 to go" in str(bar)
        bar.update()
        assert "00:20 to go" in str(bar)
