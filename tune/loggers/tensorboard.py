"""A study in TensorBoard: a run for each trial, with its curve, its settings and its state."""

from pathlib import Path

from tensorboardX import SummaryWriter
from tensorboardX.summary import hparams

from psiforge._src.tune.trials import INTERRUPTED, RUNNING, Trial

_ERROR = "validation_error"
_ENDED = "ended"  # a file that TensorBoard ignores


class TensorBoardRuns:
    """Writes a folder of events for each trial."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, tuple[SummaryWriter, int]] = {}  # with the points written so far

    def show(self, trial: Trial) -> None:
        folder = self._folder / trial.name
        if (folder / _ENDED).exists():
            return
        if trial.name not in self._open:
            self._open[trial.name] = SummaryWriter(str(folder)), 0
        writer, written = self._open.pop(trial.name)
        curve = trial.curve
        for epoch, error in curve[written:]:
            writer.add_scalar(_ERROR, error, epoch)
        if trial.state == RUNNING:
            writer.flush()
            self._open[trial.name] = writer, len(curve)
            return
        # TensorBoard shows five columns at first, and those in capitals come first.
        facts = {"Trial": trial.name, "State": trial.state} | trial.settings
        facts |= {"parameters": trial.parameters or 0}
        for summary in hparams(facts, {_ERROR: None}):
            writer.file_writer.add_summary(summary)
        last = trial.last_epoch
        progress = "" if trial.state == INTERRUPTED else f" after {last} of {trial.epochs} epochs"
        writer.add_text("state", trial.state + progress, last)
        writer.close()
        (folder / _ENDED).touch()
