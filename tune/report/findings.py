"""What follows from a study's trials."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from psiforge._base.storage.location import Location
from psiforge._src.tune.job import Networks
from psiforge._src.tune.report.laws import (
    Knee,
    PowerLaw,
    fit_knee,
    fit_power_law,
    size_that_reaches,
)
from psiforge._src.tune.report.paper import PAPER_VALUES, PaperValue, with_all_cases
from psiforge._src.tune.study import Study
from psiforge._src.tune.trials import TEST_ERRORS, Trial
from psiforge._src.tune.winners import winner_folder

_POINT = ("name", "architecture", "cases", "parameters", "seed", "encoding", "optimiser")
_RESULT = ("learning_rate", "batch_size", "validation_error", "settled", "latency_us", "model")


@dataclass(frozen=True)
class Curve:
    """One architecture's winners along one axis of a scaling study."""

    axis: str  # cases, or parameters
    architecture: str
    winners: list[Trial]  # of every size and seed

    @property
    def sizes(self) -> list[int]:
        return [getattr(trial, self.axis) for trial in self.winners]

    def errors(self, name: str) -> list[float]:
        return [getattr(trial, name) for trial in self.winners]

    def knee(self, name: str) -> Knee | None:
        """Where more cases cease to lower that error. A curve over parameters has none."""
        return fit_knee(self.sizes, self.errors(name)) if self.axis == "cases" else None

    def law(self, name: str) -> PowerLaw | None:
        """The power law of that error, up to the knee if there is one."""
        knee = self.knee(name)
        return knee.law if knee else fit_power_law(self.sizes, self.errors(name))

    @property
    def of_each_seed(self) -> list["Curve"]:
        seeds = sorted({trial.seed for trial in self.winners})
        return [replace(self, winners=[t for t in self.winners if t.seed == s]) for s in seeds]


class Match(NamedTuple):
    """How few cases give a curve the error that the paper has with 60,000."""

    curve: Curve
    error: str  # a column of the table of trials
    paper_architecture: str
    paper_value: float

    def cases(self, curve: Curve | None = None) -> float | None:
        """For the whole curve, or for a part of it. None if its most cases are too few."""
        curve = curve or self.curve
        return size_that_reaches(self.paper_value, curve.sizes, curve.errors(self.error))


@dataclass(frozen=True)
class Findings:
    """A study's winners, the curves through them, and the paper's values beside them."""

    networks: Networks
    trials: list[Trial]
    folder: Location
    name: str  # the study's, as in its dashboards

    @property
    def study(self) -> Study:
        return self.networks.study

    @cached_property
    def winners(self) -> list[Trial]:
        """The winning trials, by architecture and then by size."""

        def place(trial: Trial) -> tuple[float, ...]:
            architecture = self.study.architectures.index(trial.architecture)
            return architecture, trial.cases, trial.latency_us or trial.parameters or 0, trial.seed

        return sorted((trial for trial in self.trials if trial.winner), key=place)

    @cached_property
    def curves(self) -> list[Curve]:
        """The curves of a scaling study that have any winner. A search has none."""
        curves = []
        for axis, points in self.networks.curves.items() if self.study.kind == "scaling" else ():
            for architecture in self.study.architectures:
                names = {point.name for point in points if point.architecture == architecture}
                if winners := [trial for trial in self.winners if trial.point in names]:
                    curves.append(Curve(axis, architecture, winners))
        return curves

    @property
    def tests(self) -> dict[str, str]:
        """What a reader calls each of the study's test sets, by its prefix in TEST_ERRORS."""
        return {"iid": "test"} | ({"ood": "ood"} if self.study.ood else {})

    @property
    def test_errors(self) -> list[str]:
        """Those of TEST_ERRORS that the study measures."""
        return [name for name in TEST_ERRORS if name.partition("_")[0] in self.tests]

    @property
    def _papers_tests(self) -> tuple[str, ...]:
        """The test sets that are drawn from the paper's spaces, if the training cases are too."""
        if self.study.data.preset != "iid":
            return ()
        return ("iid", "ood") if self.study.ood and self.study.ood.preset == "ood" else ("iid",)

    @cached_property
    def matches(self) -> list[Match]:
        """One for each curve over several numbers of cases, and each of the paper's test sets."""
        return [
            Match(curve, f"{test}_rel_l2", *with_all_cases(curve.architecture, test))
            for curve in self.curves
            if curve.axis == "cases" and len(set(curve.sizes)) > 1
            for test in self._papers_tests
        ]

    @cached_property
    def paper(self) -> list[PaperValue]:
        """The paper's values on the study's axes, if it trains and tests on the paper's spaces."""
        axes, spaces = {curve.axis for curve in self.curves}, self._papers_tests
        return [
            each for each in PAPER_VALUES if each.axis in axes and each.error.startswith(spaces)
        ]

    def ours_beside(self, value: PaperValue) -> float | None:
        """Our error at the point of that value, as a mean over seeds, if the study has it."""
        own = self.networks.classes.get(value.architecture)
        errors = [
            getattr(trial, value.error)
            for curve in self.curves
            if own and (curve.axis, curve.architecture) == (value.axis, value.architecture)
            for trial in curve.winners
            if value.size == (trial.cases if value.axis == "cases" else trial.budget or own.budget)
        ]
        return fmean(errors) if errors else None

    @property
    def without_winner(self) -> list[str]:
        """The names of the points at which no trial completed."""
        won = {trial.point for trial in self.winners}
        return [point.name for point in self.networks.points if point.name not in won]

    @property
    def unsettled(self) -> list[Trial]:
        """The winners that ran out of rounds while their error still fell."""
        return [trial for trial in self.winners if trial.settled is False]

    def summary(self) -> dict[str, Any]:
        """The findings' part of a TuneResult."""
        return {
            "states": dict(Counter(trial.state for trial in self.trials)),
            "training_seconds": sum(trial.training_seconds for trial in self.trials),
            "winners": [
                {key: getattr(trial, key) for key in (*_POINT, *_RESULT, *TEST_ERRORS)}
                | {"path": str(winner_folder(self.folder, trial))}
                for trial in self.winners
            ],
            "without_winner": self.without_winner,
            "power_laws": [
                {"axis": curve.axis, "architecture": curve.architecture, "error": name}
                | law._asdict()
                | _levelling(curve.knee(name))
                for curve in self.curves
                for name in self.test_errors
                if (law := curve.law(name))
            ],
            "matches": [
                {"architecture": each.curve.architecture, "error": each.error}
                | {"paper_architecture": each.paper_architecture, "paper_value": each.paper_value}
                | {"cases": each.cases()}
                for each in self.matches
            ],
            "paper": [each._asdict() | {"ours": self.ours_beside(each)} for each in self.paper],
        }


def _levelling(knee: Knee | None) -> dict[str, float | None]:
    return {"knee": knee.size if knee else None, "floor": knee.floor if knee else None}
