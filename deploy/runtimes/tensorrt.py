"""An engine in TensorRT, or in TensorRT for RTX."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from psiforge._base.errors import ExportError, InputError
from psiforge._src.deploy.runtimes.cuda import CudaRuntime, Launch, require_gpu
from psiforge._src.deploy.runtimes.runtime import INPUT, OUTPUTS
from psiforge._src.deploy.runtimes.tensorrt_library import (
    check_gpu,
    deserialized,
    installed,
    logger_of,
    started,
)
from psiforge._src.surrogates.inputs.spec import InputSpec

_ALIGNMENT = 256  # bytes


def check_layout(rows: Tensor) -> None:
    """Refuse a tensor that an engine, which is given only its address, would misread."""
    if not rows.is_contiguous():
        raise InputError(
            f"rows has the strides {rows.stride()}, but TensorRT reads one row after another with "
            "no gaps. Bind rows.contiguous(), and write new cases into that."
        )
    if offset := rows.data_ptr() % _ALIGNMENT:
        raise InputError(
            f"rows starts {offset} bytes past a multiple of {_ALIGNMENT}, as a slice may, but "
            "TensorRT needs it aligned. Bind rows.clone(), and write new cases into that."
        )


def smallest_profile(capacities: Sequence[int], count: int) -> int:
    """Of optimisation profiles that take up to so many rows, the smallest that takes `count`."""
    if count > max(capacities):
        raise InputError(
            f"rows holds {count:,} cases, but this engine takes at most {max(capacities):,}. "
            "Bind several smaller tensors."
        )
    return capacities.index(min(each for each in capacities if each >= count))


class TensorRtRuntime(CudaRuntime):
    def __init__(self, plan: bytes, library: str, spec: InputSpec) -> None:
        self._trt = trt = installed(library)
        require_gpu("tensorrt")
        super().__init__(spec)
        check_gpu(library, self.device, torch.cuda.get_device_capability())
        self._runtime = started(trt, trt.Runtime)
        self._engine = deserialized(trt, self._runtime, plan)
        self.stream = torch.cuda.Stream()  # on the default one, it would wait for the whole device
        self._capacities = [
            self._engine.get_tensor_profile_shape(INPUT, profile)[-1][0]
            for profile in range(self._engine.num_optimization_profiles)
        ]

    def _bind(self, rows: Tensor) -> Launch:
        check_layout(rows)
        profile = smallest_profile(self._capacities, len(rows))
        # A context keeps its shape and its addresses, so each buffer gets its own. Left to itself,
        # each would reserve the memory of the largest profile.
        strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = self._engine.create_execution_context(strategy)
        self.require(context is not None)
        self.require(context.set_optimization_profile_async(profile, self.stream.cuda_stream))
        self.require(context.set_input_shape(INPUT, tuple(rows.shape)))
        size = self._engine.get_device_memory_size_for_profile_v2(profile)
        scratch = rows.new_empty(size, dtype=torch.uint8)
        context.set_device_memory(scratch.data_ptr(), size)
        psi = rows.new_empty(len(rows), *self.spec.grid)
        in_range = rows.new_empty(len(rows), dtype=torch.bool)
        for name, tensor in zip((INPUT, *OUTPUTS), (rows, psi, in_range), strict=True):
            self.require(context.set_tensor_address(name, tensor.data_ptr()))
        return _BoundContext(context, self, rows.detach(), psi, in_range, scratch)

    def require(self, succeeded: bool) -> None:
        """Raise TensorRT's last error, unless the call succeeded."""
        if not succeeded:
            cause = logger_of(self._trt).last_error
            raise ExportError(f"TensorRT could not run the engine: {cause}")


@dataclass(frozen=True, eq=False)
class _BoundContext:
    """An execution context holds bare addresses, so this keeps alive all that they point to."""

    context: Any
    runtime: TensorRtRuntime
    rows: Tensor
    psi: Tensor
    in_range: Tensor
    scratch: Tensor

    def __call__(self) -> tuple[Tensor, Tensor]:
        stream = self.runtime.stream
        stream.wait_stream(torch.cuda.current_stream())
        self.runtime.require(self.context.execute_async_v3(stream.cuda_stream))
        torch.cuda.current_stream().wait_stream(stream)
        return self.psi, self.in_range
