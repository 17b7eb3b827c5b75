"""The table of trials: what a study has done, and what it continues from."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.surrogates.training.recipe import Recipe
from psiforge._src.tune.rounds import round_lengths
from psiforge._src.tune.study import StudyPoint

TABLE = "trials.parquet"
RUNNING, COMPLETE, STOPPED = "running", "complete", "stopped"
DIVERGED, OUT_OF_MEMORY, FAILED = "diverged", "out of memory", "failed"
INTERRUPTED = "interrupted"  # with the study, so it takes nothing from its point's budget
TEST_ERRORS = ("iid_rel_l1", "iid_rel_l2", "ood_rel_l1", "ood_rel_l2")


@dataclass
class Trial:
    """One training of a study, which is one row of its table."""

    name: str = field(kw_only=True)  # in the table, in each dashboard and of a winner's folder
    point: str
    number: int  # within the point, as in Optuna
    architecture: str
    cases: int
    seed: int
    budget: int | None  # the parameters asked for
    encoding: str
    optimiser: str
    learning_rate: float
    batch_size: int
    epochs: int  # at most, over all its rounds
    rounds: int = 1  # at most
    state: str = RUNNING
    reason: str | None = None  # why it failed
    parameters: int | None = None  # as counted
    checked_epochs: list[int] = field(default_factory=list)
    validation_errors: list[float] = field(default_factory=list)  # mean relative L2, after those
    validation_error: float | None = None  # the last, or at the end that of its best round
    settled: bool | None = None  # whether its last round gained little, if it may have several
    latency_us: float | None = None  # of a search's trial: one case in ONNX Runtime, on one core
    training_seconds: float = 0
    started: float = field(default_factory=time.time)  # [s] since 1970
    ended: float | None = None
    # Of winners alone:
    winner: bool = False
    model: str | None = None  # in the registry
    iid_rel_l1: float | None = None
    iid_rel_l2: float | None = None
    ood_rel_l1: float | None = None
    ood_rel_l2: float | None = None

    @property
    def curve(self) -> list[tuple[int, float]]:
        """Each checked epoch, with its validation error."""
        return list(zip(self.checked_epochs, self.validation_errors, strict=True))

    @property
    def last_epoch(self) -> int:
        return max(self.checked_epochs, default=0)

    @property
    def settings(self) -> dict[str, Any]:
        """The trial's settings, by their names in a study's ranges."""
        names = ("learning_rate", "batch_size", "encoding", "optimiser")
        return {name: getattr(self, name) for name in names} | {"parameters": self.budget}

    @property
    def round_epochs(self) -> list[int]:
        """The epochs of each round that it may have."""
        return round_lengths(self.epochs, self.rounds)

    def recipe(self, epochs: int) -> Recipe:
        """Its settings, for a training of so many epochs."""
        schedule = epochs, self.batch_size, self.learning_rate
        return Recipe(self.encoding, self.optimiser, *schedule, self.seed, self.cases)


_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("name", "point", "architecture", "state", "reason")]
    + [(name, pa.int64()) for name in ("number", "cases", "seed", "budget", "parameters")]
    + [(name, pa.string()) for name in ("encoding", "optimiser")]
    + [("learning_rate", pa.float64()), ("batch_size", pa.int64()), ("epochs", pa.int64())]
    + [("checked_epochs", pa.list_(pa.int64())), ("validation_errors", pa.list_(pa.float64()))]
    + [(name, pa.float64()) for name in ("validation_error", "latency_us", "training_seconds")]
    + [("started", pa.float64()), ("ended", pa.float64())]
    + [("rounds", pa.int64()), ("settled", pa.bool_())]
    + [("winner", pa.bool_()), ("model", pa.string())]
    + [(name, pa.float64()) for name in TEST_ERRORS]
)


class TrialLogger(Protocol):
    """A place where a study can be watched."""

    def show(self, trial: Trial) -> None:
        """Catch up with a trial. Showing it again as it was changes nothing."""


class TrialStore:
    """A study's trials, which it keeps in the table and shows in each logger."""

    def __init__(self, folder: Location, loggers: Sequence[TrialLogger] = ()) -> None:
        self._file, self.loggers = folder / TABLE, list(loggers)
        self.trials: list[Trial] = self._read() if self._file.is_file() else []
        for trial in self.trials:
            if trial.state == RUNNING:
                trial.state = INTERRUPTED
            self.show(trial)

    def at(self, point: StudyPoint) -> list[Trial]:
        name = point.name
        return [trial for trial in self.trials if trial.point == name]

    def spent_at(self, point: StudyPoint) -> int:
        return sum(trial.state != INTERRUPTED for trial in self.at(point))

    def record(self, trial: Trial) -> None:
        """Store a trial and then show it, so that a failure of a dashboard loses nothing."""
        rows = [asdict(each) for each in self.trials]
        pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), stream := pa.BufferOutputStream())
        self._file.write_bytes(stream.getvalue())
        self.show(trial)

    def show(self, trial: Trial) -> None:
        for logger in self.loggers:
            logger.show(trial)

    def _read(self) -> list[Trial]:
        try:
            table = pq.read_table(pa.BufferReader(self._file.read_bytes()), schema=_SCHEMA)
        except pa.ArrowException:
            raise InputError(
                f"{self._file} is damaged. Restore it, or start again in another folder."
            ) from None
        # A table of release 0.1.0 has no column of rounds.
        return [Trial(**row | {"rounds": row["rounds"] or 1}) for row in table.to_pylist()]
