"""How a model is trained."""

from dataclasses import dataclass

from factory.equilibrium.limits import check_whole
from factory.errors import InputError

RECIPES = ("tuned",)


@dataclass(frozen=True)
class Recipe:
    """`tuned`: SOAP on the mean relative L2 error, at a rate that warms up and falls to zero."""

    name: str = "tuned"
    epochs: int = 100
    batch_size: int = 256  # over all workers
    learning_rate: float = 6e-3
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in RECIPES:
            raise InputError(f"The recipe {self.name!r} must be one of: {', '.join(RECIPES)}.")
        check_whole("epochs", self.epochs, 1, 1_000_000)
        check_whole("batch_size", self.batch_size, 2, 1_000_000)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        for name in ("epochs", "batch_size", "seed"):  # numpy's integers are not JSON
            object.__setattr__(self, name, int(getattr(self, name)))
