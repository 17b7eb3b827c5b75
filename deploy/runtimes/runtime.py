"""What every runtime provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from psiforge._base.arrays import Flags, Floats
from psiforge._base.checks import check_memory
from psiforge._base.errors import InputError
from psiforge._src.deploy.runtimes.latency import ONE_CORE
from psiforge._src.surrogates.inputs.spec import InputSpec

INPUT, OUTPUTS = "parameters", ("psi", "in_range")
ESTIMATE = "error_estimate"  # a value inside a graph, which is not one of its outputs
IN_TRAINED_RANGE = "in_trained_range"  # likewise: the flag before the error check


class UnavailableError(InputError):
    """This machine lacks the GPU that a runtime needs."""


class Runtime(ABC):
    device = ONE_CORE
    gives_estimates = False  # as a third result of `_run`

    def __init__(self, spec: InputSpec, chunk: int) -> None:
        self.spec, self._chunk = spec, chunk

    @abstractmethod
    def _run(self, rows: Floats) -> Sequence[np.ndarray]:
        """For one chunk or less. The results may lie in memory that the next call overwrites."""

    def __call__(self, rows: Floats, out: Floats | None = None) -> tuple[Floats, Flags]:
        """ψ [Wb/rad] for rows of the model's inputs, and the flag `in_range` of each."""
        results = self.results(rows, out)
        return results[0], results[1]

    def results(self, rows: Floats, out: Floats | None = None) -> Sequence[np.ndarray]:
        """The same, and then the estimated errors if this runtime gives them."""
        if (psi := out) is None:
            check_memory(len(rows), self.spec.grid)
            psi = np.empty((len(rows), *self.spec.grid), np.float32)
        if len(rows) == 1:  # a control loop's call, spared the slicing
            psi[...], *others = self._run(rows)
            return psi, *map(np.ndarray.copy, others)
        results = [psi, np.empty(len(rows), np.bool_)]
        results += [np.empty(len(rows), np.float32)] * self.gives_estimates
        for start in range(0, len(rows), self._chunk):
            chunk = slice(start, start + self._chunk)
            for whole, part in zip(results, self._run(rows[chunk]), strict=True):
                whole[chunk] = part
        return results


class InPlaceRuntime(Runtime):
    """Machine code that takes one case after another, and writes straight into the result."""

    def __init__(self, spec: InputSpec) -> None:
        super().__init__(spec, 1)

    @abstractmethod
    def _fill(self, rows: Floats, psi: Floats) -> Sequence[np.ndarray]:
        """As `results`, for contiguous float32 arrays of the right shapes."""

    def _run(self, rows: Floats) -> Sequence[np.ndarray]:
        return self.results(rows)

    def results(self, rows: Floats, out: Floats | None = None) -> Sequence[np.ndarray]:
        rows, shape = np.ascontiguousarray(rows, np.float32), (len(rows), *self.spec.grid)
        assert rows.shape[1] == len(self.spec.inputs)
        if out is None:
            check_memory(len(rows), self.spec.grid)
            return self._fill(rows, np.empty(shape, np.float32))
        if out.flags.c_contiguous and (out.shape, out.dtype) == (shape, rows.dtype):
            return self._fill(rows, out)
        out[...], *others = self.results(rows)
        return out, *others
