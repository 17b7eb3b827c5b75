"""What Optuna may choose for a trial."""

from typing import Any

from psiforge._base.checks import check_keys, check_order, ends_of, values_of
from psiforge._base.errors import InputError
from psiforge._src.surrogates.training.recipe import Recipe, checked_budget

Ranges = dict[str, list[Any]]  # a number's two ends, or a word's choices

WORDS = ("encoding", "optimiser")

_NUMBERS = ("learning_rate", "batch_size", "parameters")
_DEFAULTS: Ranges = {
    "learning_rate": [2e-3, 3e-2],
    "batch_size": [64, 128],
    "encoding": ["tuned"],
    "optimiser": ["soap"],
}


def checked_ranges(given: Any, encoding: str) -> Ranges:
    if not isinstance(given, dict):
        raise InputError(f"ranges = {given!r} must be a table, with learning_rate = [1e-3, 1e-2].")
    check_keys(given, (*_NUMBERS, *WORDS))
    ranges = _DEFAULTS | {"encoding": [encoding]} | given
    return {name: _checked(name, values) for name, values in ranges.items()}


def _checked(name: str, given: Any) -> list[Any]:
    values = [_checked_value(name, value) for value in values_of(name, given)]
    if name in WORDS:
        return list(dict.fromkeys(values))
    check_order(name, *(ends := ends_of(name, values)))
    return ends


def _checked_value(name: str, value: Any) -> Any:
    if name == "parameters":
        return checked_budget(value)
    return getattr(Recipe.of("", 1, **{name: value}), name)


def first_guess(architecture: str, ranges: Ranges) -> dict[str, Any]:
    """The rate nearest to the recipe's, and the smallest batch: few samples want many steps."""
    guess = {name: ranges[name][0] for name in _DEFAULTS}
    rate = Recipe.of(architecture, 1, optimiser=guess["optimiser"]).learning_rate
    return guess | {"learning_rate": sorted([*ranges["learning_rate"], rate])[1]}
