"""Reading measurements from files of any format."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from copy import replace
from functools import partial

import numpy as np

from psiforge._base.checks import check_whole
from psiforge._base.errors import InputError
from psiforge._base.progress import announce, progress_bar
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.outputs import listed
from psiforge._src.factory.io.imas.stores import IMAS_SUFFIXES, JSON_SUFFIXES, open_store
from psiforge._src.factory.io.measurements.imas import STRUCTURES, efit_inputs, imas_series
from psiforge._src.factory.io.measurements.kfile import EFIT_POINTS, kfile_measurements
from psiforge._src.factory.io.measurements.table import BLOCK_ROWS, parquet_blocks, text_blocks
from psiforge._src.factory.io.namelists import namelist_text, parse_namelists
from psiforge._src.factory.io.omissions import Omissions
from psiforge._src.factory.io.text_files import naming
from psiforge._src.factory.machine.channels import channels_of
from psiforge._src.factory.machine.machine import Machine
from psiforge._src.factory.machine.measurements import Measurements, MeasurementSeries

type Files = PathLike | Location | Iterable[PathLike | Location]
type Blocks = Callable[[], Iterator[MeasurementSeries]]

_KFILE = re.compile(rb"(?:^|[\r\n]|\xef\xbb\xbf)[ \t]*[&$]in1\b", re.I)
_KFILE_NAME = re.compile(r"k\d+\.\d+(_\d+)?", re.I)
_MOST_FILES, _NAMED = 100_000, 12


def read_measurements(
    path: Files, machine: Machine, efit_grid: int = EFIT_POINTS
) -> Measurements | MeasurementSeries:
    """Read magnetic measurements from EFIT's k-files, from IMAS data or from a table.

    Channels are matched to the machine's by name, but for those of a k-file, which has none. Notes
    name the channels that are left out and the settings that are not supported, and go to the
    logger "psiforge".

    Args:
        path: A path or a URI, or a list of them: a k-file, by any name, or a folder of them; IMAS
            data with `magnetics` and `pf_active` (.nc, .h5, .json, .json.gz); or a table (.parquet,
            or text such as .csv) with a row for each time and a column for each channel.
        machine: The machine whose sensors they are.
        efit_grid: The points along each side of the grid that the k-files were meant for. EFIT
            weights their constraints on the profiles by the size of its cells.

    Returns:
        Measurements for one file of one time, such as a k-file with its weights and basis.
        Otherwise a MeasurementSeries, with the times in the order of the files.

    Raises:
        InputError: A file is missing or invalid, or is of another machine.

    Example:
        >>> import psiforge as pf
        >>> signals = pf.solve(pf.FreeBoundaryCase.example()).signals()
        >>> with open("shot.csv", "w") as file:
        ...     print("time", *signals.names, sep=",", file=file)
        ...     print(0.5, *signals.values, sep=",", file=file)
        ...     print(0.6, *signals.values, sep=",", file=file)
        >>> pf.read_measurements("shot.csv", signals.machine)
        <MeasurementSeries of 'example': 2 times, 82 channels>
    """
    stream = MeasurementStream(path, machine, efit_grid)
    series = MeasurementSeries.joined(list(stream.blocks()))
    is_lone = len(series) == 1 and isinstance(path, str | os.PathLike | Location)
    return series[0] if is_lone and not Location.of(path).is_folder() else series  # type: ignore[arg-type]


class MeasurementStream:
    """The checked measurements of some files. A table is read again each time that it is needed.

    Attributes:
        files: The files, in their order.
        length: How many times they hold.
        notes: Sentences on what was left out, which have been announced.
        lacks_field: Whether no time has an F_vacuum.
    """

    def __init__(self, paths: Files, machine: Machine, efit_grid: int = EFIT_POINTS) -> None:
        if not isinstance(machine, Machine):
            raise InputError(f"machine = {machine!r:.60} must be a Machine. Use read_machine.")
        check_whole("efit_grid", efit_grid, 9, 4097)
        given = [Location.of(path) for path in listed(paths, "files", _MOST_FILES)]
        self.files = [file for path in given for file in _files_at(path)]
        self.notes, self.length, self.lacks_field = list[str](), 0, True
        self._machine, self._points, self._sources = machine, efit_grid, list[Blocks]()
        self._has_kfiles = False
        names, unsupported = channels_of(machine).names, dict[str, None]()
        missing = np.zeros(len(names), np.int64)
        with progress_bar("Reading", len(self.files), "files", delay=2) as bar:
            for file in self.files:
                for block in self._opened(file):
                    self.length += len(block)
                    missing += np.isnan(block.values).sum(0)
                    for settings in block.settings:
                        unsupported |= dict.fromkeys(settings.unsupported)
                    self.lacks_field &= not np.nan_to_num(block.F_vacuum).any()
                bar.update()
        if not self.length:
            raise InputError(f"{self.files[0]} holds no measurements below its header.")
        self._note_gaps(dict(zip(names, missing.tolist(), strict=True)), list(unsupported))
        for note in self.notes:
            announce(note)

    def blocks(self) -> Iterator[MeasurementSeries]:
        """The measurements, up to some hundreds of times at once."""
        waiting: list[MeasurementSeries] = []
        for source in self._sources:
            for block in source():
                waiting.append(block)
                if sum(map(len, waiting)) >= BLOCK_ROWS:
                    yield MeasurementSeries.joined(waiting)
                    waiting = []
        if waiting:
            yield MeasurementSeries.joined(waiting)

    def _opened(self, file: Location) -> Iterator[MeasurementSeries]:
        """Add a file to the sources, and yield its measurements for the first time."""
        notes, omissions = list[str](), Omissions()
        with naming(file):
            if (whole := self._read_whole(file, notes)) is not None:
                self._sources.append(partial(_in_blocks, whole))
                yield from _in_blocks(whole)
            else:
                read = parquet_blocks if file.suffix == ".parquet" else text_blocks
                self._sources.append(lambda: read(file, self._machine, Omissions()))
                yield from read(file, self._machine, omissions)
        if omissions.columns:
            notes.append(f"These columns name no channel: {_some(map(repr, omissions.columns))}.")
        self.notes += [f"{file}: {note}" for note in notes + replace(omissions, columns=[]).notes()]

    def _read_whole(self, file: Location, notes: list[str]) -> MeasurementSeries | None:
        """The measurements of a file that is no table."""
        if file.suffix in IMAS_SUFFIXES + JSON_SUFFIXES:
            with open_store(file) as store:
                if store.has("magnetics"):
                    return imas_series(store.tree(STRUCTURES, traces=True), self._machine, notes)
                slices = efit_inputs(store.tree(["equilibrium"]))
        elif _is_kfile(file):
            slices = [parse_namelists(namelist_text(file))]
        else:
            return None
        self._has_kfiles = True
        return MeasurementSeries.of(
            [kfile_measurements(groups, self._machine, self._points) for groups in slices]
        )

    def _note_gaps(self, missing: dict[str, int], unsupported: list[str]) -> None:
        always = [name for name, count in missing.items() if count == self.length]
        partly = [name for name, count in missing.items() if 0 < count < self.length]
        for names, when in ((always, ""), (partly, " at some times")):
            if names:
                self.notes.append(
                    f"Left out{when}, for want of a value or a weight: {_some(names)}."
                )
        if unsupported:
            self.notes.append(f"Not supported, and so not fitted: {'; '.join(unsupported)}.")
        if self._has_kfiles and not self._machine.efit_area:
            self.notes.append(
                "The machine does not give the size of EFIT's grid, as mhdin.dat's IN5 does. The "
                "weights of CALPA and CGAMA are therefore estimated."
            )


def _some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _in_blocks(series: MeasurementSeries) -> Iterator[MeasurementSeries]:
    return (series[n : n + BLOCK_ROWS] for n in range(0, len(series), BLOCK_ROWS))


def _is_kfile(file: Location) -> bool:
    return file.suffix != ".parquet" and bool(_KFILE.search(file.read_bytes(1_000_000)))


def _files_at(path: Location) -> list[Location]:
    """A file itself, or a folder's k-files."""
    if not path.is_folder():
        return [path]
    if not (names := sorted(filter(_KFILE_NAME.fullmatch, path.names()))):
        raise InputError(f"{path} holds no k-files, which have names such as k186610.02400.")
    return [path / name for name in names]
