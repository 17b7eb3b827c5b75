"""The formats in which `solve` and `predict` write their answers."""

import math
import zipfile
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from psiforge._base.arrays import Doubles
from psiforge._base.checks import check_grid
from psiforge._base.errors import InputError, SolveError
from psiforge._base.progress import announce
from psiforge._base.storage.location import Location, PathLike
from psiforge._base.storage.protection import write_output
from psiforge._src.factory.equilibrium.batch import Batch
from psiforge._src.factory.equilibrium.equilibrium import Equilibrium
from psiforge._src.factory.io.case_streams import CaseStream, Part
from psiforge._src.factory.io.cocos import Cocos
from psiforge._src.factory.io.geqdsk.reading import SUFFIXES
from psiforge._src.factory.io.imas import writing as imas
from psiforge._src.factory.io.maps.storing import FEWEST_POINTS, MOST_POINTS
from psiforge._src.factory.io.results.case_columns import case_columns
from psiforge._src.factory.io.results.result_rows import (
    OUTCOME,
    dataset_rows,
    flat_rows,
    own_columns,
)
from psiforge._src.factory.io.results.tables import TEXT_SUFFIXES, encode, write_encoded

_MOST_PICTURES = 12
_MOST_NPZ_BYTES = 2 << 30  # it is built in memory


@dataclass(frozen=True)
class Output[Prepared](ABC):
    """A file of results, with the user's options. `solve_file` explains them."""

    file: Location
    grid: tuple[int, int] | None = None
    maps: bool = True
    scalars: bool = True
    cocos: int = 1
    positive: bool = False
    dictionary: int | str = 4

    holds_failures: ClassVar[bool] = True  # whether it can say that no case was answered

    def check(self) -> None:
        """Refuse options that this format cannot follow, before anything is read or solved."""
        if not self.maps:
            raise InputError(
                f"A {self.file.suffix} file needs the flux maps. To leave them out, write .csv or "
                ".parquet."
            )

    @property
    def has_maps(self) -> bool:
        return self.maps

    def most_cases(self, grid: tuple[int, int]) -> float:
        return math.inf

    @abstractmethod
    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> Prepared:
        """Do the work for a part that needs no other. Many threads call this at once."""

    @abstractmethod
    def write(self, stream: CaseStream, prepared: Iterator[Prepared]) -> None:
        """Write the parts in their order. The file takes its name only when it is whole."""


class _Parquet(Output[pa.Buffer]):
    def check(self) -> None:
        pass

    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> pa.Buffer:
        return encode(dataset_rows(part, batch, self.scalars, self.maps), self.file)

    def write(self, stream: CaseStream, prepared: Iterator[pa.Buffer]) -> None:
        write_encoded(prepared, self.file)


class _Text(_Parquet):
    @property
    def has_maps(self) -> bool:
        return False

    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> pa.Buffer:
        return encode(flat_rows(stream, part, batch, self.scalars), self.file)


type _Arrays = tuple[dict[str, np.ndarray], dict[str, list[Doubles]]]


class _Npz(Output[_Arrays]):
    def most_cases(self, grid: tuple[int, int]) -> float:
        return _MOST_NPZ_BYTES // (4 * grid[0] * grid[1])

    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> _Arrays:
        table, in_full = case_columns(part.cases)
        arrays = {name: getattr(batch, name) for name in ("psi", "R", "Z", "ok", *OUTCOME)}
        arrays |= table.results_of(batch) | table.by_name()
        for name, cells in own_columns(part, [*arrays, *in_full]).items():
            is_text = cells.type == pa.string()
            column = np.array(cells.fill_null("").to_pylist()) if is_text else cells.to_numpy(False)
            arrays[name] = column[part.rows]
        return arrays, in_full

    def write(self, stream: CaseStream, prepared: Iterator[_Arrays]) -> None:
        parts, vectors = defaultdict(list), defaultdict[str, list[Doubles]](list)
        for arrays, in_full in prepared:
            for name, array in arrays.items():
                parts[name].append(array)
            for name, rows in in_full.items():
                vectors[name] += rows
        arrays = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        arrays |= {name: _padded(rows) for name, rows in vectors.items()}
        # np.savez takes the names as keywords, so it would refuse a column that is named `file`.
        with self.file.writing() as target, zipfile.ZipFile(target, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name.replace('/', '_')}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def _padded(rows: list[Doubles]) -> Doubles:
    """Rows of any lengths as one array, with NaN after the end of each."""
    return np.array(list(zip_longest(*rows, fillvalue=np.nan))).T


type _Panels = list[tuple[str, Equilibrium | None]]


class _Picture(Output[_Panels]):
    def most_cases(self, grid: tuple[int, int]) -> float:
        return _MOST_PICTURES

    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> _Panels:
        return [
            (f"case {number}: {batch.source[n]}", batch[n])
            if batch.ok[n]
            else (f"case {number}: {batch.status[n]}", None)
            for n, number in enumerate(part.start + part.rows + 1)
        ]

    def write(self, stream: CaseStream, prepared: Iterator[_Panels]) -> None:
        from psiforge._src.factory.equilibrium.plot import flux_picture  # slow to import

        write_output(self.file, flux_picture([*chain.from_iterable(prepared)]))


class _Geqdsk(Output[Equilibrium]):
    def check(self) -> None:
        super().check()
        Cocos.of(self.cocos)
        _check_export_grid(self.grid, "a G-EQDSK")

    def most_cases(self, grid: tuple[int, int]) -> float:
        return 1

    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> Equilibrium:
        return batch[0]

    def write(self, stream: CaseStream, prepared: Iterator[Equilibrium]) -> None:
        next(prepared).write_geqdsk(self.file, self.cocos, self.grid, self.positive)


type _Numbered = list[tuple[int, Equilibrium]]


class _Imas(Output[_Numbered]):
    holds_failures = False

    def check(self) -> None:
        super().check()
        if self.cocos != 1 or self.positive:
            raise InputError(
                "An IMAS file takes its signs from its data dictionary: COCOS 17 in version 4, and "
                "11 in version 3. Choose that with `--dictionary`, or `dictionary=` in Python."
            )
        imas.dictionary_version(self.file, self.dictionary)
        _check_export_grid(self.grid, "an IMAS")

    def prepare(self, stream: CaseStream, part: Part, batch: Batch) -> _Numbered:
        numbered = []
        for n, number in enumerate((part.start + part.rows).tolist()):
            try:
                (eq := batch[n]).profiles(0.0)  # A failure here need not cost the other times.
                numbered.append((number, eq))
            except (InputError, SolveError) as error:
                if stream.length == 1:
                    raise
                cause = error if batch.ok[n] else f"Its status is {batch.status[n]}."
                announce(f"Case {number + 1} is left out of {self.file}. {cause}")
        return numbered

    def write(self, stream: CaseStream, prepared: Iterator[_Numbered]) -> None:
        times = stream.times()
        known = [time for time in times if not math.isnan(time)]
        if not known or len(known) < len(times) or (np.diff(times) <= 0).any():
            times = [*map(float, range(len(times)))]
            if len(times) > 1:
                announce(f"The cases have no rising times, so {self.file} gets 0, 1, 2, … s.")
        slices = ((times[number], eq) for number, eq in chain.from_iterable(prepared))
        if (first := next(slices, None)) is None:
            raise SolveError(f"No case has flux surfaces, so {self.file} was not written.")
        imas.write_slices(self.file, chain([first], slices), self.dictionary, self.grid)


def _check_export_grid(grid: tuple[int, int] | None, kind: str) -> None:
    try:
        check_grid((FEWEST_POINTS,) * 2 if grid is None else grid, FEWEST_POINTS, MOST_POINTS)
    except InputError as error:
        raise InputError(f"In {kind} file, {error} Choose another grid, or write .npz.") from None


_FORMATS: dict[str, type[Output[Any]]] = {
    **dict.fromkeys(TEXT_SUFFIXES, _Text),
    ".parquet": _Parquet,
    ".npz": _Npz,
    ".png": _Picture,
    imas.SUFFIX: _Imas,
    **dict.fromkeys(SUFFIXES, _Geqdsk),
}


def output_for(out: PathLike, **options: Any) -> Output[Any]:
    """The output in the format that a path's suffix names, with its options checked."""
    if (file := Location.of(out)).suffix not in _FORMATS or file.is_folder():
        raise InputError(f"The output {file} must be a file that ends in {', '.join(_FORMATS)}.")
    (output := _FORMATS[file.suffix](file, **options)).check()
    return output
