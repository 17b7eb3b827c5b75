"""Checks of what users give. Each raises an InputError that says what is allowed."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from psiforge._base.errors import InputError

_SURELY_FITS = 1 << 30  # bytes


def check_keys(
    given: Iterable[str], allowed: Collection[str], required: Collection[str] = ()
) -> None:
    """Refuse an unknown key, with the nearest allowed one as a hint, and a missing key."""
    given = [str(key) for key in given]
    for key in given:
        if key not in allowed:
            spelling = {name.lower(): name for name in allowed}
            close = difflib.get_close_matches(key.lower(), spelling, n=1)
            hint = f" Did you mean {spelling[close[0]]!r}?" if close else ""
            raise InputError(f"Unknown key {key!r}.{hint} The keys are {', '.join(allowed)}.")
    if missing := [key for key in required if key not in given]:
        raise InputError(
            f"No value for {', '.join(missing)}. These are needed: {', '.join(required)}."
        )


def explaining_keywords[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make an unknown or missing keyword-only argument an InputError, as check_keys words it."""
    code, optional = function.__code__, function.__kwdefaults__ or {}
    allowed = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    required = [name for name in allowed if name not in optional]

    @wraps(function)
    def explained(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except TypeError as error:
            mistake = error
        if len(arguments) == code.co_argcount:
            check_keys(keywords, allowed, required)
        raise mistake

    return explained


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON parser's `object_pairs_hook`. Without it, the last of two equal keys would win."""
    content = dict(pairs)
    if len(content) < len(pairs):
        key, count = Counter(key for key, _ in pairs).most_common(1)[0]
        raise InputError(f"The key {key!r} is given {count} times in one object. Keep one.")
    return content


def check_choice(kind: str, value: object, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InputError(f"The {kind} {value!r} must be one of: {', '.join(allowed)}.")


def as_whole(value: Any) -> Any:
    """Turn a float such as 1e5 into a count. Anything else is left for check_whole to refuse."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if (
        not isinstance(value, int | np.integer)
        or isinstance(value, bool)
        or not low <= value <= high
    ):
        raise InputError(f"{name} = {value!r} must be a whole number from {low:,} to {high:,}.")


def check_memory(count: int, grid: Sequence[int]) -> None:
    """Refuse so many flux maps on that grid that the system would kill the process for them."""
    if (needed := 4 * count * grid[0] * grid[1]) > _SURELY_FITS:
        import psutil  # slow to import

        if needed > (present := psutil.virtual_memory().total):
            raise InputError(
                f"The fields of {count:,} cases take {needed / 1e9:,.0f} GB, and this machine has "
                f"{present / 1e9:,.0f}. Take fewer at a time, or write them to a .parquet file."
            )


def check_grid(grid: object, fewest: int, most: int) -> tuple[int, int]:
    if not isinstance(grid, tuple | list) or len(grid) != 2:
        raise InputError(f"grid = {grid!r} must be two numbers of points, such as (101, 161).")
    for points in grid:
        check_whole("grid size", points, fewest, most)
    return int(grid[0]), int(grid[1])


def ends_of(name: str, given: Any) -> list[Any]:
    """The two ends of a range that a user gave. A single number stands for both."""
    if isinstance(given, list) and len(given) not in (1, 2):
        raise InputError(f"{name} = {given} must be one number, or a range [low, high].")
    return [given[0], given[-1]] if isinstance(given, list) else [given, given]


def check_order(name: str, low: float, high: float) -> None:
    if low > high:
        raise InputError(f"{name} = [{low:g}, {high:g}] is empty. Put the lower end first.")


def values_of(name: str, given: Any) -> list[Any]:
    """The values that a user gave, as a list. A single value counts as a list of one."""
    if given in ([], ()):
        raise InputError(f"{name} = [] is empty. Give it values, or leave it out.")
    return list(given) if isinstance(given, list | tuple) else [given]
