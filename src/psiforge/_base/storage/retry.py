"""Waiting for an object store that has gone away."""

import re
import time
from collections.abc import Callable
from functools import wraps

from pyarrow import ArrowCapacityError

from psiforge._base.errors import ServiceError
from psiforge._base.progress import announce

_PATIENCE_SECONDS, _PAUSE_SECONDS = 120, 2
# pyarrow has no types for these, only words in its messages.
_THROTTLING = re.compile(
    r"AWS Error (THROTTLING|SLOW_DOWN|UNKNOWN \(HTTP status (429|503))"
    r"|ExceptionName: (RequestLimitExceeded|TooManyRequests)"
    r"|google::cloud::Status\((RESOURCE_EXHAUSTED|UNAVAILABLE.*\b(429|rateLimitExceeded)\b)",
    re.DOTALL,
)
_FAILURE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|UNKNOWN \(HTTP status (408|5))"
    r"|google::cloud::Status\((UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED)"
)


def is_throttling(error: Exception) -> bool:
    """Whether a store is there, and asks for fewer requests."""
    return bool(_THROTTLING.search(str(error)))


def is_outage(error: Exception) -> bool:
    """Whether a store's error may pass, and has not been waited for yet."""
    if isinstance(error, ServiceError):
        return False
    has_failed = isinstance(error, ConnectionError) or bool(_FAILURE.search(str(error)))
    return has_failed or is_throttling(error)


def retried[**Arguments, Result](
    operation: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """For an operation on its first argument that is safe to repeat."""

    @wraps(operation)
    def waiting(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        deadline = None  # from the first failure, since a long transfer may have preceded it
        while True:
            try:
                return operation(*arguments, **options)
            except (OSError, ArrowCapacityError) as error:  # the second is GCS's lack of quota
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
