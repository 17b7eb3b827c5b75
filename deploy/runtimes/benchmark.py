"""The paper's Table 5 for this machine: a model's latency on each runtime that is present."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from psiforge._base.errors import ExportError
from psiforge._src.deploy.format.definition import on_cpu, restore
from psiforge._src.deploy.format.files import GRAPH, ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.runtimes.cuda import CudaRuntime, recorded, require_gpu
from psiforge._src.deploy.runtimes.latency import latency, timed_row
from psiforge._src.deploy.runtimes.onnx import OnnxRuntime
from psiforge._src.deploy.runtimes.runtime import Runtime, UnavailableError
from psiforge._src.deploy.runtimes.tensorrt import TensorRtRuntime
from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime, TorchRuntime, one_thread
from psiforge._src.deploy.targets.tensorrt import build_engine, choose_library
from psiforge._src.deploy.targets.torchscript import export_script, reload_script
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.models import ARCHITECTURES


@one_thread()
def time_runtimes(files: ModelFiles, seconds: float) -> list[dict[str, Any]]:
    """Each is checked against the stored answers, and then timed from the host to the host."""
    files = upgraded(files)
    rows = files.example_rows(ENCODINGS[files.encoding].bulk_cases)
    out, results = np.empty((len(rows), *files.spec.grid), np.float32), []
    for name, make in _runtimes(files).items():
        try:
            runtime = make()
        except UnavailableError:
            continue
        files.answers.require(runtime, files.card.onnx.precision, name, ExportError)
        calls = partial(runtime, rows[:1], out[:1]), partial(runtime, rows, out)
        result = timed_row(name, *calls, len(rows), seconds, runtime.device)
        if isinstance(runtime, CudaRuntime):
            result["fields_per_second_on_device"] = _on_device(runtime, files, seconds)
        results.append(result)
    return results


def _runtimes(files: ModelFiles) -> dict[str, Callable[[], Runtime]]:
    graph, spec, encoding = files.content[GRAPH], files.spec, files.encoding

    def tensorrt() -> Runtime:
        require_gpu("tensorrt")
        trt = choose_library()
        return TensorRtRuntime(build_engine(trt, graph, encoding), trt.__name__, spec)

    from_graph: dict[str, Callable[[], Runtime]] = {
        "onnx": partial(OnnxRuntime, graph, spec, encoding),
        "onnx, GPU": partial(OnnxRuntime, graph, spec, encoding, "cuda"),
        "tensorrt, GPU": tensorrt,
    }
    if files.card.architecture not in ARCHITECTURES:  # a card must not choose what is imported
        return from_graph
    module = restore(files)
    script = export_script(module, files.answers, "float32")
    return {
        "torch": partial(on_cpu, module),
        "torchscript": lambda: TorchRuntime(reload_script(script), spec, encoding),
        "torch, GPU": lambda: TorchCudaRuntime(restore(files), spec),
        "torchscript, GPU": lambda: TorchCudaRuntime(reload_script(script), spec),
        "compiled, GPU": lambda: TorchCudaRuntime(restore(files), spec, compiled=True),
        **from_graph,
    }


def _on_device(runtime: CudaRuntime, files: ModelFiles, seconds: float) -> float:
    rows = files.example_rows(ENCODINGS[files.encoding].engine_cases)
    on_gpu = torch.tensor(rows, device="cuda")
    return 1e6 / latency(recorded(runtime.bind(on_gpu)), seconds, len(rows))["median_us"]
