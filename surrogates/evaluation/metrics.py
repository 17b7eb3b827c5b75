"""The one definition of a surrogate's errors: per case, over the grid points that hold a flux.

Those are the points inside a fixed boundary, and the whole of a machine's grid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles, Floats
from psiforge._base.errors import InputError
from psiforge._base.processes.threads import map_ahead
from psiforge._base.records import Record
from psiforge._src.factory.dataset.manifest import ShardInfo
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.problems.problem import Problem

Scorer = Callable[[CaseTable, Floats], Doubles]  # from cases and labels to their `case_errors`

METRICS = ("rel_l1", "rel_l2", "mae")


class Statistics(Record):
    """Of one error over many cases. It also reads as a dictionary."""

    mean: float
    median: float
    p99: float  # the 99th percentile
    max: float


class Score(Record):
    """A network's errors on a split, inside each fixed boundary or over a machine's whole grid.

    It also reads as a dictionary. Each error has its `mean`, `median`, `p99` and `max` over the
    cases.

    Attributes:
        rel_l1: Σ|Δψ| / Σ|ψ|, as a fraction.
        rel_l2: ‖Δψ‖ / ‖ψ‖, as a fraction.
        mae: The mean of |Δψ| [Wb/rad].
        in_plasma: With free boundaries, the largest |Δψ| in the plasma over |ψ_axis − ψ_boundary|.
        boundary: With free boundaries, the mean distance from the label's boundary [m].
        split: The split's name.
        count: How many cases were scored.
        unlabelled: How many were left out, since they have no flux map.
    """

    rel_l1: Statistics
    rel_l2: Statistics
    mae: Statistics
    in_plasma: Statistics | None = None
    boundary: Statistics | None = None
    split: str
    count: int
    unlabelled: int


def metrics_of(problem: Problem) -> tuple[str, ...]:
    """The names of a model's errors on that problem's cases."""
    return METRICS + problem.metrics


def relative_l2[Array: Any](predicted: Array, label: Array) -> Array:
    """‖Δψ‖ / ‖ψ‖ of each field. Both are zero outside a fixed boundary."""
    return (((predicted - label) ** 2).sum((1, 2)) / (label**2).sum((1, 2))) ** 0.5


def case_errors(predicted: Floats, label: Floats) -> Doubles:
    """(len(METRICS), n). MAE is in Wb/rad."""
    absolute = np.abs(predicted - label).sum((1, 2))
    inside = (label != 0).sum((1, 2))
    return np.array(
        [absolute / np.abs(label).sum((1, 2)), relative_l2(predicted, label), absolute / inside]
    )


def statistics(errors: Doubles) -> Statistics:
    median, p99, worst = np.percentile(errors, [50, 99, 100]).tolist()
    return Statistics(mean=float(errors.mean()), median=median, p99=p99, max=worst)


@dataclass(frozen=True)
class SplitErrors:
    split: str
    cases: CaseTable  # those that were scored
    errors: Doubles  # (scorers, metrics, cases)
    unlabelled: int
    metrics: tuple[str, ...] = METRICS

    def summary(self, scorer: int) -> Score:
        """The score of the scorer at that place."""
        columns = zip(self.metrics, self.errors[scorer], strict=True)
        scores = {name: statistics(values) for name, values in columns}
        return Score(**scores, split=self.split, count=len(self.cases), unlabelled=self.unlabelled)


def split_errors(
    scorers: Sequence[Scorer], dataset: Dataset, split: str, limit: int | None = None
) -> SplitErrors:
    """Errors on the whole grid. With a limit, only of so many of the first cases."""
    shards, count = [], 0
    for shard in dataset.shards_of(split):
        if limit is None or count < limit:
            shards.append(shard)
            count += shard["splits"][split]

    def of_shard(shard: ShardInfo) -> list[tuple[Doubles, Doubles]]:
        return [
            (cases.values, np.array([score(cases, psi) for score in scorers]))
            for cases, psi in dataset.read(split, [shard])
        ]

    parts = list(chain.from_iterable(map_ahead(of_shard, shards)))
    if not parts:
        raise InputError(
            f"No {split} case of {dataset} has a field. Generate it with a looser tolerance."
        )
    rows, errors = zip(*parts, strict=True)
    values, kept = np.concatenate(rows), np.concatenate(errors, axis=2)[:, :, :limit]
    cases, metrics = dataset.problem.table(values[:limit]), metrics_of(dataset.problem)
    return SplitErrors(split, cases, kept, count - len(values), metrics)
