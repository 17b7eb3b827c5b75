"""Running an exported graph."""

import numpy as np
import onnxruntime

from factory.arrays import Doubles, Flags, Floats

INPUT, OUTPUTS = "parameters", ("psi", "in_range")

_CHUNKS = {"tuned": 16, "paper": 1}  # cases a run, by encoding: their fields then stay in the cache


class OnnxRuntime:
    def __init__(self, graph: bytes, encoding: str) -> None:
        self._chunk = _CHUNKS[encoding]
        onnxruntime.disable_telemetry_events()  # in case the user imported it before psiforge
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the operations are too small to share out
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"]
        )
        self._grid = self._session.get_outputs()[0].shape[1:]

    def __call__(self, parameters: Doubles | Floats) -> tuple[Floats, Flags]:
        """ψ [Wb/rad] for rows of the model's inputs, and whether each is in the trained range."""
        rows = np.ascontiguousarray(parameters, np.float32)
        psi, in_range = (
            np.empty((len(rows), *self._grid), np.float32),
            np.empty(len(rows), np.bool_),
        )
        for start in range(0, len(rows), self._chunk):
            chunk = slice(start, start + self._chunk)
            psi[chunk], in_range[chunk] = self._session.run(OUTPUTS, {INPUT: rows[chunk]})
        return psi, in_range
