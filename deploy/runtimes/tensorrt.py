"""An engine in TensorRT, or in TensorRT for RTX, whose interface is nearly the same."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from deploy.runtimes.cuda import CudaRuntime, Launch, require_gpu
from deploy.runtimes.runtime import INPUT, OUTPUTS, UnavailableError
from factory.errors import ExportError
from surrogates.domain import Domain

LIBRARIES = ("tensorrt", "tensorrt_rtx")
ANY_BATCH, ONE_CASE = range(2)  # the engine's optimisation profiles


def installed(*libraries: str) -> Any:
    """The first of these modules that is installed."""
    for name in libraries:
        if name in LIBRARIES and find_spec(name):
            return import_module(name)
    commands = " or ".join(f"pip install 'psiforge[{n.replace('_', '-')}]'" for n in libraries)
    raise UnavailableError(f"TensorRT is not installed. Run {commands}.")


@cache  # TensorRT keeps the first that it is given
def logger_of(trt: Any) -> Any:
    class Logger(trt.ILogger):  # type: ignore[misc]
        last_error = ""

        def log(self, severity: Any, message: str) -> None:
            logging.getLogger(__name__).debug(message)
            if severity in (trt.ILogger.INTERNAL_ERROR, trt.ILogger.ERROR):
                self.last_error = message

    return Logger()


class TensorRtRuntime(CudaRuntime):
    def __init__(self, engine: bytes, library: str, domain: Domain) -> None:
        trt = installed(library)
        require_gpu("tensorrt")
        super().__init__(domain)
        self._logger, self._stream = logger_of(trt), torch.cuda.Stream()
        self._runtime = trt.Runtime(self._logger)  # which must outlive the engine
        self._engine = self._runtime.deserialize_cuda_engine(engine)
        if self._engine is None:
            raise UnavailableError(
                f"This engine does not load on the {torch.cuda.get_device_name()} with {library} "
                f"{trt.__version__}: {self._logger.last_error} Deploy the model on this machine."
            )

    def bind(self, rows: Tensor) -> Launch:
        # A context keeps its shape and its addresses, so each buffer gets its own.
        context, stream = self._engine.create_execution_context(), self._stream
        self._require(context is not None)
        psi = rows.new_empty(len(rows), *self.domain.grid)
        in_range = rows.new_empty(len(rows), dtype=torch.bool)
        profile = ONE_CASE if len(rows) == 1 else ANY_BATCH
        self._require(context.set_optimization_profile_async(profile, stream.cuda_stream))
        self._require(context.set_input_shape(INPUT, tuple(rows.shape)))
        for name, tensor in zip((INPUT, *OUTPUTS), (rows, psi, in_range), strict=True):
            self._require(context.set_tensor_address(name, tensor.data_ptr()))

        def launch() -> tuple[Tensor, Tensor]:
            # On the default stream, TensorRT would wait for the whole device.
            stream.wait_stream(torch.cuda.current_stream())
            self._require(context.execute_async_v3(stream.cuda_stream))
            torch.cuda.current_stream().wait_stream(stream)
            return psi, in_range

        return launch

    def _require(self, succeeded: bool) -> None:
        if not succeeded:
            raise ExportError(f"TensorRT could not run the engine: {self._logger.last_error}")
