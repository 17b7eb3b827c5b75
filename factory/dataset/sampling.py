"""A Latin hypercube whose rows can each be computed on their own.

Strata are dealt by a keyed permutation instead of a shuffled array. So a task draws just its own
rows, memory does not grow with the count, and no library's random stream can change a dataset.
"""

import itertools
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from psiforge._base.arrays import Doubles, Integers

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


def _keys(seed: int, stream: int) -> Words:
    """A random stream's keys: one for each round of the permutation, and one for the jitter."""
    slots = np.arange(_ROUNDS + 1, dtype=np.uint64) + np.uint64(100 * stream)
    return _scramble(_scramble(np.array([seed], np.uint64)) ^ slots)


def shuffled(places: Integers, count: int, seed: int) -> Integers:
    """The numbers at those places in a random order of range(count)."""
    return _permute(places.astype(np.uint64), count, _keys(seed, 0)[:-1]).astype(np.int64)


class Range(NamedTuple):
    low: float
    high: float
    whole: bool  # whether only whole numbers are drawn
    skew: float = 1  # a draw lies u ** skew of the way from low to high, for a uniform u

    def at(self, uniform: Doubles) -> Doubles:
        """The draws that numbers between 0 and 1 stand for."""
        unit, width = uniform**self.skew, self.high - self.low
        return self.low + (np.floor(unit * (width + 1)) if self.whole else unit * width)


class Hypercube:
    """The rows `ids` of a Latin hypercube of `count` cases."""

    def __init__(self, count: int, seed: int, ids: Integers) -> None:
        self._count, self._seed, self._ids = count, seed, ids.astype(np.uint64)
        self._spare_streams = itertools.count(len(_NUMBERED))

    def column(self, name: str, within: Range) -> Doubles:
        """Each row's draw of a parameter."""
        stream = _stream_of(name)
        strata = _permute(self._ids, self._count, _keys(self._seed, stream)[:-1])
        return within.at((strata + self._uniform(stream)) / self._count)

    def draws(self, ranges: dict[str, Range]) -> Iterator[dict[str, Doubles]]:
        """A column for each range: first those of the hypercube, and then any number at random."""
        yield {name: self.column(name, each) for name, each in ranges.items()}
        while True:
            yield {name: each.at(self.next_uniform()) for name, each in ranges.items()}

    def next_uniform(self) -> Doubles:
        """A further number between 0 and 1 for each row, with no strata."""
        return self._uniform(next(self._spare_streams))

    def _uniform(self, stream: int) -> Doubles:
        return (_scramble(self._ids ^ _keys(self._seed, stream)[-1]) >> 40) / 2**24
