"""TensorRT, or TensorRT for RTX, whose interface is nearly the same: finding it and starting it."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from psiforge._src.deploy.runtimes.runtime import UnavailableError

STANDARD, RTX = LIBRARIES = ("tensorrt", "tensorrt_rtx")
RTX_CARDS = "NVIDIA RTX cards from Ampere on, and the A100"

_RTX_CAPABILITIES = {(8, 0), (8, 6), (8, 9)}  # and all from 12.0 on
_OLD_DRIVER = "CUDA driver version is insufficient"


def installed(*libraries: str) -> Any:
    """The first of these modules that is installed."""
    for name in libraries:
        if name in LIBRARIES and find_spec(name):
            return import_module(name)
    commands = " or ".join(f"pip install '.[{_package(name)}]'" for name in libraries)
    raise UnavailableError(
        f"TensorRT is not installed. In psiforge's source folder, run {commands}."
    )


@cache  # TensorRT keeps the first that it is given
def logger_of(trt: Any) -> Any:
    """The library's logger, whose `last_error` says why a call returned nothing."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        last_error = ""

        def log(self, severity: Any, message: str) -> None:
            logging.getLogger(__name__).debug(message)
            if severity in (trt.ILogger.INTERNAL_ERROR, trt.ILogger.ERROR):
                self.last_error = message

    return Logger()


def started(trt: Any, kind: Any) -> Any:
    """A new `trt.Builder` or `trt.Runtime`, either of which first starts CUDA."""
    try:
        return kind(logger_of(trt))
    except TypeError:  # pybind11's word for a constructor that returned nothing
        raise UnavailableError(
            f"TensorRT could not start CUDA: {logger_of(trt).last_error} {_driver_advice(trt)}"
        ) from None


def deserialized(trt: Any, runtime: Any, plan: bytes) -> Any:
    """The engine in a stored plan. The `trt.Runtime` must outlive it."""
    if (engine := runtime.deserialize_cuda_engine(plan)) is None:
        cause = logger_of(trt).last_error
        advice = _driver_advice(trt) if _OLD_DRIVER in cause else "Deploy it on this machine."
        raise UnavailableError(
            f"This model's engine does not load in {trt.__name__} {trt.__version__}: {cause} "
            f"{advice}"
        )
    return engine


def check_gpu(library: str, gpu: str, capability: tuple[int, int]) -> None:
    """Refuse a GPU, given by its name and compute capability, that runs no engine of a library."""
    if library == RTX and capability not in _RTX_CAPABILITIES and capability < (12, 0):
        raise UnavailableError(
            f"Engines of TensorRT for RTX run on {RTX_CARDS}, but not on the {gpu}. For this GPU, "
            "run pip install '.[tensorrt]' in psiforge's source folder, and deploy the model again."
        )


def _package(library: str) -> str:
    return library.replace("_", "-")


def _driver_advice(trt: Any) -> str:
    package = _package(trt.__name__)
    return (
        f"The package {package} needs a driver for CUDA 13. If nvidia-smi shows CUDA 12, update "
        f"the driver, or uninstall every package whose name starts with {package} and run "
        f"pip install {package}-cu12."
    )
