"""What every runtime provides."""

from abc import ABC, abstractmethod

import numpy as np

from deploy.latency import ONE_CORE
from factory.arrays import Flags, Floats
from factory.checks import check_memory
from factory.errors import InputError
from surrogates.domain import Domain

INPUT, OUTPUTS = "parameters", ("psi", "in_range")


class UnavailableError(InputError):
    """This machine lacks the GPU that a runtime needs."""


class Runtime(ABC):
    device = ONE_CORE

    def __init__(self, domain: Domain, chunk: int) -> None:
        self.domain, self._chunk = domain, chunk

    @abstractmethod
    def _run(self, rows: Floats) -> tuple[Floats, Flags]:
        """For one chunk or less. The results may lie in memory that the next call overwrites."""

    def __call__(self, rows: Floats, out: Floats | None = None) -> tuple[Floats, Flags]:
        """ψ [Wb/rad] for rows of the model's inputs, and whether each is in the trained range."""
        if (psi := out) is None:
            check_memory(len(rows), self.domain.grid)
            psi = np.empty((len(rows), *self.domain.grid), np.float32)
        if len(rows) == 1:  # a control loop's call, spared the slicing
            psi[...], in_range = self._run(rows)
            return psi, in_range.copy()
        in_range = np.empty(len(rows), np.bool_)
        for start in range(0, len(rows), self._chunk):
            chunk = slice(start, start + self._chunk)
            psi[chunk], in_range[chunk] = self._run(rows[chunk])
        return psi, in_range
