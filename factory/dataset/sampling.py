"""A Latin hypercube whose rows can each be computed on their own.

Strata are dealt by a keyed permutation instead of a shuffled array. So a task draws just its own
rows, memory does not grow with the count, and no library's random stream can change a dataset.
"""

import itertools
import zlib

import numpy as np
from numpy.typing import NDArray

from psiforge._base.arrays import Doubles, Integers
from psiforge._src.factory.dataset.space import Space
from psiforge._src.factory.equilibrium.table import CaseTable, ParametricTable
from psiforge._src.factory.problems.synthetic_shapes import synthetic_shapes

Words = NDArray[np.uint64]

_ROUNDS = 6
# These parameters draw from the random streams 0 to 14, and a made-up shape from the next ones.
# Changing the list would change every dataset of a given seed. A new parameter needs no entry.
_NUMBERED = (
    *("R0", "a", "kappa", "delta", "Ip", "n_p", "m_p", "n_f", "m_f"),
    *("beta0", "B0", "hollow", "epsilon", "spread", "variety"),
)


def _stream_of(name: str) -> int:
    """The number of a parameter's random stream, which no other parameter affects."""
    return _NUMBERED.index(name) if name in _NUMBERED else 2**32 + zlib.crc32(name.encode())


def _scramble(words: Words) -> Words:
    """One step of the SplitMix64 generator, as a hash."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return (words ^ words >> 31).view(np.uint64)


def _permute(ids: Words, count: int, keys: Words) -> Words:
    """A bijection of range(count): a Feistel network, repeated for the ids that leave the range."""
    half = max(1, ((count - 1).bit_length() + 1) // 2)
    mask = np.uint64(2**half - 1)
    ids, pending = ids.copy(), np.ones(len(ids), np.bool_)
    while pending.any():
        left, right = np.divmod(ids[pending], mask + np.uint64(1))
        for key in keys:
            left, right = right, left ^ _scramble(right ^ key) & mask
        ids[pending] = left << half | right
        pending = ids >= count
    return ids


def draw_cases(space: Space, count: int, seed: int, ids: Integers | None = None) -> CaseTable:
    """The rows `ids` of a hypercube of `count` cases, or all of them."""
    ids = np.arange(count) if ids is None else ids
    words, columns = ids.astype(np.uint64), {}

    def keys_of(stream: int) -> Words:
        slots = np.arange(_ROUNDS + 1, dtype=np.uint64) + np.uint64(100 * stream)
        return _scramble(_scramble(np.array([seed], np.uint64)) ^ slots)

    def uniform(stream: int) -> Doubles:
        return (_scramble(words ^ keys_of(stream)[-1]) >> 40) / 2**24

    for name, (low, high, whole, skew) in space.ranges.items():
        stream = _stream_of(name)
        unit = ((_permute(words, count, keys_of(stream)[:-1]) + uniform(stream)) / count) ** skew
        columns[name] = low + (np.floor(unit * (high - low + 1)) if whole else unit * (high - low))
    if space.family == "parametric":
        return ParametricTable.from_columns(columns)
    drawn = {name: column[:, None] for name, column in columns.items()}
    streams = itertools.count(len(_NUMBERED))
    return synthetic_shapes(
        drawn, np.array(space.reference_cases), lambda: uniform(next(streams))[:, None]
    )


def split_sizes(space: Space, count: int) -> dict[str, int]:
    ends = np.round(np.cumsum(list(space.splits.values())) * count).astype(int)
    return dict(zip(space.splits, np.diff(ends, prepend=0).tolist(), strict=True))


def split_of(space: Space, count: int, ids: Integers) -> np.ndarray:
    """Splits are runs of ids, which the permutations make random samples of the space."""
    ends = np.cumsum(list(split_sizes(space, count).values()))
    return np.array(list(space.splits))[np.searchsorted(ends, ids, side="right")]
