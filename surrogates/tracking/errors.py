"""MLflow's failures, each as one line that has the cause and no secret."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from psiforge._base.errors import InputError, ServiceError
from psiforge._base.storage.uri_secrets import public_part, without_secrets_of
from psiforge._base.storage.workspace import tracking_server, tracking_uri

_LOG_IN = " Set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """MLflow logs a database's failure before it raises it, once with a traceback."""
    if record.args and (uri := tracking_server()):
        record.msg, record.args = without_secrets_of(uri, record.getMessage()), None
    return not record.exc_info


logging.getLogger("mlflow.store.db.utils").addFilter(_is_worth_showing)


class RefusedError(Exception):
    """MLflow works, but will not take this. The message continues "MLflow at ADDRESS"."""


@contextmanager
def failing_plainly(safe: object = None) -> Iterator[None]:
    """A failure of MLflow becomes one line, which names the result that is safe all the same."""
    kept = f" Nothing in {safe} is lost." if safe else ""
    try:
        yield
    except RefusedError as error:
        raise InputError(f"MLflow at {public_part(tracking_uri())} {error}{kept}") from None
    except (MlflowException, SQLAlchemyError, RequestException, sqlite3.Error) as error:
        message = without_secrets_of(uri := tracking_uri(), str(error))
        cause = message.strip().partition("\n")[0].split(" with exception ")[-1].rstrip(".")
        remedy = _LOG_IN if getattr(error, "error_code", "") == "UNAUTHENTICATED" else ""
        raise ServiceError(f"MLflow at {public_part(uri)} failed: {cause}.{remedy}{kept}") from None


@contextmanager
def needing_permission(what: str, remedy: str) -> Iterator[None]:
    """Word the refusal that a server with accounts gives if `what` is somebody else's."""
    try:
        yield
    except MlflowException as error:
        # A server that does not know its own name answers with the same status.
        if error.error_code != "PERMISSION_DENIED" or "Host header" in error.message:
            raise
        raise RefusedError(f"does not let you write to {what}. {remedy}") from None


@contextmanager
def needing_packages() -> Iterator[None]:
    """MLflow imports the client of a database, or of a store of files, only when it uses it."""
    try:
        yield
    except ImportError as error:
        raise RefusedError(f"needs a package that is not installed here: {error}.") from None


@contextmanager
def using_artifact_store(location: str) -> Iterator[None]:
    """Word any failure of a transfer, since each kind of store has exceptions of its own."""
    try:
        with needing_packages():
            yield
    except MlflowException, RefusedError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise MlflowException(
            f"its files belong in {location}, which this machine can't use: {cause}. Check that "
            "store's address, and your credentials and permissions for it"
        ) from None
