"""psiforge reconstruct."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from copy import replace

import numpy as np

from psiforge._base.errors import InputError, SolveError
from psiforge._base.progress import announce, progress_bar
from psiforge._base.records import Record
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.locks import locked_file
from psiforge._base.storage.outputs import REPORT, output_folder, report_file
from psiforge._src.deploy.loading import ModelSource, load
from psiforge._src.deploy.model import Model
from psiforge._src.deploy.sensor_model import SensorModel
from psiforge._src.factory.equilibrium.limits import check_value
from psiforge._src.factory.equilibrium.reconstruction import Reconstruction
from psiforge._src.factory.io import discharge_files
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.discharge_files import Slice
from psiforge._src.factory.io.equilibrium_files import entries_of, holds_equilibria
from psiforge._src.factory.io.folders import files_in
from psiforge._src.factory.io.geqdsk.reading import SUFFIXES
from psiforge._src.factory.io.imas.writing import dictionary_version
from psiforge._src.factory.io.machine_cases import open_machine
from psiforge._src.factory.io.measurements.kfile import EFIT_POINTS
from psiforge._src.factory.io.measurements.reading import MeasurementStream
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import MeasurementSeries
from psiforge._src.factory.solver.reconstruction.batch import ReconstructionBatch
from psiforge._src.factory.solver.reconstruction.solve import reconstruct_many
from psiforge._src.surrogates.reports.discharge import Discharge, Reference
from psiforge._src.surrogates.reports.formatting import as_typed
from psiforge._src.surrogates.reports.reconstruction import render_reconstruction

_MOST_REFERENCES = 2000


class ReconstructResult(Record):
    """What `reconstruct_file` returns. It is a dict whose keys also read as attributes.

    Attributes:
        path: The file or the folder that was written.
        report: The HTML report.
        count: How many times the files held.
        statuses: How many times had each status, such as "ok".
        sources: How many were answered by the "solver", and how many by the "surrogate".
        faulty: At how many times each channel contradicted the others.
        notes: Sentences on the channels and the settings that were left out.
        boundary_distance: The mean distance from the other code's boundaries [m], or None.
    """

    path: str
    report: str
    count: int
    statuses: dict[str, int]
    sources: dict[str, int]
    faulty: dict[str, int]
    notes: list[str]
    boundary_distance: float | None


def reconstruct_file(
    files: PathLike | Iterable[PathLike],
    machine: Machine | PathLike,
    out: PathLike,
    *,
    limiter: PathLike | None = None,
    model: ModelSource | None = None,
    report: PathLike | None = None,
    compare: PathLike | Iterable[PathLike] | None = None,
    F_vacuum: float | None = None,
    efit_grid: int = EFIT_POINTS,
    error_bars: bool = True,
    out_cocos: int = 1,
    dictionary: int | str = 4,
) -> ReconstructResult:
    """Reconstruct a whole discharge into files and a report, as `psiforge reconstruct` does.

    The files are checked before any time is fitted. The times then stream through, so a table of
    any length takes the same memory. An existing file is replaced only once the new one is whole.

    Args:
        files: Whatever `read_measurements` takes.
        machine: A Machine, its file, or "example".
        out: A .csv or .parquet table of scalars against time; IMAS as .nc; a .geqdsk file for one
            time; or a folder, which gets that table, the report and a G-EQDSK file for each time.
        limiter: The machine's limiter, as `read_machine` takes it.
        model: A model of the task "reconstruction", as `load` takes it. The solver answers the
            times that it flags.
        report: The HTML report. By default it is in the folder `out`, or else in the workspace.
        compare: Up to 2,000 equilibria of another code, for the report, in G-EQDSK or IMAS files or
            in folders of them. IMAS gives their times, as does a name such as g186610.02400.
            Otherwise the n-th goes with the n-th time.
        F_vacuum: R B_φ outside the plasma [T m], for the times that have none.
        efit_grid: The points along each side of the grid that the k-files were meant for.
        error_bars: Whether to work out the error bars, which take most of the time.
        out_cocos: The convention of the G-EQDSK files that are written.
        dictionary: The data dictionary of an IMAS file that is written: 4, 3 or a full version.

    Returns:
        A ReconstructResult. A time with no equilibrium is counted in `statuses`. It has a row in a
        table, and is left out of IMAS and G-EQDSK files.

    Raises:
        InputError: A file or an argument is invalid, or the output must not be replaced.
        SolveError: No time has an equilibrium, and the output exists already or is not a table.
        ServiceError: The disk, the store or the registry failed.

    Example:
        >>> import psiforge as pf
        >>> signals = pf.solve(pf.FreeBoundaryCase.example()).signals()
        >>> with open("shot.csv", "w") as file:
        ...     print("time", *signals.names, sep=",", file=file)
        ...     print(0.0, *(0 * signals.values), sep=",", file=file)
        ...     print(0.5, *signals.values, sep=",", file=file)
        >>> pf.reconstruct_file("shot.csv", "example", "scalars.csv").statuses
        {'no plasma': 1, 'ok': 1}
    """
    Cocos.of(out_cocos)
    if F_vacuum is not None:
        check_value("F_vacuum", F_vacuum)
    tokamak = open_machine(machine if isinstance(machine, Machine | str) else str(machine), limiter)
    others = files_in(compare, holds_equilibria, "equilibria") if compare else []
    discharge_files.check_output(target := Location.of(out), ())
    if target.suffix == ".nc":
        dictionary_version(target, dictionary)
    stream = MeasurementStream(files, tokamak, efit_grid)
    page = _checked_outputs(target, report, stream, others, F_vacuum)
    discharge = Discharge(tokamak, _references(others))
    answer = reconstruct_many if model is None else _predictor(load(model))
    must_answer = target.is_file() or target.suffix in (".nc", *SUFFIXES)
    must_answer |= (target / discharge_files.TABLE).is_file()

    def needs_bars(number: int) -> bool:
        """IMAS files hold none, so there only the times that the report draws need them."""
        return error_bars and (target.suffix != ".nc" or number % discharge.traces.stride == 0)

    def slices() -> Generator[Slice]:
        with progress_bar("Reconstructing", stream.length, "times", delay=1) as bar:
            for each in _slices(stream, answer, F_vacuum, needs_bars):
                discharge.add(each)
                yield each
                bar.update()
        if must_answer and not discharge.statuses["ok"]:
            causes = ", ".join(f"{n:,} {status}" for status, n in discharge.statuses.items())
            raise SolveError(
                f"No time has an equilibrium ({causes}), so nothing was written to {target}. For "
                "each time's status, write to a new .csv file."
            )

    with locked_file(target), closing(slices()) as answered:
        discharge_files.write_slices(answered, target, out_cocos, dictionary)
        name = "a model" if isinstance(model, Model) else as_typed(model) if model else None
        text = render_reconstruction(discharge, stream.notes, name)
        page.write_bytes(text.encode(errors="replace"))  # A file's name need not be UTF-8.
    return ReconstructResult(
        path=str(target),
        report=str(page),
        count=stream.length,
        statuses=dict(discharge.statuses),
        sources=dict(discharge.sources),
        faulty=dict(discharge.faulty.most_common()),
        notes=stream.notes,
        boundary_distance=discharge.boundary_distance,
    )


def _references(files: list[Location]) -> list[Reference]:
    """Another code's equilibria. A time of IMAS with no plasma is named, and passed over."""
    references: list[Reference] = []
    for number, entry in enumerate(each for file in files for each in entries_of(file)):
        if max(number + 1, len(files)) > _MOST_REFERENCES:
            raise InputError(
                f"A comparison takes up to {_MOST_REFERENCES:,} equilibria. Give fewer."
            )
        try:
            references.append(Reference.read(entry))
        except InputError as error:
            if entry.name == str(entry.file):
                raise
            announce(f"Skipped: {error}")
    return references


type Answer = Callable[[MeasurementSeries, Reconstruction | None], ReconstructionBatch]


def _predictor(model: Model) -> Answer:
    if not isinstance(model, SensorModel):
        raise InputError(
            "This model takes cases, and not measurements. Give one that was trained with "
            "`--task reconstruction`, or none."
        )
    return lambda block, _: model.predict_many(block)


def _checked_outputs(
    out: Location,
    report: PathLike | None,
    stream: MeasurementStream,
    others: list[Location],
    F_vacuum: float | None,
) -> Location:
    """Refuse an output that cannot take these measurements. Returns the report's place."""
    discharge_files.check_output(out, inputs := [*stream.files, *others])
    if out.suffix in SUFFIXES and stream.length > 1:
        raise InputError(
            f"A G-EQDSK file takes one of these {stream.length:,} times. Give a folder."
        )
    if discharge_files.needs_field(out) and stream.lacks_field and F_vacuum is None:
        raise InputError(
            "G-EQDSK files need the toroidal field, and the measurements have none. Give R B_φ "
            "[T m] as `F_vacuum=` in Python, as `--f-vacuum` in a command, or in a column F_vacuum."
        )
    if report is None and discharge_files.is_folder_output(out):
        return report_file(out / REPORT, *inputs)
    plan = {"out": out.resolved().path}
    return report_file(
        report or output_folder(None, "reports", "reconstruct", plan) / REPORT, *inputs
    )


def _slices(
    stream: MeasurementStream,
    answer: Answer,
    F_vacuum: float | None,
    needs_bars: Callable[[int], bool],
) -> Generator[Slice]:
    number, last = 0, None
    for block in stream.blocks():
        if F_vacuum is not None:
            stated = np.nan_to_num(block.F_vacuum)
            block = replace(block, F_vacuum=np.where(stated, stated, F_vacuum))
        batch = answer(block, last)
        for row, time in enumerate(block.time.tolist()):
            status, eq = batch.outcome(row)
            yield Slice.of(number, time, status, eq, needs_bars(number))
            number, last = number + 1, eq or last
