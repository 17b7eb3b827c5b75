"""Waiting for an object store that has gone away."""

import re
import time
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from factory.errors import ServiceError
from factory.progress import announce

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PATIENCE_SECONDS, _PAUSE_SECONDS = 120, 2
# pyarrow has no types for these, only words in its messages.
_OUTAGE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SERVICE_UNAVAILABLE|SLOW_DOWN|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|UNKNOWN \(HTTP status 5)"
)


def is_outage(error: OSError) -> bool:
    return not isinstance(error, ServiceError) and bool(_OUTAGE.search(str(error)))


def patient(operation: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For an operation on its first argument that is safe to repeat."""

    @wraps(operation)
    def waiting(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        deadline = None  # from the first failure, since a long transfer may have preceded it
        while True:
            try:
                return operation(*arguments, **options)
            except OSError as error:
                if not is_outage(error):
                    raise
                away = f"The store of {arguments[0]} does not answer"
                if deadline is None:
                    deadline = time.monotonic() + _PATIENCE_SECONDS
                    announce(f"{away}. Trying again for {_PATIENCE_SECONDS} s.")
                elif time.monotonic() > deadline:
                    raise ServiceError(f"{away}: {error}.") from None
                time.sleep(_PAUSE_SECONDS)

    return waiting
