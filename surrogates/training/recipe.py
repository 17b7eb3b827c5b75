"""How a model is trained. A recipe names an encoding and an optimiser, which bring the defaults."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

from psiforge._base.checks import as_whole, check_choice, check_whole
from psiforge._base.errors import InputError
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


def checked_budget(parameters: Any) -> int:
    parameters = as_whole(parameters)
    check_whole("parameters", parameters, 10, 100_000_000)
    return int(parameters)


@dataclass(frozen=True)
class Recipe:
    encoding: str
    optimiser: str
    epochs: int
    batch_size: int  # over all workers
    learning_rate: float  # at its peak
    seed: int = 0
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
        if optimiser == "soap":
            most = max(cases // _FEWEST_STEPS, _SMALLEST_BATCH)
            schedule = schedule._replace(batch_size=min(schedule.batch_size, most))
        return replace(cls(encoding, optimiser, *schedule), **changes)

    def __post_init__(self) -> None:
        check_choice("encoding", self.encoding, tuple(ENCODINGS))
        check_choice("optimiser", self.optimiser, OPTIMISERS)
        check_whole("epochs", self.epochs, 1, MOST_EPOCHS)
        check_whole("batch_size", self.batch_size, 2, 1_000_000)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate <= 1):
            raise InputError(f"learning_rate = {self.learning_rate!r} must be above 0, up to 1.")
        for name in ("epochs", "batch_size", "seed"):  # numpy's numbers are not JSON
            object.__setattr__(self, name, int(getattr(self, name)))
        object.__setattr__(self, "learning_rate", float(self.learning_rate))

    @property
    def name(self) -> str:
        names = {parts: name for name, parts in RECIPES.items()}
        return names.get((self.encoding, self.optimiser), f"{self.encoding}+{self.optimiser}")
