"""Checking users' settings with pydantic, and wording its complaints as ours are worded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from psiforge._base.checks import as_whole
from psiforge._base.errors import InputError


@contextmanager
def validating() -> Iterator[None]:
    """Turn pydantic's first complaint into an InputError that names the key and its value."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        rule = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        raise InputError(f"{key} = {first['input']!r} {rule}.") from None


def must(rule: str) -> WrapValidator:
    """An annotation that gives one wording, such as "be above 0", to any failure of its type."""

    def check(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError as error:
            if isinstance(cause := error.errors()[0].get("ctx", {}).get("error"), InputError):
                raise cause from None
            raise ValueError(f"must {rule}") from None

    return WrapValidator(check)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


# A float or an int, of Python or numpy, and neither a bool nor text.
Number = Annotated[float, Field(strict=True), BeforeValidator(_plain)]


def whole(low: int, high: int) -> tuple[Any, ...]:
    """Annotations for an `int` in that range, which may be given as 1e5 or as numpy's.

    Unpack them, as in `Annotated[int, *whole(1, 10)]`.
    """
    return (
        Field(strict=True, ge=low, le=high),
        BeforeValidator(lambda value: as_whole(_plain(value))),
        must(f"be a whole number from {low:,} to {high:,}"),
    )
