"""How a model is trained. A recipe names an encoding and an optimiser, which bring the defaults."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter
from pydantic.dataclasses import dataclass

from psiforge._base.checks import check_choice
from psiforge._base.validation import Number, must, validating, whole
from psiforge._src.surrogates.encodings.traits import ENCODINGS

RECIPES = {"tuned": ("tuned", "soap"), "paper": ("paper", "adam")}
MOST_EPOCHS = 1_000_000
OPTIMISERS = ("soap", "adam")


class _Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float


_FEWEST_STEPS, _SMALLEST_BATCH = 32, 16  # in an epoch; a small dataset needs smaller batches
_OTHERS = ""  # the key for every architecture that has no entry
_SCHEDULES = {
    "soap": {
        _OTHERS: _Schedule(24, 128, 6e-3),
        "spectral": _Schedule(360, 512, 2.5e-3),
        "mlp": _Schedule(12, 128, 6e-3),
        "cnn": _Schedule(18, 128, 6e-3),
        "fno": _Schedule(22, 128, 1e-2),
        "kan": _Schedule(64, 128, 1.5e-2),
        "transformer": _Schedule(16, 128, 5e-3),
    },
    "adam": {  # section 3.3 of the paper
        _OTHERS: _Schedule(200, 64, 1e-3),
        "cnn": _Schedule(200, 64, 1e-4),
        "kan": _Schedule(200, 16, 1e-3),
    },
}
_BY_ENCODING = {  # for 96,000 cases
    ("soap", "spectral", "machine"): _Schedule(380, 1024, 5e-3),
    ("soap", "spectral", "sensors"): _Schedule(80, 512, 4e-3),
}

Budget = Annotated[int, *whole(10, 100_000_000)]  # a number of weights
_BUDGET = TypeAdapter(dict[str, Budget])


def checked_budget(parameters: Any) -> int:
    with validating():
        return _BUDGET.validate_python({"parameters": parameters})["parameters"]


def _one_of(kind: str, allowed: Iterable[str]) -> BeforeValidator:
    def check(value: Any) -> Any:
        check_choice(kind, value, tuple(allowed))
        return value

    return BeforeValidator(check)


EncodingName = Annotated[str, _one_of("encoding", ENCODINGS)]
OptimiserName = Annotated[str, _one_of("optimiser", OPTIMISERS)]
BatchSize = Annotated[int, *whole(2, 1_000_000)]
LearningRate = Annotated[Number, Field(gt=0, le=1), must("be above 0, up to 1")]
Seed = Annotated[int, *whole(0, 2**32 - 1)]


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class Recipe:
    """`Recipe.of` turns pydantic's complaints into an InputError."""

    encoding: EncodingName
    optimiser: OptimiserName
    epochs: Annotated[int, *whole(1, MOST_EPOCHS)]
    batch_size: BatchSize  # over all workers
    learning_rate: LearningRate  # at its peak
    seed: Seed = 0
    subset: int | None = None  # train on only so many of the first training cases

    @classmethod
    def of(cls, architecture: str, cases: int, name: str = "tuned", **changes: Any) -> "Recipe":
        """A named recipe for so many training cases, with each change that is not None."""
        check_choice("recipe", name, tuple(RECIPES))
        changes = {key: value for key, value in changes.items() if value is not None}
        encoding, optimiser = RECIPES[name]
        optimiser = changes.get("optimiser", optimiser)
        schedules = _SCHEDULES["adam" if optimiser == "adam" else "soap"]
        schedule = schedules.get(architecture, schedules[_OTHERS])
        key = optimiser, architecture, changes.get("encoding")
        schedule = next((each for own, each in _BY_ENCODING.items() if own == key), schedule)
        if optimiser == "soap":
            most = max(cases // _FEWEST_STEPS, _SMALLEST_BATCH)
            schedule = schedule._replace(batch_size=min(schedule.batch_size, most))
        defaults = {"encoding": encoding, "optimiser": optimiser} | schedule._asdict()
        with validating():
            return cls(**defaults | changes)

    @property
    def name(self) -> str:
        names = {parts: name for name, parts in RECIPES.items()}
        return names.get((self.encoding, self.optimiser), f"{self.encoding}+{self.optimiser}")
