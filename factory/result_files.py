"""Writing the answers to a table of cases, in the format that a file's suffix names."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from factory.dataset.reader import MANIFEST
from factory.dataset.rows import open_writer, rows_per_group, to_rows
from factory.equilibrium.batch import Batch
from factory.equilibrium.limits import COLUMNS
from factory.equilibrium.table import CaseTable
from factory.errors import InputError
from factory.progress import progress_bar
from factory.storage import Location, PathLike

_SCALARS = ("status", "source", "error_estimate", "psi_axis", "R_axis", "Z_axis")
_MOST_PICTURES = 12
_MOST_NPZ_BYTES = 2 << 30  # it is built in memory


def output_file(out: PathLike, cases: PathLike) -> Location:
    target = Location.of(out)
    if os.path.realpath(target.path) == os.path.realpath(Location.of(cases).path):
        raise InputError(
            f"The output {target} is the file of cases, which it would replace. Rename one."
        )
    return target


def write_results(
    cases: CaseTable, answer: Callable[[CaseTable], Batch], grid: tuple[int, int], out: Location
) -> dict[str, Any]:
    """Answer the cases a few at a time, and return a summary. `out` is replaced only when whole."""
    _check_output(out, len(cases), grid)
    statuses, sources, first = Counter[str](), Counter[str](), {}

    def batches() -> Iterator[Batch]:
        size = rows_per_group(grid)
        with progress_bar("Cases", len(cases), "cases", delay=1) as bar:
            for start in range(0, len(cases), size):
                batch = answer(cases[start : start + size])
                statuses.update(batch.status.tolist())
                sources.update(batch.source[batch.ok].tolist())
                if len(cases) == 1:
                    batch[0]  # a lone case that fails raises its cause, and writes nothing
                    first.update({name: getattr(batch, name)[0].item() for name in _SCALARS})
                yield batch
                bar.update(len(batch))

    _WRITERS[out.suffix](batches(), grid, out)
    return {
        "path": str(out),
        "count": len(cases),
        "statuses": dict(statuses),
        "sources": dict(sources),
    } | first


def _check_output(out: Location, count: int, grid: tuple[int, int]) -> None:
    if out.suffix not in _WRITERS or out.is_folder():
        raise InputError(f"The output {out} must be a file that ends in {', '.join(_WRITERS)}.")
    if out.suffix == ".parquet" and (out.parent / MANIFEST).is_file():
        raise InputError(
            f"{out.parent} is a dataset, and {out} would damage it. Write to another folder."
        )
    most = {".png": _MOST_PICTURES, ".npz": _MOST_NPZ_BYTES // (4 * grid[0] * grid[1])}.get(
        out.suffix, count
    )
    if count > most:
        raise InputError(
            f"A {out.suffix} file takes at most {most:,} cases, not {count:,}. Write .parquet."
        )


def _write_parquet(batches: Iterable[Batch], grid: tuple[int, int], out: Location) -> None:
    done = 0
    with out.writing() as stream, open_writer(stream, grid) as writer:
        for batch in batches:
            writer.write_table(to_rows(batch, np.arange(done, done + len(batch))))
            done += len(batch)


def _write_npz(batches: Iterable[Batch], grid: tuple[int, int], out: Location) -> None:
    parts: dict[str, list[np.ndarray]] = {
        name: [] for name in ("psi", "R", "Z", "ok", *_SCALARS, *COLUMNS)
    }
    for batch in batches:
        assert isinstance(batch.cases, CaseTable)
        for name, arrays in parts.items():
            arrays.append(batch.cases.column(name) if name in COLUMNS else getattr(batch, name))
    buffer = io.BytesIO()
    np.savez(
        buffer,
        allow_pickle=False,
        **{name: np.concatenate(parts.pop(name)) for name in list(parts)},
    )
    out.write_bytes(buffer.getbuffer())


def _write_png(batches: Iterable[Batch], grid: tuple[int, int], out: Location) -> None:
    from factory.equilibrium.plot import flux_picture  # matplotlib is slow to import

    rows = [(batch, index) for batch in batches for index in range(len(batch))]
    panels = [
        (f"case {n}: {batch.source[index]}", batch[index])
        if batch.ok[index]
        else (f"case {n}: {batch.status[index]}", None)
        for n, (batch, index) in enumerate(rows, 1)
    ]
    out.write_bytes(flux_picture(panels))


_WRITERS = {".parquet": _write_parquet, ".npz": _write_npz, ".png": _write_png}
