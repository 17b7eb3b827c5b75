"""What every reader of a user's file shares."""

import csv
import json
import math
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from factory.errors import InputError
from factory.storage import Location


@contextmanager
def naming(file: Location, name: str | None = None) -> Iterator[None]:
    """Put the file's path, or its name, before any complaint about its content."""
    if not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    try:
        yield
    except (
        InputError,
        tomllib.TOMLDecodeError,
        json.JSONDecodeError,
        csv.Error,
        pa.ArrowInvalid,
    ) as error:
        raise InputError(f"{name or file}: {error}") from None


def read_text(file: Location, most_bytes: float = math.inf) -> str:
    if (size := file.filesystem.get_file_info(file.path).size) > most_bytes:
        raise InputError(
            f"it has {size / 1e6:,.0f} MB, and the limit is {most_bytes / 1e6:,.0f} MB."
        )
    text = file.read_bytes().decode("utf-8-sig", errors="replace")  # names and numbers are ASCII
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save it as UTF-8.")
    return text
