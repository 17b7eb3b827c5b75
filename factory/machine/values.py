"""Checks of the numbers and names that describe a machine."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_keys
from psiforge._base.errors import InputError

MOST_METRES = 50.0
LONGEST_NAME = 100


@contextmanager
def within(part: str) -> Iterator[None]:
    """Put the name of a machine's part before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{part}: {error}") from None


def table(given: Any, allowed: Collection[str], required: Collection[str]) -> Mapping[str, Any]:
    """A mapping that has the required keys, and no others than the allowed ones."""
    if not isinstance(given, Mapping):
        raise InputError(f"{given!r:.60} must be a table with the keys {', '.join(required)}.")
    check_keys(given, allowed, required)
    return given


def numbers(name: str, given: Any, count: int | None = None) -> Doubles:
    """A read-only vector of finite numbers. With a `count`, one number stands for that many."""
    try:
        values = np.atleast_1d(given)
    except ValueError:  # lists of unequal lengths
        values = np.array([None])
    if values.dtype.kind not in "fiu" or values.ndim != 1:
        raise InputError(f"{name} = {given!r:.60} must be a number, or a list of numbers.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds {values[~np.isfinite(values)][0]}. It must be finite.")
    if count is not None and len(values) != count:
        if np.ndim(given):
            raise InputError(f"{name} has {len(values):,} values, and must have {count:,}.")
        values = np.repeat(values, count)
    values = values + np.float64(0)  # a copy, in which -0.0 is 0.0, as the digest needs
    values.flags.writeable = False
    return values


def lengths(name: str, given: Any, count: int | None = None, signed: bool = False) -> Doubles:
    """As `numbers`, for lengths that are believable in metres."""
    values = numbers(name, given, count)
    if (largest := abs(values).max(initial=0)) > MOST_METRES:
        raise InputError(
            f"{name} reaches {largest:g} m, and the limit is {MOST_METRES:g} m. "
            "If the lengths are in millimetres or centimetres, give them in metres."
        )
    if not signed and (values < 0).any():
        raise InputError(f"{name} = {values.min():g} m must not be negative.")
    return values


def checked_names(kind: str, names: Sequence[Any], most: int) -> tuple[str, ...]:
    """Distinct names of printable text, for no more than so many parts of that kind."""
    if len(names) > most:
        raise InputError(f"There are {len(names):,} {kind}, and the limit is {most:,}.")
    for name in names:
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= LONGEST_NAME):
            raise InputError(
                f"The name {name!r:.60} must be text of 1 to {LONGEST_NAME} printable characters."
            )
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{count} {kind} have the name {name!r}. Give each its own.")
    return tuple(map(str, names))


def distinct(names: Sequence[str]) -> list[str]:
    """Another code's names, with a number after each repeat, since that code may allow them."""
    seen, numbered = Counter[str](), []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered
