"""What a study is to do, as its file or preset says. docs/studies.md has the keys."""

import os
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from psiforge._base.checks import check_choice, check_whole
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.validation import validating
from psiforge._src.factory.io.text_files import naming, read_text
from psiforge._src.surrogates.models import registered_name
from psiforge._src.surrogates.tasks import DEFAULT_TASK, find_task
from psiforge._src.surrogates.tasks.task import Task
from psiforge._src.surrogates.training.recipe import MOST_EPOCHS
from psiforge._src.tune.data import PAPERS_IID, PAPERS_OOD, StudyData
from psiforge._src.tune.placement import TrialResources
from psiforge._src.tune.ranges import Ranges
from psiforge._src.tune.rounds import total_length
from psiforge._src.tune.study_file import MOST_TRIALS, StudyFile

PRESETS = {file.stem: file for file in sorted((Path(__file__).parent / "presets").glob("*.toml"))}


class StudyPoint(NamedTuple):
    """Trials that compete with each other, and with no others."""

    architecture: str
    cases: int  # the first so many training cases
    budget: int | None  # of parameters; None where it is searched, or the architecture's own
    seed: int

    @property
    def name(self) -> str:
        size = f"-{_short(self.budget)}-parameters" if self.budget else ""
        seed = f"-seed{self.seed}" if self.seed else ""
        return f"{registered_name(self.architecture)}-{_short(self.cases)}-cases{size}{seed}"


def _short(count: int) -> str:
    unit, suffix = next(
        pair for pair in ((10**6, "M"), (1000, "k"), (1, "")) if not count % pair[0]
    )
    return f"{count // unit}{suffix}"


@dataclass(frozen=True)
class Study:
    """A study's settings, with its datasets opened or planned."""

    name: str
    kind: str  # scaling, or search
    task: Task
    architectures: list[str]
    cases: list[int]  # the points of the curve over data
    parameters: list[int]  # those of the curve over model size, which all take the most cases
    fixed_parameters: int | None  # along the curve over data; by default the architecture's own
    trials: int  # at each point
    samples: int  # of a trial's first round, counting a case once in each epoch
    rounds: int  # at most; a trial ends when its validation error has settled
    seeds: int
    ranges: Ranges
    data: StudyData
    ood: StudyData | None  # a second test set, of cases outside the range of `data`
    resources: TrialResources
    omitted_ood: StudyData | None = None  # the paper's set, where the study does without it

    @classmethod
    def load(cls, source: PathLike, **changes: Any) -> Self:
        """Read a preset by its name, or a TOML file, and apply each change that is not None."""
        is_preset = os.fspath(source) in PRESETS
        file = Location.of(PRESETS.get(os.fspath(source), source))
        if not file.is_file():
            raise InputError(
                f"The study {file} is neither a file nor a preset ({', '.join(PRESETS)})."
            )
        with naming(file, file.stem if is_preset else None):
            own = {"base": file.stem} if is_preset else tomllib.loads(read_text(file))
            own |= {key: value for key, value in changes.items() if value is not None}
            with validating():
                content = StudyFile.model_validate(_with_base(own))
            return cls._of(file, content, own)

    @classmethod
    def _of(cls, file: Location, content: StudyFile, own: dict[str, Any]) -> Self:
        """`own` has the keys that the user gave, and `content` those of a preset too."""
        data = StudyData.of(content.data, PAPERS_IID, file.parent)
        ood = StudyData.of(content.ood, PAPERS_OOD | {"grid": data.grid}, file.parent)
        # The paper's ood set surrounds its iid space, and says nothing about other data.
        has_ood = "ood" in own or data.preset == "iid"
        ranges, task = dict(content.ranges), find_task(content.task)
        encodings, taken = content.ranges.encoding, task.encodings(data.cases.problem)
        if "encoding" not in own.get("ranges", {}):  # a preset's choices must suit any data
            encodings = [each for each in encodings if each in taken]
        ranges["encoding"] = encodings or [taken[0]]
        return cls(
            name=file.stem,
            kind=content.kind,
            task=task,
            architectures=content.architectures,
            cases=sorted(content.cases),
            parameters=sorted(content.parameters),
            fixed_parameters=content.fixed_parameters,
            trials=content.trials,
            samples=content.samples,
            rounds=content.rounds,
            seeds=content.seeds,
            ranges={name: values for name, values in ranges.items() if values},
            data=data,
            ood=ood if has_ood else None,
            resources=TrialResources(content.workers, content.gpus),
            omitted_ood=None if has_ood else ood,
        )

    def __post_init__(self) -> None:
        training, _, _ = (self.data.size_of(split) for split in ("train", "validation", "test"))
        if self.most_cases > training:
            raise InputError(
                f"cases = {self.most_cases:,} is more than the {training:,} training cases of "
                f"{self.data.name}. Ask for fewer, or give a larger dataset."
            )
        fewest = min(self.cases, default=self.most_cases)
        check_whole("samples", self.samples, self.most_cases, MOST_EPOCHS * fewest)
        if (epochs := total_length(round(self.samples / fewest), self.rounds)) > MOST_EPOCHS:
            raise InputError(
                f"rounds = {self.rounds} could take {epochs:,} epochs of {fewest:,} cases, and a "
                f"trial takes up to {MOST_EPOCHS:,}. Ask for fewer rounds or samples."
            )
        check_whole("workers", self.resources.workers, 1, self.ranges["batch_size"][0])
        if self.ood:
            self._check_ood(self.ood)
        if self.kind == "search" and (self.parameters or len(self.cases) > 1):
            raise InputError(
                "A search takes one number of cases, and its parameters as a range under [ranges]."
            )
        if self.kind == "scaling" and "parameters" in self.ranges:
            raise InputError(
                'Only kind = "search" takes parameters under [ranges]. For a scaling study, list '
                "them above it."
            )
        if self.fixed_parameters and (self.kind == "search" or not self.cases):
            raise InputError(
                "fixed_parameters is the network's size along a scaling study's curve over cases. "
                "List those cases, or leave it out."
            )
        count = len(self.architectures) * self.seeds * self.trials
        if (count := count * max(len(self.cases) + len(self.parameters), 1)) > MOST_TRIALS:
            raise InputError(f"That is {count:,} trials, and a study takes up to {MOST_TRIALS:,}.")

    def _check_ood(self, ood: StudyData) -> None:
        ood.size_of("test")
        if ood.grid != self.data.grid:
            raise InputError(
                f"ood has the grid {ood.grid}, and data {self.data.grid}. Give them the same."
            )
        ours, other = self.data.cases.problem, ood.cases.problem
        if ours.table is not other.table:
            raise InputError(
                f"data holds {ours.description}, and ood {other.description}. Give two of a kind."
            )
        tested = other.inputs(ood.cases.extent)[1]
        for name, value in ours.inputs(self.data.cases.extent)[1].items():
            if tested.get(name) != value:
                raise InputError(f"data has only {name} = {value:g}, so ood must have that too.")

    @property
    def objectives(self) -> list[str]:
        """The fields of a trial that the study makes small."""
        return ["validation_error"] + (["latency_us"] if self.kind == "search" else [])

    @cached_property
    def most_cases(self) -> int:
        """The training cases of the largest point."""
        return max(self.cases, default=self.data.size_of("train"))

    def curves(self, own_budget: dict[str, int]) -> dict[str, list[StudyPoint]]:
        """The points along `cases` and along `parameters`. One may lie on both."""
        sizes: dict[str, list[tuple[int, int | None]]] = {
            "cases": [(cases, self.fixed_parameters) for cases in self.cases],
            "parameters": [(self.most_cases, budget) for budget in self.parameters],
        }
        if not (self.cases or self.parameters):
            sizes["cases"] = [(self.most_cases, None)]
        return {
            axis: [
                StudyPoint(name, cases, None if budget == own_budget[name] else budget, seed)
                for seed in range(self.seeds)
                for name in self.architectures
                for cases, budget in along
            ]
            for axis, along in sizes.items()
            if along
        }

    def epochs_at(self, point: StudyPoint) -> int:
        """The most epochs of a trial at that point, whose first round has the study's samples."""
        return total_length(round(self.samples / point.cases), self.rounds)

    def to_dict(self) -> dict[str, Any]:
        """Everything that decides the trials."""
        keys = ("architectures", "cases", "parameters", "trials", "samples", "seeds", "ranges")
        data: dict[str, Any] = {"data": self.data.plan, "ood": self.ood and self.ood.plan}
        # These enter only where they are set, or the folders of stored studies would be renamed.
        if self.task != DEFAULT_TASK:
            data["task"] = self.task.name
        if self.rounds > 1:
            data["rounds"] = self.rounds
        if self.fixed_parameters:
            data["fixed_parameters"] = self.fixed_parameters
        return {"kind": "study", "goal": self.kind} | {k: getattr(self, k) for k in keys} | data


def _with_base(content: dict[str, Any]) -> dict[str, Any]:
    """A file's content, with its preset's value for each key that it leaves out."""
    if "base" not in content:
        return content
    check_choice("base", content["base"], tuple(PRESETS))
    base = tomllib.loads(PRESETS[content["base"]].read_text())
    tables = [
        key for key in base if isinstance(base[key], dict) and isinstance(content.get(key), dict)
    ]
    return base | content | {key: base[key] | content[key] for key in tables}
