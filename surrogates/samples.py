"""Training data: each case's inputs, and its field on a sparse subset of the grid.

The fields are smooth, so some 600 nodes give the error on all 16,261 to within a few per cent.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from factory.arrays import Floats
from factory.dataset.reader import Dataset
from factory.dataset.shard import Receipt
from factory.errors import InputError
from surrogates.domain import Domain

_COLUMNS, _ROWS = 33, 20


class Samples(NamedTuple):
    parameters: Floats  # (n, inputs)
    psi: Floats  # (n, columns, rows) [Wb/rad]


def sampled_nodes(grid: list[int]) -> tuple[slice, slice]:
    """Evenly spaced columns, and rows of the upper half: the family's fields are symmetric."""
    nR, nZ = grid
    across, up = max(nR // _COLUMNS, 1), max(nZ // (2 * _ROWS), 1)
    return slice((across + 1) // 2, nR - 1, across), slice(nZ // 2 + up // 2, nZ - 1, up)


def read_shard(dataset: Dataset, split: str, domain: Domain, shard: Receipt) -> list[Samples]:
    columns, rows = sampled_nodes(domain.grid)
    return [
        Samples(cases.columns(domain.inputs).astype(np.float32), psi[:, columns, rows].copy())
        for cases, psi in dataset.read(split, [shard])
    ]


def join(shards: Iterable[list[Samples]]) -> Samples:
    parts = [part for shard in shards for part in shard]
    if not parts:
        raise InputError(
            "None of a split's cases has a field. Generate the dataset with a looser tolerance."
        )
    return Samples(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
