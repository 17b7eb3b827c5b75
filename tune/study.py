"""What a study is to do, as its file or preset says. docs/studies.md has the keys."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from psiforge._base.checks import as_whole, check_choice, check_keys, check_whole, values_of
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.io.text_files import naming, read_text
from psiforge._src.surrogates.inputs.spec import InputSpec
from psiforge._src.surrogates.models import architecture_name, registered_name
from psiforge._src.surrogates.training.recipe import MOST_EPOCHS, checked_budget
from psiforge._src.tune.data import DataSource
from psiforge._src.tune.placement import Request
from psiforge._src.tune.ranges import Ranges, checked_ranges

PRESETS = {file.stem: file for file in sorted((Path(__file__).parent / "presets").glob("*.toml"))}

_DEFAULTS: dict[str, Any] = {
    "kind": "scaling",
    "trials": 3,
    "samples": 240_000,
    "seeds": 1,
    "ranges": {},
    "data": {},
    "ood": {},
    "workers": None,
    "gpus": None,
}
_KEYS = ("base", "architectures", "cases", "parameters", *_DEFAULTS)
_FEWEST_CASES, _MOST_TRIALS = 16, 10_000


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
    name: str
    kind: str  # scaling, or search
    architectures: list[str]
    cases: list[int]  # the points of the curve over data
    parameters: list[int]  # those of the curve over model size, which all take the most cases
    trials: int  # at each point
    samples: int  # that each trial trains on, counting a case once in each epoch
    seeds: int
    ranges: Ranges
    data: DataSource
    ood: DataSource
    request: Request

    @classmethod
    def load(cls, source: PathLike, **changes: Any) -> "Study":
        """A preset by its name, or a TOML file, with each change that is not None."""
        file = Location.of(PRESETS.get(os.fspath(source), source))
        if not file.is_file():
            raise InputError(
                f"The study {file} is neither a file nor a preset ({', '.join(PRESETS)})."
            )
        name = file.stem
        with naming(file, name if os.fspath(source) in PRESETS else None):
            content = _with_base(tomllib.loads(read_text(file)))
            content |= {key: value for key, value in changes.items() if value is not None}
            check_keys(content, _KEYS, ["architectures"])
            return cls._from_dict(name, _DEFAULTS | content, file.parent)

    @classmethod
    def _from_dict(cls, name: str, content: dict[str, Any], beside: Location) -> "Study":
        check_choice("kind", content["kind"], ("scaling", "search"))
        data = DataSource.of("data", content["data"], beside)
        ood = DataSource.of("ood", content["ood"], beside, data.grid)
        cases = _listed(content, "cases", partial(_checked_cases, data))
        return cls(
            name,
            content["kind"],
            _listed(content, "architectures", architecture_name),
            sorted(cases),
            sorted(_listed(content, "parameters", checked_budget)),
            as_whole(content["trials"]),
            as_whole(content["samples"]),
            as_whole(content["seeds"]),
            checked_ranges(content["ranges"], data.cases.problem.encodings[0]),
            data,
            ood,
            Request(content["workers"], content["gpus"]),
        )

    def __post_init__(self) -> None:
        check_whole("trials", self.trials, 1, _MOST_TRIALS)
        check_whole("seeds", self.seeds, 1, 100)
        fewest = min(self.cases, default=self.most_cases)
        check_whole("samples", self.samples, self.most_cases, MOST_EPOCHS * fewest)
        check_whole("workers", self.request.workers, 1, self.ranges["batch_size"][0])
        for source, split in ((self.data, "validation"), (self.data, "test"), (self.ood, "test")):
            source.size_of(split)
        self._check_ood()
        if self.kind == "search" and (self.parameters or len(self.cases) > 1):
            raise InputError(
                "A search takes one number of cases, and its parameters as a range under [ranges]."
            )
        if self.kind == "scaling" and "parameters" in self.ranges:
            raise InputError(
                'Only kind = "search" takes parameters under [ranges]. For a scaling study, list '
                "them above it."
            )
        count = len(self.architectures) * self.seeds * self.trials
        if (count := count * max(len(self.cases) + len(self.parameters), 1)) > _MOST_TRIALS:
            raise InputError(f"That is {count:,} trials, and a study takes up to {_MOST_TRIALS:,}.")

    def _check_ood(self) -> None:
        grid, other = self.data.grid, self.ood.grid
        if tuple(grid) != tuple(other):
            raise InputError(f"ood has the grid {other}, and data {grid}. Give them the same.")
        if self.data.cases.problem.table is not self.ood.cases.problem.table:
            raise InputError("Only one of data and ood is a space of shapes. Give two of a kind.")
        trained, tested = self.spec("lean").fixed, self.spec("lean", self.ood).fixed
        for name, value in trained.items():
            if tested.get(name) != value:
                raise InputError(f"data has only {name} = {value:g}, so ood must have that too.")

    def spec(self, encoding: str, source: DataSource | None = None) -> InputSpec:
        source = source or self.data
        return InputSpec.of(source.cases, source.grid, encoding)

    @property
    def objectives(self) -> list[str]:
        """The fields of a trial that the study makes small."""
        return ["validation_error"] + (["latency_us"] if self.kind == "search" else [])

    @cached_property
    def most_cases(self) -> int:
        return max(self.cases, default=self.data.size_of("train"))

    def curves(self, own_budget: dict[str, int]) -> dict[str, list[StudyPoint]]:
        """The points along `cases` and along `parameters`. One may lie on both."""
        sizes: dict[str, list[tuple[int, int | None]]] = {
            "cases": [(cases, None) for cases in self.cases],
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
        return round(self.samples / point.cases)

    def to_dict(self) -> dict[str, Any]:
        """Everything that decides the trials."""
        keys = ("architectures", "cases", "parameters", "trials", "samples", "seeds", "ranges")
        data = {"data": self.data.plan, "ood": self.ood.plan}
        return {"kind": "study", "goal": self.kind} | {k: getattr(self, k) for k in keys} | data


def _with_base(content: dict[str, Any]) -> dict[str, Any]:
    if "base" not in content:
        return content
    check_choice("base", content["base"], tuple(PRESETS))
    base = tomllib.loads(PRESETS[content["base"]].read_text())
    tables = [
        key for key in base if isinstance(base[key], dict) and isinstance(content.get(key), dict)
    ]
    return base | content | {key: base[key] | content[key] for key in tables}


def _listed[Value](
    content: dict[str, Any], key: str, checked: Callable[[Any], Value]
) -> list[Value]:
    return list(dict.fromkeys(map(checked, values_of(key, content[key])))) if key in content else []


def _checked_cases(data: DataSource, given: Any) -> int:
    cases, most = as_whole(given), data.size_of("train")
    if isinstance(cases, int) and cases > most:
        raise InputError(
            f"cases = {cases:,} is more than the {most:,} training cases of {data.name}. "
            "Ask for fewer, or give a larger dataset."
        )
    check_whole("cases", cases, _FEWEST_CASES, most)
    return int(cases)
