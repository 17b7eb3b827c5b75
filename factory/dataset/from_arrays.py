"""A user's arrays of flux maps, as a dataset."""

import hashlib
from collections.abc import Iterable, Iterator
from math import copysign
from typing import Any

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.checks import check_grid
from psiforge._base.errors import InputError
from psiforge._base.storage.location import PathLike
from psiforge._src.factory.dataset.importing import Importer, Labelled
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.factory.equilibrium.arguments import as_cases
from psiforge._src.factory.equilibrium.case import Case
from psiforge._src.factory.mesh.fitting import clip
from psiforge._src.factory.problems import rows_of

_EDGE_FLUX = 0.05  # of the axis's: how far from 0 the node nearest to the boundary may be
_EMPTY_SHARE = 0.05  # of the nodes inside the boundary that may be exactly 0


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
            yield Labelled(n, table.values[n], _checked_map(n, given[n], fields[n]), labels[n])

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


def _checked_map(number: int, case: Case, given: np.ndarray) -> Floats:
    """The map with zeros outside its boundary, if it follows our convention."""
    mask = np.ones(given.shape, np.float32)
    clip(case.boundary.outline, case.boundary.symmetric, 1.0, mask)
    psi = np.where(mask > 0, given, 0).astype(np.float32)
    if fault := _fault(psi[mask > 0] * copysign(1, case.Ip), min(psi.shape)):
        raise InputError(f"psi[{number}] {fault}")
    return psi


def _fault(inside: Floats, points: int) -> str | None:
    """What is wrong with a map's values inside its boundary, which should be positive."""
    if not np.isfinite(inside).all():
        return "has a NaN or an infinity inside its boundary. Leave that case out."
    if np.mean(inside == 0) > _EMPTY_SHARE:
        return (
            "is 0 in a part of its plasma. Element [i, j] must lie at the i-th R and the j-th Z "
            "of the boundary's bounding box."
        )
    lowest, highest = inside.min(), inside.max()
    if highest <= -lowest:
        return (
            "lacks the sign of Ip. Subtract the flux on the boundary, and turn the sign if the "
            "axis then has the opposite one."
        )
    if not -_EDGE_FLUX <= (edge := lowest / highest) <= max(_EDGE_FLUX, 1.5 / points):
        return (
            f"is {edge:.0%} of its peak next to the boundary, where it must be 0. Subtract the "
            "flux on the boundary, and give the map on the boundary's bounding box."
        )
    return None
