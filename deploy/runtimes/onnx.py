"""An exported graph in ONNX Runtime."""

import threading

import numpy as np
import onnxruntime

from deploy.runtimes.runtime import INPUT, OUTPUTS, Runtime, UnavailableError
from factory.arrays import Flags, Floats
from surrogates.domain import Domain
from surrogates.encodings.traits import ENCODINGS

_CUDA = "CUDAExecutionProvider"


class OnnxRuntime(Runtime):
    def __init__(self, graph: bytes, domain: Domain, encoding: str, device: str = "cpu") -> None:
        super().__init__(domain, ENCODINGS[encoding].cached_cases)
        onnxruntime.disable_telemetry_events()  # in case the user imported it before psiforge
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the operations are too small to share out
        options.log_severity_level = 3  # it warns of each float16 operation that it can't fold
        if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
            raise UnavailableError("ONNX Runtime needs the package onnxruntime-gpu for a GPU.")
        provider = (_CUDA, {"use_tf32": 0}) if device == "cuda" else "CPUExecutionProvider"
        self._session = onnxruntime.InferenceSession(graph, options, providers=[provider])
        self._bound = _BoundToOneCase(self._session, domain) if device == "cpu" else None
        if device == "cuda":
            self.device = "GPU"

    def _run(self, rows: Floats) -> tuple[Floats, Flags]:
        if len(rows) > 1 or self._bound is None:
            return self._session.run(OUTPUTS, {INPUT: rows})
        binding, given, results = self._bound.parts
        given[:] = rows
        self._session.run_with_iobinding(binding)
        return results


class _BoundToOneCase(threading.local):
    """Each thread's own buffers. Binding them once saves a tenth of a small model's time."""

    def __init__(self, session: onnxruntime.InferenceSession, domain: Domain) -> None:
        binding, given = session.io_binding(), np.empty((1, len(domain.inputs)), np.float32)
        results = np.empty((1, *domain.grid), np.float32), np.empty(1, np.bool_)
        binding.bind_input(INPUT, "cpu", 0, given.dtype, given.shape, given.ctypes.data)
        for name, array in zip(OUTPUTS, results, strict=True):
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        self.parts = binding, given, results
