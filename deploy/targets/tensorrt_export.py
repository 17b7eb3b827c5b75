"""An ONNX graph as a TensorRT engine. Its precision is the graph's."""

from typing import Any

import torch

from psiforge._base.errors import ExportError
from psiforge._src.deploy.runtimes.cuda import CHUNK
from psiforge._src.deploy.runtimes.runtime import INPUT, UnavailableError
from psiforge._src.deploy.runtimes.tensorrt_library import (
    LIBRARIES,
    RTX,
    RTX_CARDS,
    STANDARD,
    installed,
    logger_of,
    started,
)
from psiforge._src.surrogates.encodings.traits import ENCODINGS


def choose_library() -> Any:
    """TensorRT times its kernels on the GPU. Only TensorRT for RTX can build without one."""
    trt = installed(*(LIBRARIES if torch.cuda.is_available() else reversed(LIBRARIES)))
    if trt.__name__ == STANDARD and not torch.cuda.is_available():
        raise UnavailableError(
            "TensorRT builds only on a GPU, and torch sees none. To build for RTX cards without "
            "one, run pip install '.[tensorrt-rtx]' in psiforge's source folder."
        )
    return trt


def target_gpu(trt: Any) -> str:
    return torch.cuda.get_device_name() if trt.__name__ == STANDARD else RTX_CARDS


def build_engine(trt: Any, graph: bytes, encoding: str) -> bytes:
    logger = logger_of(trt)
    builder = started(trt, trt.Builder)
    network = builder.create_network(0)  # strongly typed, as all are since TensorRT 11
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise ExportError(f"TensorRT can't read the graph: {parser.get_error(0).desc()}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # its rounding is larger than our models' error
    config.set_flag(trt.BuilderFlag.STRICT_NANS)  # a NaN must leave the trained range
    if trt.__name__ == RTX:
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or it can't be recorded
    # A context needs the memory of its profile's largest batch, so small batches have their own.
    for most in dict.fromkeys((ENCODINGS[encoding].engine_cases, 1, CHUNK)):
        sizes = 1, min(most, CHUNK), most
        profile = builder.create_optimization_profile()
        profile.set_shape(INPUT, *((size, network.get_input(0).shape[1]) for size in sizes))
        config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise ExportError(f"TensorRT could not build an engine: {logger.last_error}")
    return bytes(engine)
