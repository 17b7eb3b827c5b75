"""The paper's Table 5 for this machine: a model's latency on each runtime that is present."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from deploy.answers import sample_rows
from deploy.definition import on_cpu, restore
from deploy.exports.tensorrt import build_engine, choose_library
from deploy.exports.torchscript import export_script, reload_script
from deploy.files import GRAPH, ModelFiles
from deploy.latency import latency, timed_row
from deploy.migration import upgraded
from deploy.runtimes.cuda import CudaRuntime, recorded, require_gpu
from deploy.runtimes.onnx import OnnxRuntime
from deploy.runtimes.runtime import Runtime, UnavailableError
from deploy.runtimes.tensorrt import TensorRtRuntime
from deploy.runtimes.torch import TorchCudaRuntime, TorchRuntime, one_thread
from factory.errors import ExportError
from surrogates.encodings.traits import ENCODINGS
from surrogates.models import ARCHITECTURES


@one_thread()
def time_runtimes(files: ModelFiles, seconds: float) -> list[dict[str, Any]]:
    """Each is checked against the stored answers, and then timed from the host to the host."""
    files = upgraded(files)
    rows = sample_rows(files.space, files.domain, ENCODINGS[files.encoding].bulk_cases)
    out, results = np.empty((len(rows), *files.domain.grid), np.float32), []
    for name, make in _runtimes(files).items():
        try:
            runtime = make()
        except UnavailableError:
            continue
        files.answers.require(runtime, files.card["onnx"]["precision"], name, ExportError)
        calls = partial(runtime, rows[:1], out[:1]), partial(runtime, rows, out)
        result = timed_row(name, *calls, len(rows), seconds, runtime.device)
        if isinstance(runtime, CudaRuntime):
            result["fields_per_second_on_device"] = _on_device(runtime, files, seconds)
        results.append(result)
    return results


def _runtimes(files: ModelFiles) -> dict[str, Callable[[], Runtime]]:
    graph, domain, encoding = files.content[GRAPH], files.domain, files.encoding

    def tensorrt() -> Runtime:
        require_gpu("tensorrt")
        trt = choose_library()
        return TensorRtRuntime(build_engine(trt, graph, encoding), trt.__name__, domain)

    from_graph: dict[str, Callable[[], Runtime]] = {
        "onnx": partial(OnnxRuntime, graph, domain, encoding),
        "onnx, GPU": partial(OnnxRuntime, graph, domain, encoding, "cuda"),
        "tensorrt, GPU": tensorrt,
    }
    if files.card["architecture"] not in ARCHITECTURES:  # a card must not choose what is imported
        return from_graph
    module = restore(files)
    script = export_script(module, files.answers, "float32")
    return {
        "torch": partial(on_cpu, module),
        "torchscript": lambda: TorchRuntime(reload_script(script), domain, encoding),
        "torch, GPU": lambda: TorchCudaRuntime(restore(files), domain),
        "torchscript, GPU": lambda: TorchCudaRuntime(reload_script(script), domain),
        "compiled, GPU": lambda: TorchCudaRuntime(restore(files), domain, compiled=True),
        **from_graph,
    }


def _on_device(runtime: CudaRuntime, files: ModelFiles, seconds: float) -> float:
    rows = sample_rows(files.space, files.domain, ENCODINGS[files.encoding].engine_cases)
    on_gpu = torch.tensor(rows, device="cuda")
    return 1e6 / latency(recorded(runtime.bind(on_gpu)), seconds, len(rows))["median_us"]
