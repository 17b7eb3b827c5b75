"""A user's arrays of flux maps, as a dataset."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from psiforge._base.checks import check_grid
from psiforge._base.errors import InputError
from psiforge._base.storage.location import PathLike
from psiforge._src.factory.dataset.importing import Importer, Labelled
from psiforge._src.factory.dataset.map_checks import checked_map
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.problems import rows_of


def import_arrays(
    cases: Any,
    psi: Any,
    out: PathLike | None,
    shots: Iterable[object] | None,
    splits: dict[str, float] | None,
    seed: int,
) -> Dataset:
    """See `Dataset.from_arrays`."""
    given = as_cases(cases)
    fields = _as_fields(psi, len(given))
    labels: list[str | None] = [None] * len(given) if shots is None else [*map(str, shots)]
    if len(labels) != len(given):
        raise InputError(
            f"shots has {len(labels):,} labels for {len(given):,} cases. Give one each."
        )
    problem, table = rows_of(given, solved=False)
    digest = hashlib.sha256(table.values.tobytes() + repr(labels).encode())
    for field in fields:
        digest.update(field.astype(np.float32).tobytes())

    def read(order: list[int]) -> Iterator[Labelled]:
        for n in order:
            yield Labelled(n, table.values[n], checked_map(n, given[n], fields[n]), labels[n])

    grid = check_grid(fields.shape[1:], 9, 2049)
    return Importer(problem, len(given), grid, digest.hexdigest(), splits, seed).write(read, out)


def _as_fields(psi: Any, count: int) -> np.ndarray:
    try:
        fields = np.asarray(psi)  # which copies no memory map
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"psi must be one array of (n, nR, nZ): {error}") from None
    if fields.dtype.kind not in "fiu" or fields.ndim != 3 or len(fields) != count:
        raise InputError(
            f"psi is {fields.dtype} of shape {fields.shape}. It must hold numbers in the shape "
            f"({count}, nR, nZ), with a map for each case."
        )
    return fields
