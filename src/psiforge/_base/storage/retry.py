"""Waiting for an object store that has gone away."""

import re
from collections.abc import Callable
from functools import partial, wraps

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


def is_outage(error: BaseException) -> bool:
    """Whether a store's error may pass, and has not been waited for yet."""
    # GCS reports a lack of quota as an ArrowCapacityError.
    if isinstance(error, ServiceError) or not isinstance(error, OSError | ArrowCapacityError):
        return False
    has_failed = isinstance(error, ConnectionError) or bool(_FAILURE.search(str(error)))
    return has_failed or is_throttling(error)


def retried[**Arguments, Result](
    operation: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make a method of a store's entry wait out an outage. It must be safe to repeat."""

    @wraps(operation)
    def waiting(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return operation(*arguments, **options)
        except Exception as error:
            if not is_outage(error):
                raise
        # The patience counts from here, since a long transfer may have preceded the failure.
        return _keep_trying(partial(operation, *arguments, **options), arguments[0])

    return waiting


def _keep_trying[Result](attempt: Callable[[], Result], entry: object) -> Result:
    import tenacity  # The light installation does without it until a store fails.

    away = f"The store of {entry} does not answer"
    announce(f"{away}. Trying again for {_PATIENCE_SECONDS} s.")
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_outage),
        wait=tenacity.wait_fixed(_PAUSE_SECONDS),
        stop=tenacity.stop_after_delay(_PATIENCE_SECONDS),
    )
    try:
        return retrying(attempt)
    except tenacity.RetryError as error:
        raise ServiceError(f"{away}: {error.last_attempt.exception()}.") from None
