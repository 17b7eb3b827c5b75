"""Fortran namelists, in which EFIT keeps its machines and its inputs."""

import contextlib
import io
import re
import warnings
from typing import Any

from psiforge._base.arrays import Doubles
from psiforge._base.errors import InputError
from psiforge._base.storage.location import Location
from psiforge._src.factory.io.text_files import read_text
from psiforge._src.factory.machine.values import numbers

Namelist = dict[str, Any]

_MOST_BYTES = 1_000_000  # f90nml reads 0.2 MB a second
_MOST_VALUES = 1_000_000  # that a file's repeat counts and indices may ask for, in all
_COUNT = re.compile(r"(?<![\w.])(\d+)\s*\*|[(,:]\s*(\d+)\s*(?=[\d\s,:]*\)\s*=)")


def namelist_text(file: Location) -> str:
    # f90nml would take a no-break space for part of a name, and knows only one kind of line end.
    return "\n".join(read_text(file, _MOST_BYTES).splitlines()).replace("\xa0", " ")


def parse_namelists(text: str) -> dict[str, Any]:
    """Each group by its name in lower case. One that is repeated is a list of groups."""
    import f90nml  # not part of the light installation

    counts = _COUNT.findall(re.sub(r"!.*", "", text))
    if (asked := sum(int(repeat or index) for repeat, index in counts)) > _MOST_VALUES:
        raise InputError(f"it asks for {asked:,} values, and the limit is {_MOST_VALUES:,}.")
    parser = f90nml.Parser()
    parser.global_start_index = 1
    try:
        # It prints its state on some errors, and only warns where it drops a value.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="error"):
            groups = parser.reads(text)
    except (ValueError, AssertionError, StopIteration, LookupError, TypeError, Warning) as error:
        cause = f" ({error})" if str(error) else ""
        raise InputError(
            f"its Fortran namelists cannot be read{cause}. Check that it is whole, and that each "
            "quote is closed."
        ) from None
    return {name: groups[name] for name in map(str, groups)}


def column(given: Namelist, key: str, count: int, default: float | None = None) -> Doubles:
    """So many values. Where Fortran has a default, the file may leave out any of them."""
    values = listed(given, key)
    if default is not None:
        values = [default if each is None else each for each in values]
        values += [default] * (count - len(values))
    if None in values:
        raise InputError(f"{key.upper()}({values.index(None) + 1}) has no value. Give it one.")
    return numbers(key.upper(), values, count)


def listed(given: Namelist, key: str) -> list[Any]:
    values = given.get(key, [])
    return values if isinstance(values, list) else [values]
