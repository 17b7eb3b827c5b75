"""Files of equilibria in any format, G-EQDSK or IMAS, which may hold several times."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from psiforge._base.errors import InputError, ServiceError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._src.factory.equilibrium.profiles import ContradictedProfiles
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.folders import files_in, printable
from psiforge._src.factory.io.geqdsk.reading import (
    looks_like_geqdsk,
    read_geqdsk,
    shot_of,
    time_of,
)
from psiforge._src.factory.io.imas.reading import open_slices
from psiforge._src.factory.io.imas.stores import check_time, looks_like_imas
from psiforge._src.factory.io.maps.interpreting import FileEquilibrium
from psiforge._src.factory.io.text_files import naming

# The columns that say which equilibrium a row of results is for.
ORIGIN = pa.schema({"file": "string", "shot": "string", "time": "double", "notes": "string"})


class Entry(NamedTuple):
    """One equilibrium of a file. It can be read until the iteration over the file ends."""

    file: Location
    name: str  # for messages: the file's, with the time if it has several
    time: float  # [s], or NaN
    shot: str | None
    read: Callable[[], FileEquilibrium]  # raises an InputError that names the entry

    def announced(self) -> FileEquilibrium:
        """Read it, and tell the user what was not taken as the file has it."""
        eq = self.read()
        for note in eq.notes:
            announce(f"{self.name}: {note}")
        return eq

    def origin(self, notes: str) -> dict[str, Any]:
        """Its cells in the columns of ORIGIN."""
        time = None if math.isnan(self.time) else self.time
        cells = printable(self.file), self.shot, time, printable(notes) or None
        return dict(zip(ORIGIN.names, cells, strict=True))


class Outcome(NamedTuple):
    """What came of reading one entry among many."""

    eq: FileEquilibrium | None
    status: str  # "ok"; "unreadable"; or "inconsistent", if the profiles contradict the map
    origin: dict[str, Any]

    @classmethod
    def of(cls, entry: Entry, strict: bool = False) -> "Outcome":
        """Read an entry. A failure is announced, or raised if the reading is `strict`."""
        try:
            eq = entry.announced()
        except (InputError, OSError) as error:
            if strict or isinstance(error, ServiceError):
                raise
            announce(f"Skipped: {error}")
            return cls(None, "unreadable", entry.origin(str(error)))
        is_contradicted = isinstance(eq.case.profiles, ContradictedProfiles)
        return cls(
            eq, "inconsistent" if is_contradicted else "ok", entry.origin(" ".join(eq.notes))
        )


def check_choices(cocos: int | None, time: float | None) -> None:
    """Refuse invalid arguments of `entries_of` at once, lest each file be blamed for them."""
    Cocos.of(1 if cocos is None else cocos)
    check_time(0 if time is None else time)


def holds_equilibria(file: Location) -> bool:
    return looks_like_imas(file) or looks_like_geqdsk(file)


def entries_of(
    file: Location, cocos: int | None = None, time: float | None = None
) -> Iterator[Entry]:
    """A file's equilibria: all of them, or for IMAS only the one that is nearest to `time`.

    A file that cannot be opened has one entry, whose `read` raises the cause.
    """
    with ExitStack() as opened:
        try:
            entries = _entries(file, cocos, time, opened)
        except (InputError, OSError) as error:
            entries = [Entry(file, str(file), math.nan, None, partial(_refuse, error))]
        yield from entries


def _entries(
    file: Location, cocos: int | None, time: float | None, opened: ExitStack
) -> list[Entry]:
    if file.suffix != ".json" and not looks_like_imas(file):
        read = partial(read_geqdsk, file, cocos)
        return [Entry(file, str(file), time_of(file), shot_of(file), read)]
    slices = opened.enter_context(open_slices(file))
    with naming(file):
        numbers, shot = slices.chosen(time), slices.shot
    return [
        Entry(file, slices.name_of(n), float(slices.times[n]), shot, partial(slices.read, n, time))
        for n in numbers
    ]


def _refuse(error: Exception) -> FileEquilibrium:
    raise error


def read_equilibria(
    files: PathLike | Iterable[PathLike], cocos: int | None = None
) -> Iterator[FileEquilibrium]:
    """Read every equilibrium of some G-EQDSK or IMAS files, one after another.

    Args:
        files: A path or a URI, or a list of them. A folder stands for the files of equilibria in
            it and below it, in the order of their names.
        cocos: The convention of the G-EQDSK files; see `read_geqdsk`.

    Yields:
        What `read_geqdsk` returns for each G-EQDSK file, and what `read_imas` returns for each time
        of an IMAS file.

    Raises:
        InputError: A file is missing or damaged, or one of its times has no plasma.

    Example:
        >>> import psiforge as pf
        >>> case = pf.Case.parametric(
        ...     R0=1.25, a=0.4, kappa=1.7, delta=0.3, Ip=1.5e6, n_p=2, m_p=2, n_f=2, m_f=2, B0=4
        ... )
        >>> pf.solve(case).write_geqdsk("shot/g000001.00100")
        >>> [(eq.time, round(eq.q95, 1)) for eq in pf.read_equilibria("shot")]
        [(0.1, 4.1)]
    """
    found = files_in(files, holds_equilibria, "equilibria")
    return (entry.read() for file in found for entry in entries_of(file, cocos))
