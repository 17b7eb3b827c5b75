"""An exported graph in ONNX Runtime."""

import threading
from collections.abc import Sequence

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from psiforge._base.arrays import Flags, Floats
from psiforge._base.errors import InputError
from psiforge._src.deploy.runtimes.runtime import (
    ESTIMATE,
    INPUT,
    OUTPUTS,
    Runtime,
    UnavailableError,
)
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.inputs.spec import InputSpec

_CUDA = "CUDAExecutionProvider"
_RESULTS = [*OUTPUTS, ESTIMATE]
_NAME, _GRAPH, _OUTPUT = 1, 7, 12  # the numbers of these fields in onnx.proto


class OnnxRuntime(Runtime):
    """For a graph that holds the error check."""

    gives_estimates = True

    def __init__(self, graph: bytes, spec: InputSpec, encoding: str, device: str = "cpu") -> None:
        super().__init__(spec, ENCODINGS[encoding].cached_cases)
        self._session = open_session(_with_output(graph, ESTIMATE), device)
        self._bound = _BoundToOneCase(self._session, spec) if device == "cpu" else None
        if device == "cuda":
            self.device = "GPU"

    def _run(self, rows: Floats) -> Sequence[np.ndarray]:
        if len(rows) > 1 or self._bound is None:
            return self._session.run(_RESULTS, {INPUT: rows})
        binding, given, results = self._bound.parts
        given[:] = rows
        self._session.run_with_iobinding(binding)
        return results


class SeparateCheck:
    """The error check on the CPU, for fields that another runtime has made."""

    def __init__(self, graph: bytes) -> None:
        from psiforge._src.deploy.checks.graphs import check_alone  # onnx is slow to import

        self._session = open_session(check_alone(graph))

    def __call__(self, rows: Floats, psi: Floats, in_range: Flags) -> Sequence[np.ndarray]:
        """Which rows in range are within the tolerance, and every row's estimated error."""
        return self._session.run(None, {INPUT: rows, OUTPUTS[0]: psi, OUTPUTS[1]: in_range})


def open_session(graph: bytes, device: str = "cpu") -> onnxruntime.InferenceSession:
    """The graph on one thread, or on the GPU for the device "cuda"."""
    onnxruntime.disable_telemetry_events()  # in case the user imported it before psiforge
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the operations are too small to share out
    options.log_severity_level = 3  # it warns of each float16 operation that it can't fold
    # It would also take its own format, in which no one has looked for external data.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise UnavailableError("ONNX Runtime needs the package onnxruntime-gpu for a GPU.")
    provider = (_CUDA, {"use_tf32": 0}) if device == "cuda" else "CPUExecutionProvider"
    try:
        return onnxruntime.InferenceSession(graph, options, providers=[provider])
    except (
        errors.Fail,
        errors.InvalidArgument,
        errors.InvalidGraph,
        errors.InvalidProtobuf,
    ) as error:
        raise InputError(f"ONNX Runtime can't open the model's graph: {error}") from None


def _with_output(graph: bytes, name: str) -> bytes:
    """The graph, with one of its values as a further output.

    Protobuf merges messages that follow each other, which spares `load` the slow import of onnx.
    """
    message = name.encode()
    for field in (_NAME, _OUTPUT, _GRAPH):
        message = bytes([field << 3 | 2, len(message)]) + message
    return graph + message


class _BoundToOneCase(threading.local):
    """Each thread's own buffers. Binding them once saves a tenth of a small model's time."""

    def __init__(self, session: onnxruntime.InferenceSession, spec: InputSpec) -> None:
        binding, given = session.io_binding(), np.empty((1, len(spec.inputs)), np.float32)
        psi = np.empty((1, *spec.grid), np.float32)
        results = psi, np.empty(1, np.bool_), np.empty(1, np.float32)
        binding.bind_input(INPUT, "cpu", 0, given.dtype, given.shape, given.ctypes.data)
        for name, array in zip(_RESULTS, results, strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        self.parts = binding, given, results
