"""The scalars of files' own equilibria, as a table."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from psiforge._base.errors import InputError
from psiforge._base.progress import progress_bar
from psiforge._base.storage.location import Location
from psiforge._base.storage.locks import locked_file
from psiforge._base.storage.protection import check_output_file
from psiforge._src.factory.equilibrium.scalars import SCALARS
from psiforge._src.factory.io.equilibrium_files import (
    ORIGIN,
    Outcome,
    check_choices,
    entries_of,
    holds_equilibria,
)
from psiforge._src.factory.io.folders import Paths, files_in
from psiforge._src.factory.io.results.tables import TEXT_SUFFIXES, write_rows
from psiforge._src.factory.io.results.writing import FileResult

_SCHEMA = pa.schema(
    [("id", "int64"), *ORIGIN, ("status", "string"), *((name, "double") for name in SCALARS)]
)


def is_table(out: Location) -> bool:
    return out.suffix in (*TEXT_SUFFIXES, ".parquet") and not out.is_folder()


def tabulate_files(
    paths: Paths, out: Location, cocos: int | None, time: float | None
) -> FileResult:
    """Write a row for each equilibrium of some files, from its own flux map."""
    check_choices(cocos, time)
    files, statuses = files_in(paths, holds_equilibria, "equilibria"), Counter[str]()
    check_output_file(out, *files)

    def rows() -> Iterator[dict[str, Any]]:
        with progress_bar("Reading", len(files), "files", delay=1) as bar:
            for file in files:
                for outcome in map(Outcome.of, entries_of(file, cocos, time)):
                    row = {"id": statuses.total(), "status": outcome.status} | outcome.origin
                    statuses[outcome.status] += 1
                    yield row | (outcome.eq.scalars() if outcome.eq else {})
                bar.update()
        if list(statuses) == ["unreadable"]:
            raise InputError(f"No file could be read. {outcome.origin['notes']}")

    with locked_file(out):
        write_rows(rows(), _SCHEMA, out)
    return FileResult(
        path=str(out),
        unused_columns=[],
        count=statuses.total(),
        statuses=dict(statuses),
        sources={"file": statuses["ok"]},
    )
