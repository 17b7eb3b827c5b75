"""Answering a stream of cases into a file of results."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

from psiforge._base.errors import InputError, SolveError
from psiforge._base.processes.threads import map_ahead, usable_cores
from psiforge._base.progress import progress_bar
from psiforge._base.records import Record
from psiforge._base.storage.locks import locked_file
from psiforge._base.storage.protection import check_output_file
from psiforge._src.factory.dataset.rows import rows_per_group
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.equilibrium.table import CaseTable
from psiforge._src.factory.io.case_files import case_files_in
from psiforge._src.factory.io.case_streams import CaseStream, Part
from psiforge._src.factory.io.folders import Paths
from psiforge._src.factory.io.results.formats import Output
from psiforge._src.factory.io.results.result_rows import OUTCOME

_FEWEST_ROWS = 32  # in a part, unless its maps are very large
_MOST_REMOTE_BYTES = 5_000_000_000  # S3 copies no larger file into place


class FileResult(Record):
    """What `solve_file` and `predict_file` return. It is a dict whose keys also read as attributes.

    The keys from `profile_scale` on are present only if the input held a single case. Otherwise
    those attributes are None. `import_dataset` returns one too, if it writes a table.

    Attributes:
        path: The file that was written.
        unused_columns: The input's headings that name no parameter.
        count: How many cases the input held.
        statuses: How many cases had each status, such as "ok".
        sources: How many were answered by the "solver", and how many by the "surrogate".
        profile_scale: The factor by which an equilibrium file's p′ and FF′ were scaled to meet Ip.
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


def cases_for(
    output: Output[Any], paths: Paths, cocos: int | None, time: float | None
) -> CaseStream:
    """The cases of some files, which are read only if writing the output would harm nothing."""
    check_output_file(output.file, *(files := case_files_in(paths)))
    return CaseStream(files, cocos, time)


def write_results(
    cases: CaseStream,
    answer: Callable[[Sequence[Case]], Batch],
    grid: tuple[int, int],
    output: Output[Any],
) -> FileResult:
    """Answer the cases a few at a time, on every core, and return a summary.

    `grid` is that of the answers. If every case fails, an existing file is kept, and this raises
    SolveError.
    """
    out = output.file
    _check_size(output, cases.length, grid)
    statuses, sources, lone = Counter[str](), Counter[str](), dict[str, Any]()

    def work(part: Part) -> tuple[list[str], list[str], Any]:
        batch = answer(part.cases)
        if cases.length == 1:
            # A lone case that fails raises its cause here, and nothing is written.
            scale = batch[0].profile_scale  # It tells nothing about a parametric case.
            lone["profile_scale"] = None if isinstance(batch.cases, CaseTable) else scale
            lone.update({name: getattr(batch, name)[0].item() for name in OUTCOME})
        outcomes = [*batch.status.tolist(), *filter(None, part.faults)]
        return outcomes, batch.source[batch.ok].tolist(), output.prepare(cases, part, batch)

    def prepared() -> Generator[Any]:
        share = max(-(-cases.length // usable_cores()), _FEWEST_ROWS)
        parts = cases.parts(min(rows_per_group(grid), share))
        with progress_bar("Answering", cases.length, "cases", delay=1) as bar:
            for outcomes, answered_by, content in map_ahead(work, parts):
                statuses.update(outcomes)
                sources.update(answered_by)
                yield content
                bar.update(len(outcomes))
        if not statuses["ok"] and (is_replacing or not output.holds_failures):
            causes = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
            raise SolveError(
                f"No case could be answered ({causes}), so {out} was "
                f"{'left as it was' if is_replacing else 'not written'}. For each case's status, "
                "write to a new .csv file."
            )

    with locked_file(out), closing(prepared()) as contents:
        is_replacing = out.is_file()
        output.write(cases, contents)
    return FileResult(
        path=str(out),
        unused_columns=cases.unused_columns,
        count=cases.length,
        statuses=dict(statuses),
        sources=dict(sources),
        **lone,
    )


def _check_size(output: Output[Any], count: int, grid: tuple[int, int]) -> None:
    if count > (most := output.most_cases(grid)):
        raise InputError(
            f"A {output.file.suffix} file takes at most {most:,} of these {count:,} cases. Write "
            ".parquet or .csv, or choose one time of an IMAS file with `--time`."
        )
    most = _MOST_REMOTE_BYTES // (4 * grid[0] * grid[1])
    if output.has_maps and not output.file.is_local and count > most:
        raise InputError(
            f"One file in an object store takes at most {most:,} of these {count:,} cases. Write "
            "it to a disk, or split the table."
        )
