"""Writing the answers to a table of cases, in the format that a file's suffix names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_grid
from psiforge._base.errors import InputError, SolveError
from psiforge._base.processes.threads import map_ahead
from psiforge._base.progress import progress_bar
from psiforge._base.records import Record
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.locks import locked_file
from psiforge._base.storage.protection import check_output_file, write_output
from psiforge._src.factory.dataset.rows import open_writer, rows_per_group, to_rows
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.io.case_columns import case_columns
from psiforge._src.factory.io.case_files import CaseStream
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.geqdsk.reading import SUFFIXES
from psiforge._src.factory.io.maps.storing import FEWEST_POINTS, MOST_POINTS

_SCALARS = ("status", "source", "error_estimate", "psi_axis", "R_axis", "Z_axis")
_MOST_PICTURES = 12
_MOST_NPZ_BYTES = 2 << 30  # it is built in memory
_MOST_REMOTE_BYTES = 5_000_000_000  # S3 copies no larger file into place


class FileResult(Record):
    """What `solve_file` and `predict_file` return. It is a dict whose keys also read as attributes.

    The keys from `profile_scale` on are present only if the file held a single case. Otherwise
    those attributes are None.

    Attributes:
        path: The file that was written.
        unused_columns: The input's headings that name no parameter.
        count: How many cases the input held.
        statuses: How many cases had each status, such as "ok".
        sources: How many were answered by the "solver", and how many by the "surrogate".
        profile_scale: The factor by which a G-EQDSK file's p′ and FF′ were scaled to meet Ip.
        status: The case's status.
        source: What answered it.
        error_estimate: The estimated relative L2 error of its ψ.
        psi_axis: ψ on its magnetic axis [Wb/rad].
        R_axis: The major radius of that axis [m].
        Z_axis: The height of that axis [m].
    """

    path: str
    unused_columns: list[str]
    count: int
    statuses: dict[str, int]
    sources: dict[str, int]
    profile_scale: float | None = None
    status: str | None = None
    source: str | None = None
    error_estimate: float | None = None
    psi_axis: float | None = None
    R_axis: float | None = None
    Z_axis: float | None = None


def output_file(out: PathLike, cases: PathLike) -> Location:
    """Where the answers to a file of cases go, if writing them there harms nothing."""
    target = Location.of(out)
    if target.suffix not in (known := (*_WRITERS, *SUFFIXES)) or target.is_folder():
        raise InputError(f"The output {target} must be a file that ends in {', '.join(known)}.")
    check_output_file(target, Location.of(cases))
    return target


def geqdsk_options(
    out: PathLike, cocos: int, positive: bool, grid: tuple[int, int] | None = None
) -> dict[str, Any]:
    """The arguments of write_geqdsk if `out` is such a file, checked before anything is solved."""
    if Location.of(out).suffix not in SUFFIXES:
        return {}
    Cocos.of(cocos)
    options: dict[str, Any] = {"cocos": cocos, "positive": positive}
    try:
        return (
            options
            if grid is None
            else options | {"grid": check_grid(grid, FEWEST_POINTS, MOST_POINTS)}
        )
    except InputError as error:
        raise InputError(
            f"In a G-EQDSK file, {error} Choose another grid, or write .npz."
        ) from None


def write_results(
    cases: CaseStream,
    answer: Callable[[Sequence[Case]], Batch],
    grid: tuple[int, int],
    out: Location,
    geqdsk: dict[str, Any],
) -> FileResult:
    """Answer the cases a few at a time, and return a summary. `out` is replaced only when whole.

    `grid` is that of the answers. `out` comes from output_file, and `geqdsk` from geqdsk_options.
    If every case fails, an existing file is kept, and this raises SolveError.
    """
    _check_size(out, cases.length, grid)
    statuses, sources, first = Counter[str](), Counter[str](), dict[str, Any]()

    def batches() -> Generator[Batch]:
        size = rows_per_group(grid)
        chunks = (part[n : n + size] for part in cases.parts() for n in range(0, len(part), size))
        with progress_bar("Answering", cases.length, "cases", delay=1) as bar:
            for batch in map_ahead(answer, chunks):
                statuses.update(batch.status.tolist())
                sources.update(batch.source[batch.ok].tolist())
                if cases.length == 1:
                    # A lone case that fails raises its cause here, and nothing is written.
                    scale = batch[0].profile_scale  # It tells nothing about a parametric case.
                    first["profile_scale"] = None if isinstance(batch.cases, CaseTable) else scale
                    first.update({name: getattr(batch, name)[0].item() for name in _SCALARS})
                yield batch
                bar.update(len(batch))
        if not statuses["ok"] and is_replacing:
            causes = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
            raise SolveError(
                f"No case could be answered ({causes}), so {out} was left as it was. For each "
                "case's status, write to a new file."
            )

    with locked_file(out), closing(batches()) as answered:
        is_replacing = out.is_file()
        if out.suffix in SUFFIXES:
            next(answered)[0].write_geqdsk(out, **geqdsk)
        else:
            _WRITERS[out.suffix](answered, out)
    return FileResult(
        path=str(out),
        unused_columns=cases.unused_columns,
        count=cases.length,
        statuses=dict(statuses),
        sources=dict(sources),
        **first,
    )


def _check_size(out: Location, count: int, grid: tuple[int, int]) -> None:
    limits = {".png": _MOST_PICTURES, ".npz": _MOST_NPZ_BYTES // (4 * grid[0] * grid[1])}
    if count > (most := (limits | dict.fromkeys(SUFFIXES, 1)).get(out.suffix, count)):
        raise InputError(
            f"A {out.suffix} file takes at most {most:,} of these {count:,} cases. Write .parquet."
        )
    if not out.is_local and count > (most := _MOST_REMOTE_BYTES // (4 * grid[0] * grid[1])):
        raise InputError(
            f"One file in an object store takes at most {most:,} of these {count:,} cases. Write "
            "it to a disk, or split the table."
        )


def _write_parquet(batches: Iterator[Batch], out: Location) -> None:
    done, first = 0, next(batches)
    (table, in_full), (_, nR, nZ) = case_columns(first.cases), first.psi.shape
    with out.writing() as stream, open_writer(stream, type(table), (nR, nZ), in_full) as writer:
        for batch in chain([first], batches):
            table, in_full = case_columns(batch.cases)
            writer.write_table(to_rows(batch, table, done + np.arange(len(batch)), extra=in_full))
            done += len(batch)


def _write_npz(batches: Iterator[Batch], out: Location) -> None:
    parts, vectors = defaultdict(list), defaultdict[str, list[Doubles]](list)
    for batch in batches:
        results = {name: getattr(batch, name) for name in ("psi", "R", "Z", "ok", *_SCALARS)}
        table, in_full = case_columns(batch.cases)
        results |= table.results_of(batch)
        for name, array in (results | table.by_name()).items():
            parts[name].append(array)
        for name, rows in in_full.items():
            vectors[name] += rows
    arrays = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    arrays |= {name: _padded(rows) for name, rows in vectors.items()}
    with out.writing() as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def _padded(rows: list[Doubles]) -> Doubles:
    """Rows of any lengths as one array, with NaN after the end of each."""
    return np.array(list(zip_longest(*rows, fillvalue=np.nan))).T


def _write_png(batches: Iterator[Batch], out: Location) -> None:
    from psiforge._src.factory.equilibrium.plot import flux_picture  # matplotlib is slow to import

    rows = [(batch, index) for batch in batches for index in range(len(batch))]
    panels = [
        (f"case {n}: {batch.source[index]}", batch[index])
        if batch.ok[index]
        else (f"case {n}: {batch.status[index]}", None)
        for n, (batch, index) in enumerate(rows, 1)
    ]
    write_output(out, flux_picture(panels))


_WRITERS = {".parquet": _write_parquet, ".npz": _write_npz, ".png": _write_png}
