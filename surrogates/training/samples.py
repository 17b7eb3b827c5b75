"""Training data. A split is cut into partitions, and each worker reads only its own.

A partition is decoded once. If it fits in one window, it stays on the device. A longer one goes to
a scratch file, from which each epoch takes a window at a time, so that memory stays flat.
"""

import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError
from psiforge._src.factory.dataset.indexed import no_scratch_room
from psiforge._src.factory.dataset.manifest import ShardInfo
from psiforge._src.factory.dataset.reader import Dataset
from psiforge._src.surrogates.models.surrogate import ModelConfig

_WINDOW_BYTES = {"cpu": 96 << 20, "cuda": 2 << 30}
VALIDATION_CASES = 2048  # enough for a loss curve; the card's score uses them all

# What SampleSource.of_shard gives, by the split and the shard's file.
Prepared = Mapping[tuple[str, str], tuple[Floats, Floats]]


class Samples(NamedTuple):
    parameters: Tensor  # (n, inputs)
    psi: Tensor  # (n, columns, rows) on the sampled nodes [Wb/rad]

    def take(self, rows: Tensor | slice) -> "Samples":
        return Samples(self.parameters[rows], self.psi[rows])

    def split(self, most: int) -> list["Samples"]:
        """As few parts of up to `most` cases as possible. Even ones fit the caches best."""
        count = len(self.psi)
        size = math.ceil(count / math.ceil(count / most)) if count else most
        return [self.take(slice(start, start + size)) for start in range(0, count, size)]


class _Piece(NamedTuple):
    shard: ShardInfo
    rows: range  # among the shard's cases of one split


@dataclass(frozen=True)
class SampleSource:
    dataset: Dataset
    config: ModelConfig
    sampled: tuple[slice, slice]
    device: torch.device
    window_bytes: int | None = None  # by default, the device's
    prepared: Prepared = field(default_factory=dict)

    @property
    def field_shape(self) -> tuple[int, ...]:
        axes = zip(self.dataset.grid, self.sampled, strict=True)
        return tuple(len(range(points)[part]) for points, part in axes)

    def of_shard(self, split: str, shard: ShardInfo) -> tuple[Floats, Floats]:
        """The parameters and sampled fields of its cases that have one."""
        if (split, shard["file"]) in self.prepared:
            return self.prepared[split, shard["file"]]
        parameters: list[Floats] = [np.empty((0, len(self.config.spec.inputs)), np.float32)]
        psi = [np.empty((0, *self.field_shape), np.float32)]
        for cases, fields in self.dataset.read(split, [shard]):
            parameters.append(self.config.task.rows(self.config.spec, cases))
            psi.append(fields[:, *self.sampled])
        return np.concatenate(parameters), np.concatenate(psi)

    def read(self, split: str, pieces: list[_Piece]) -> list[Floats]:
        """The parameters and fields of the pieces' cases that have one."""
        room, filled = sum(len(piece.rows) for piece in pieces), 0
        parameters = np.empty((room, len(self.config.spec.inputs)), np.float32)
        psi = np.empty((room, *self.field_shape), np.float32)
        for shard, rows in pieces:
            # Unsolved cases are absent, so a shard's last rows may not exist.
            cases, fields = (each[rows.start : rows.stop] for each in self.of_shard(split, shard))
            place = slice(filled, filled + len(cases))
            parameters[place], psi[place], filled = cases, fields, place.stop
        return [parameters[:filled], psi[:filled]]


class _Scratch:
    """Decoded windows, in a file without a name, which not even a kill leaves behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: dict[int, int] = {}

    def store(self, index: int, arrays: list[Floats]) -> None:
        self._starts[index] = self._file.seek(0, os.SEEK_END)
        try:
            for array in arrays:
                np.save(self._file, array)
        except OSError:
            raise no_scratch_room() from None

    def load(self, index: int) -> list[Floats]:
        if index not in self._starts:
            return []
        self._file.seek(self._starts[index])
        return [np.load(self._file) for _ in Samples._fields]


class WorkerPartition:
    """One of `partitions` equal parts of a split's first `cases` cases."""

    def __init__(
        self, source: SampleSource, split: str, cases: int, partition: int, partitions: int
    ) -> None:
        self._source, self._split = source, split
        first, last = cases * partition // partitions, cases * (partition + 1) // partitions
        window_bytes = source.window_bytes or _WINDOW_BYTES[source.device.type]
        per_window = window_bytes // (4 * math.prod(source.field_shape))
        self._windows: list[list[_Piece]] = [[]]
        self._sizes, offset = [0], 0
        for shard in source.dataset.shards_of(split):
            count = shard["splits"][split]
            if rows := range(max(first - offset, 0), min(last - offset, count)):
                if self._sizes[-1] and self._sizes[-1] + len(rows) > per_window:
                    self._windows.append([])
                    self._sizes.append(0)
                self._windows[-1].append(_Piece(shard, rows))
                self._sizes[-1] += len(rows)
            offset += count
        self._held: dict[int, Samples] = {}
        self._scratch = _Scratch() if len(self._windows) > 1 else None

    def window(self, index: int) -> Samples:
        if index not in self._held:
            self._held.clear()  # first, so that two are never in memory
            tensors = map(torch.from_numpy, self._arrays(index))
            self._held[index] = Samples(*(each.to(self._source.device) for each in tensors))
        return self._held[index]

    def _arrays(self, index: int) -> list[Floats]:
        if self._scratch and (arrays := self._scratch.load(index)):
            return arrays
        arrays = self._source.read(self._split, self._windows[index])
        if self._scratch:
            self._scratch.store(index, arrays)
        return arrays

    def windows(self, most: int) -> Iterator[Samples]:
        """The first `most` cases, a window at a time."""
        for index in range(len(self._windows)):
            if most > 0:
                yield (window := self.window(index).take(slice(most)))
                most -= len(window.psi)

    def batches(self, steps: int, size: int, random: np.random.Generator) -> Iterator[Samples]:
        """One shuffled pass. A few cases may be repeated or left out, to fill each batch."""
        order = random.permutation(len(self._windows)).tolist()
        ends = [0, *accumulate(self._sizes[index] for index in order)]
        turns = [round(steps * end / max(ends[-1], 1)) if end < ends[-1] else steps for end in ends]
        for index, (start, stop) in zip(order, pairwise([0, *turns[1:]]), strict=True):
            count = len(self.window(index).psi)
            if not count:
                raise InputError(
                    f"{self._source.dataset} has too few {self._split} cases with a field. "
                    "Generate more, or with a looser tolerance."
                )
            rows = np.resize(random.permutation(count), (stop - start, size))
            for batch in torch.from_numpy(rows).to(self._source.device):
                yield self.window(index).take(batch)
