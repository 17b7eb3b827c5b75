"""A dataset's cases in any order, as a torch DataLoader asks for them."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError, ServiceError
from psiforge._src.factory.equilibrium.table import CaseTable

Reader = Callable[[str], Iterator[tuple[CaseTable, Floats]]]


class IndexedCases:
    """Pairs of a case's inputs and its field [Wb/rad], both float32.

    Parquet can decode only hundreds of rows at once, so the fields wait in a scratch file. A copy
    in another process, such as a DataLoader's worker, maps that file too.
    """

    def __init__(self, read: Reader, splits: Sequence[str], inputs: Sequence[str]) -> None:
        self._arguments, rows = (read, splits, inputs), []
        self._file = tempfile.NamedTemporaryFile(prefix="psiforge-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for cases, psi in (part for split in splits for part in read(split)):
            rows.append(cases.columns(inputs).astype(np.float32))
            try:
                psi.tofile(self._file)
            except OSError:
                raise no_scratch_room() from None
        if not rows:
            raise InputError(f"No case of {' or '.join(splits)} has a field.")
        self._map(self._file.name, np.concatenate(rows), psi.shape[1:])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Floats, Floats]:
        return self._rows[index].copy(), np.array(self._fields[index])

    def __getstate__(self) -> tuple[Any, ...]:
        return self._arguments, self._path, self._rows, self._fields.shape[1:]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._arguments, path, rows, grid = state
        if os.path.exists(path):
            self._map(path, rows, grid)
        else:  # on another machine, or after the original has gone
            IndexedCases.__init__(self, *self._arguments)

    def _map(self, path: str, rows: Floats, grid: tuple[int, ...]) -> None:
        self._path, self._rows = path, rows
        self._fields = np.memmap(path, np.float32, "r", shape=(len(rows), *grid))


def no_scratch_room() -> ServiceError:
    """The error for a scratch file that could not be written."""
    return ServiceError(
        f"{tempfile.gettempdir()} has no room for the decoded training cases. Free some, "
        "or set TMPDIR."
    )
