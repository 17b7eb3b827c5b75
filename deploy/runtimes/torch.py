"""The torch definition, or its TorchScript, on a CPU or a GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from psiforge._base.arrays import Floats
from psiforge._src.deploy.runtimes.cuda import CudaRuntime, Launch, require_gpu
from psiforge._src.deploy.runtimes.runtime import Runtime
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.inputs.spec import InputSpec

_COMPILED_FORMS = 256  # one for each model and batch size; past its limit, torch stops compiling
_THIN = 32  # the longest sum in a matrix product that is written out
_COMPILER_OPTIONS: dict[str, Any] = {
    "freezing": True,
    "coordinate_descent_tuning": True,
    "unroll_reductions_threshold": _THIN + 1,
    "realize_reads_threshold": 1,  # or each node would work out its row's sine and cosine again
    "shape_padding": False,  # padded rows would have to be copied back
    "comprehensive_padding": False,
}

Forward = Callable[[Tensor], Any]  # gives ψ, the flags, and perhaps the estimates


@contextmanager
def one_thread() -> Iterator[None]:
    """For timing torch as the other CPU runtimes are timed."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class TorchRuntime(Runtime):
    def __init__(
        self, module: Forward, spec: InputSpec, encoding: str, gives_estimates: bool = False
    ) -> None:
        super().__init__(spec, ENCODINGS[encoding].cached_cases)
        self._module, self.gives_estimates = module, gives_estimates

    @torch.no_grad()
    def _run(self, rows: Floats) -> Sequence[np.ndarray]:
        return [result.numpy() for result in self._module(torch.from_numpy(rows))]


class TorchCudaRuntime(CudaRuntime):
    def __init__(self, module: nn.Module, spec: InputSpec, compiled: bool = False) -> None:
        require_gpu("cuda")
        super().__init__(spec)
        self._module, self._compiled = module.cuda(), compiled

    def _bind(self, rows: Tensor) -> Launch:
        forward = _compile(self._module, rows) if self._compiled else self._module

        @torch.no_grad()
        def launch() -> tuple[Tensor, Tensor]:
            with (
                torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
                torch._dynamo.config.patch(recompile_limit=_COMPILED_FORMS),
            ):
                return forward(rows)

        return launch


def _thin_product(left: Tensor, right: Tensor) -> Tensor:
    """Written out, it merges with its neighbours into one kernel. cuBLAS would launch two more."""
    if left.shape[-1] > _THIN or min(left.dim(), right.dim()) < 2:
        return NotImplemented
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def _compile(module: nn.Module, rows: Tensor) -> Forward:
    program = torch.export.export(module, (rows,))
    merged = program.run_decompositions({torch.ops.aten.matmul.default: _thin_product})
    return torch.compile(merged.module(), dynamic=False, options=_COMPILER_OPTIONS)
