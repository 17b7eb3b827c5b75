"""The paper's Table 5 for this machine: a model's latency on each runtime that is present."""

from functools import partial
from typing import Any

import numpy as np
import torch

from psiforge._base.arrays import Floats
from psiforge._base.errors import ExportError
from psiforge._src.deploy.format.definition import on_cpu, restore
from psiforge._src.deploy.format.files import ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.outputs.checking import with_usual_field
from psiforge._src.deploy.outputs.selection import FOUR_SCALARS
from psiforge._src.deploy.runtimes.backend import CompiledTorch
from psiforge._src.deploy.runtimes.cuda import CudaRuntime, recorded
from psiforge._src.deploy.runtimes.latency import ONE_CORE, latency, timed_row
from psiforge._src.deploy.runtimes.runtime import UnavailableError
from psiforge._src.deploy.runtimes.torch import TorchCudaRuntime, one_thread
from psiforge._src.deploy.targets import TARGETS
from psiforge._src.deploy.targets.c.building import CRuntime, built
from psiforge._src.deploy.targets.target import TimedRuntimes
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.models import ARCHITECTURES


@one_thread()
def time_runtimes(files: ModelFiles, seconds: float) -> list[dict[str, Any]]:
    """Check each runtime against the stored answers, and time it from the host to the host."""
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
        if isinstance(runtime, CRuntime):
            result["one"] = runtime.program.latency(rows, seconds)
            results.append(_scalars_in_c(files, rows, seconds))
    return results


def _scalars_in_c(files: ModelFiles, rows: Floats, seconds: float) -> dict[str, Any]:
    program, rows = built(files, FOUR_SCALARS), with_usual_field(files.spec, rows)
    times = {"one": program.latency(rows, seconds)}
    times["bulk"] = latency(partial(program, rows), seconds, len(rows))
    return {"runtime": "c, four scalars", "device": ONE_CORE} | times


def _runtimes(files: ModelFiles) -> TimedRuntimes:
    runtimes: TimedRuntimes = {}
    surrogate = None
    if files.card.architecture in ARCHITECTURES:  # a card must not choose what is imported
        surrogate = restore(files)
        runtimes = {
            "torch": partial(on_cpu, surrogate),
            "torch, GPU": lambda: TorchCudaRuntime(restore(files), files.spec),
            "compiled, GPU": partial(CompiledTorch().open, files),
        }
    for target in TARGETS.values():
        runtimes |= target.timed_runtimes(files, surrogate)
    return runtimes


def _on_device(runtime: CudaRuntime, files: ModelFiles, seconds: float) -> float:
    rows = files.example_rows(ENCODINGS[files.encoding].engine_cases)
    on_gpu = torch.tensor(rows, device="cuda")
    return 1e6 / latency(recorded(runtime.bind(on_gpu)), seconds, len(rows))["median_us"]
