"""What Optuna may choose for a trial."""

from typing import Any

from psiforge._src.surrogates.training.recipe import Recipe

Ranges = dict[str, list[Any]]  # a number's two ends, or a word's choices

WORDS = ("encoding", "optimiser")


def first_guess(architecture: str, ranges: Ranges) -> dict[str, Any]:
    """The settings of a point's first trial.

    It has the rate nearest to the recipe's. It has the smallest batch, since a trial has few
    samples and gains from many steps.
    """
    guess = {name: values[0] for name, values in ranges.items() if name != "parameters"}
    rate = Recipe.of(architecture, 1, optimiser=guess["optimiser"]).learning_rate
    return guess | {"learning_rate": sorted([*ranges["learning_rate"], rate])[1]}
