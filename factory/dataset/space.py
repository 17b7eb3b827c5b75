"""The ranges that a dataset's cases are drawn from."""

import os
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from psiforge._base.arrays import Integers
from psiforge._base.checks import check_choice, check_keys, check_order
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.dataset.presets import PRESETS
from psiforge._src.factory.dataset.sampling import Hypercube, Range
from psiforge._src.factory.dataset.source import CaseSource
from psiforge._src.factory.dataset.splits import DEFAULT_SPLITS
from psiforge._src.factory.equilibrium.limits import EXPONENTS
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.io.machine_cases import EXAMPLE_MACHINE, open_machine, take_machine
from psiforge._src.factory.io.text_files import naming, read_text
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.problems import DEFAULT_PROBLEM, PROBLEMS
from psiforge._src.factory.problems.free_boundary import FreeBoundary
from psiforge._src.factory.problems.problem import Draws, Extent, Problem, Sampler

PRESET_NAMES = (*PRESETS, EXAMPLE_MACHINE)
MOST_REFERENCE_CASES = 500
_SAMPLE = 256  # cases


@dataclass(frozen=True)
class Space(CaseSource):
    """Ranges of a problem's parameters, from which cases are drawn as a Latin hypercube."""

    format_version = 1

    ranges: dict[str, Range]
    splits: dict[str, float]
    problem: Problem = DEFAULT_PROBLEM
    reference_cases: list[Any] = field(default_factory=list)  # a user's, which the space surrounds

    @classmethod
    def load(
        cls,
        source: PathLike | Location | Machine,
        limiter: Any = None,
        within: Location | None = None,
    ) -> "Space":
        """A preset by its name, a TOML file, or all the plasmas that a machine can hold.

        A machine's file may get another `limiter`, and a TOML file `within` may narrow its ranges.
        """
        given = source if isinstance(source, Location | Machine) else os.fspath(source)
        if isinstance(given, Machine) or given == EXAMPLE_MACHINE:
            return cls._narrowed(open_machine(given, limiter), within)
        is_preset = isinstance(given, str) and given in PRESETS
        file = Location.of(given)
        if not is_preset and not file.is_file():
            raise InputError(
                f"The space {file} is neither a file nor a preset ({', '.join(PRESET_NAMES)})."
            )
        content = PRESETS[str(given)] if is_preset else _space_in(file)
        if content is None:
            return cls._narrowed(open_machine(file, limiter), within)
        if limiter is not None or within:
            raise InputError(
                f"{given} is a space, and only a machine's file takes a limiter or a second file. "
                "Write them in the space, beside its `machine`."
            )
        if is_preset:
            return cls.from_dict(content)
        with naming(file):
            if "machine" in content:
                return cls.of_machine(take_machine(content, file), content)
            return cls.from_dict(content)

    @classmethod
    def of_machine(cls, machine: Machine, content: dict[str, Any] | None = None) -> "Space":
        """The plasmas that a machine can hold, within any ranges that `content` gives."""
        return cls.from_dict(content or {}, FreeBoundary(machine))

    @classmethod
    def _narrowed(cls, machine: Machine, within: Location | None) -> "Space":
        if within is None:
            return cls.of_machine(machine)
        with naming(within):
            content = tomllib.loads(read_text(within))
            if "machine" in content and take_machine(content, within) != machine:
                raise InputError(f"its machine is not {machine.name!r}. Give only one of the two.")
            return cls.of_machine(machine, content)

    @classmethod
    def from_dict(cls, content: dict[str, Any], problem: Problem | None = None) -> "Space":
        """The space that a file's content describes. Raises InputError for a bad one.

        It is a space of that `problem`, or else of the one that its `family` names.
        """
        from psiforge._base.validation import validating  # `solve` must not need pydantic
        from psiforge._src.factory.dataset.space_file import SpaceFile

        content = dict(content)
        if (base := content.pop("base", None)) is not None:
            check_choice("base", base, tuple(PRESETS))
            content = PRESETS[base] | content
        with validating():
            file = SpaceFile.model_validate(content)
        known = [problem] if problem else [each for each in PROBLEMS.values() if each.sampler]
        problems = {each.name: each for each in known}
        check_choice("family", family := file.family or known[0].name, tuple(problems))
        sampler = problems[family].sampler
        assert sampler
        given = sampler.ranges(file.model_extra or {}, bool(file.reference_cases))
        check_keys(file.skew, given)
        ranges = {name: _range(name, *given[name], skew=file.skew.get(name, 1)) for name in given}
        return cls(
            ranges,
            file.splits or sampler.splits or DEFAULT_SPLITS,
            problems[family],
            file.reference_cases,
        )

    def to_dict(self) -> dict[str, Any]:
        """What from_dict takes."""
        ranges = {
            name: [(int if r.whole else float)(end) for end in r[:2]]
            for name, r in self.ranges.items()
        }
        skews = {name: r.skew for name, r in self.ranges.items() if r.skew != 1}
        family = None if self.problem == DEFAULT_PROBLEM else self.problem.name
        optional = {"skew": skews, "family": family, "anchors": self.reference_cases}
        return ranges | {"splits": self.splits} | {k: v for k, v in optional.items() if v}

    @cached_property
    def preset(self) -> str | None:
        """The name of the preset that has these ranges, if any has."""
        return next((name for name in PRESETS if Space.load(name).ranges == self.ranges), None)

    @cached_property
    def extent(self) -> Extent:
        """The range of the cases that can be drawn. What no range decides is that of a sample."""
        return self._decided | (self.measured_extent(self.examples(_SAMPLE)) if self._open else {})

    def draw(self, count: int, seed: int, ids: Integers | None = None) -> CaseTable:
        """The rows `ids` of a hypercube of `count` cases, or all of them."""
        cube = Hypercube(count, seed, np.arange(count) if ids is None else ids)
        draws = Draws(self._ends, cube.draws(self.ranges), cube.next_uniform)
        return self._sampler.cases(draws, np.array(self.reference_cases))

    def examples(self, count: int) -> CaseTable:
        """So many cases of the space, always the same ones."""
        return self.draw(count, 0)

    def take(self, count: int, seed: int, places: Integers) -> tuple[Integers, CaseTable]:
        return places, self.draw(count, seed, places)

    def training_extent(self, count: int, seed: int) -> Extent:
        return self._decided

    def measured_extent(self, cases: CaseTable) -> Extent:
        extent = self.problem.extent_of(cases)
        return {name: extent[name] for name in self._open}

    def description(self) -> dict[str, Any]:
        return {"space": self.to_dict()}

    @property
    def _ends(self) -> Extent:
        return {name: [*each[:2]] for name, each in self.ranges.items()}

    @property
    def _decided(self) -> Extent:
        return self._sampler.extent(self._ends)

    @property
    def _open(self) -> list[str]:
        """The quantities that follow from a draw in ways that the ranges do not tell."""
        no_cases = self.problem.table(np.empty((0, len(self.problem.table.names))))
        decided = self._decided
        return [name for name in self.problem.quantities(no_cases) if name not in decided]

    @property
    def _sampler(self) -> Sampler:
        assert self.problem.sampler
        return self.problem.sampler


def _space_in(file: Location) -> dict[str, Any] | None:
    """The content of a space's file, or None for what can only be a machine's."""
    with naming(file):
        try:
            content = tomllib.loads(read_text(file))
        except ValueError:
            if file.suffix == ".toml":
                raise
            return None
    return None if "circuits" in content else content


def _range(name: str, *ends: float, skew: float) -> Range:
    low, high = ends
    check_order(name, low, high)
    if name in ("Ip", "B0", "F_vacuum") and low < 0 < high:
        raise InputError(f"{name} = [{low:g}, {high:g}] passes through zero. Keep to one sign.")
    whole = name == "hollow" or (
        name in EXPONENTS and isinstance(low, int) and isinstance(high, int)
    )
    return Range(float(low), float(high), whole, skew)
