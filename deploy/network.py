"""Running one model's graph on rows of its inputs, in the quickest way that is at hand."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from psiforge._base.arrays import Floats
from psiforge._base.errors import InputError
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.migration import checked_graph
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.deploy.runtimes.onnx import SeparateCheck
from psiforge._src.deploy.runtimes.runtime import Runtime
from psiforge._src.deploy.targets import DEFAULT_TARGET, find_backend
from psiforge._src.surrogates.encodings.traits import ENCODINGS

if TYPE_CHECKING:
    from psiforge._src.deploy.outputs.compiled import CompiledOutputs

_KEPT_SELECTIONS = 16
_SINGLE = np.dtype(np.float32)


class Network:
    """With no runtime's name, the graph becomes machine code on first use.

    Attributes:
        runtime: The one that was named, or ONNX Runtime.
        rounding: Its worst relative L2 difference from the model's stored answers.

    Raises:
        InputError: If the runtime misses those answers.
    """

    def __init__(self, files: ModelFiles, name: str | None) -> None:
        self._files, self.name, self._grid = files, name, tuple(files.spec.grid)
        backend = find_backend(DEFAULT_TARGET.name if name is None else name)
        self.runtime, self._flags_are_checked = backend.open(files), backend.checks_error(files)
        precision, title = backend.precision(files), f"This model's {backend.name} runtime"
        self.rounding = files.answers.require(self.runtime, precision, title, InputError).max()

    def results(self, rows: Floats, out: Floats | None = None) -> Sequence[np.ndarray]:
        """ψ, the checked flags and the estimated errors. ψ is written into any `out`."""
        if out is not None:
            self._check_out(out, len(rows))
        if self._compiled:
            return self._compiled.results(rows, out)
        results = self.runtime.results(rows, out)
        if self.runtime.gives_estimates:
            return results
        return results[0], *self._separate_check(rows, *results)

    def quick_results(self, rows: Floats, out: Floats | None) -> Sequence[np.ndarray]:
        """The same, but without the estimates if they would take a further run."""
        if self._compiled or not self._flags_are_checked:
            return self.results(rows, out)
        if out is not None:
            self._check_out(out, len(rows))
        return self.runtime.results(rows, out)

    @cached_property
    def program(self) -> "Callable[[Selection], CompiledOutputs]":
        """The machine code for some outputs, which is kept for the next call."""
        from psiforge._src.deploy.outputs.compiled import CompiledOutputs  # slow to import

        return lru_cache(_KEPT_SELECTIONS)(partial(CompiledOutputs, self._files))

    @cached_property
    def _compiled(self) -> Runtime | None:
        """The graph as machine code, unless a runtime was chosen or would do better."""
        if self.name is not None or ENCODINGS[self._files.encoding].cached_cases == 1:
            return None
        from psiforge._src.deploy.runtimes.native import native_runtime  # slow to import

        return native_runtime(self._files)

    @cached_property
    def _separate_check(self) -> SeparateCheck:
        return SeparateCheck(checked_graph(self._files))

    def _check_out(self, out: Floats, count: int) -> None:
        shape, is_array = (count, *self._grid), isinstance(out, np.ndarray)
        if not (is_array and (out.shape, out.dtype, out.flags.writeable) == (shape, _SINGLE, True)):
            found = f"{out.dtype} of shape {out.shape}" if is_array else type(out)
            raise InputError(f"out is {found}. It must be writable: np.empty({shape}, np.float32).")
