"""What a dataset's folder says of itself. docs/datasets.md describes the format."""

from typing import Any, NotRequired, TypedDict

from psiforge._base.records import Record
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.problems import DEFAULT_PROBLEM, stored_problem
from psiforge._src.factory.problems.problem import Extent, Problem

FORMAT_VERSION = 3
MANIFEST = "_manifest.json"


class ShardInfo(TypedDict):
    """A shard's entry in the manifest."""

    file: str
    sha256: str
    bytes: int
    splits: dict[str, int]  # rows in each
    statuses: dict[str, int]
    error_estimate_sum: float
    extent: NotRequired[Extent]  # of its solved training cases, where no range decides it


class _Origin(Record):
    """What a dataset's manifest and the cards of its models both say of its cases."""

    count: int
    seed: int
    tolerance: float | None = None  # of the solver, if it made the labels
    space: dict[str, Any] | None = None  # as its file gives it, if the cases were drawn from one
    problem: str | None = None  # release 0.1.0 stored neither of these two
    extent: Extent | None = None
    machine: dict[str, Any] | None = None  # as its file gives it, if the boundaries are free

    @property
    def problem_name(self) -> str:
        """The name of the cases' problem."""
        return self.problem or (self.space or {}).get("family", DEFAULT_PROBLEM.name)

    def find_problem(self) -> Problem:
        """The cases' problem."""
        return stored_problem(self.problem_name, self.machine)

    def drawn_from(self) -> Space | None:
        """The space of the cases, if they were drawn from one."""
        return Space.from_dict(self.space, self.find_problem()) if self.space else None

    def training_extent(self) -> Extent:
        """The range of the training cases."""
        return self.extent or Space.from_dict(self.space or {}).extent


class Manifest(_Origin):
    """The content of `_manifest.json`."""

    grid: list[int]
    psiforge: str  # the version that made it
    shards: list[ShardInfo]
    skipped: list[dict[str, str]] | None = None  # the `file` and `reason` of each not imported

    def plan(self) -> dict[str, Any]:
        """The settings that decided the rows, without what was found on the way."""
        found = ("problem", "extent", "psiforge", "shards", "skipped")
        return {key: value for key, value in self.items() if key not in found}


class TrainingData(_Origin):
    """What a model's card says of the data that it was trained on."""

    hash: str
    name: str | None = None  # a preset's, or else that of the dataset's folder
    training_cases: int | None = None  # the solved cases of its training split
    parts: list["TrainingData"] | None = None  # if several datasets were trained on together

    @property
    def label(self) -> str:
        """What to call the data in a table."""
        space = None if self.name else self.drawn_from()
        return self.name or (space and space.preset) or self.problem_name

    def count_trained(self) -> int:
        """The cases of the training split."""
        if self.training_cases is not None:
            return self.training_cases
        return round(self.count * (self.space or {})["splits"]["train"])
