"""What every reader of a user's file shares."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location

_MOST_BYTES, _LONGEST_LINE = 20_000_000, 100_000
_DECODING: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "replace"}  # what we read is ASCII
_WIDE_CHARACTERS = re.compile(r"([^\0]\0{1,3}){8}")  # UTF-16 or UTF-32, taken for UTF-8


@contextmanager
def naming(file: Location, name: str | None = None) -> Iterator[None]:
    """Put the file's path, or its name, before any complaint about its content."""
    if not file.is_file():
        raise InputError(f"There is no file {file}. Check the path.")
    try:
        yield
    except RecursionError:
        raise InputError(
            f"{name or file}: its brackets are nested too deeply. Check them."
        ) from None
    except (ValueError, csv.Error) as error:  # each parser has its own ValueError
        raise InputError(f"{name or file}: {error}") from None


def read_text(file: Location, most_bytes: int = _MOST_BYTES, padded: bool = False) -> str:
    """Read a whole text file, unless it is too large or is not UTF-8.

    In a `padded` file, NUL bytes count as blanks, since C and Fortran leave them in unused room.
    """
    check_size(file, most_bytes)
    text = file.read_bytes().decode(**_DECODING)
    if padded and "\0" in text and not _WIDE_CHARACTERS.search(text[:200]):
        text = text.replace("\0", " ")
    return _checked(text)


def read_lines(file: Location, most_bytes: int) -> Iterator[str]:
    """Yield a text file's lines as they are needed, since it may be too large to hold."""
    check_size(file, most_bytes)
    with io.TextIOWrapper(file.open(), **_DECODING) as text:
        while line := _checked(text.readline(_LONGEST_LINE)):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"a line reaches the limit of {_LONGEST_LINE:,} characters.")
            yield line


def check_size(file: Location, most_bytes: int) -> None:
    if (size := file.info().size) > most_bytes:
        raise InputError(
            f"it has {size / 1e6:,.1f} MB, and the limit for such a file is "
            f"{most_bytes / 1e6:,.0f} MB."
        )


def _checked(text: str) -> str:
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save it as UTF-8, or a spreadsheet as CSV UTF-8.")
    return text
