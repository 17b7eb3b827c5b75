"""Building each kind of artifact, checking it, and recording what was measured."""

from importlib.metadata import version
from typing import Any

import torch

from psiforge._base.errors import ExportError
from psiforge._base.progress import announce
from psiforge._src.deploy.format.definition import in_precision, on_cpu, restore
from psiforge._src.deploy.format.files import ARTIFACTS, GRAPH, ModelFiles
from psiforge._src.deploy.format.migration import upgraded
from psiforge._src.deploy.format.reference_outputs import BUILD_CASES, ReferenceOutputs
from psiforge._src.deploy.runtimes.onnx import OnnxRuntime
from psiforge._src.deploy.runtimes.runtime import UnavailableError
from psiforge._src.deploy.runtimes.tensorrt import TensorRtRuntime
from psiforge._src.deploy.runtimes.torch import TorchRuntime, one_thread
from psiforge._src.deploy.targets.onnx import export_graph
from psiforge._src.deploy.targets.tensorrt import build_engine, choose_library, target_gpu
from psiforge._src.deploy.targets.torchscript import export_script, reload_script
from psiforge._src.deploy.targets.verification import UNVERIFIED, measure
from psiforge._src.surrogates.encodings.traits import ENCODINGS
from psiforge._src.surrogates.models.architecture import Architecture
from psiforge._src.surrogates.models.surrogate import Surrogate


def build(
    files: ModelFiles,
    target: str,
    precision: str,
    architecture: str | type[Architecture] | None = None,
) -> ModelFiles:
    """The model with that artifact. The stored graph serves wherever it has that precision."""
    trt = choose_library() if target == "tensorrt" else None
    files = upgraded(files.without_exports())
    if target == "torchscript":
        return with_script(files, restore(files, architecture), precision)
    if files.card["onnx"]["precision"] != precision:
        files = with_graph(files, restore(files, architecture), precision)
    return with_engine(files, trt) if trt else files


def answers_of(files: ModelFiles, surrogate: Surrogate) -> ReferenceOutputs:
    return ReferenceOutputs.of(
        on_cpu(surrogate).results, files.example_rows(BUILD_CASES), files.spec
    )


def with_graph(files: ModelFiles, surrogate: Surrogate, precision: str = "float32") -> ModelFiles:
    graph = export_graph(in_precision(surrogate, precision))
    runtime = OnnxRuntime(graph, files.spec, files.encoding)
    measured = measure(runtime, answers_of(files, surrogate), "onnx", precision, ExportError)
    record = _record("onnx", precision, "torch", "onnx", "onnxruntime") | measured
    return files.with_artifact("onnx", graph, record)


@one_thread()
def with_script(files: ModelFiles, surrogate: Surrogate, precision: str = "float32") -> ModelFiles:
    script = export_script(in_precision(surrogate, precision), files.answers, precision)
    runtime = TorchRuntime(reload_script(script), files.spec, files.encoding)
    try:
        measured = measure(
            runtime, answers_of(files, surrogate), "torchscript", precision, ExportError
        )
    except torch.jit.Error as error:  # from its own check
        raise ExportError(f"The TorchScript is refused. {str(error).splitlines()[-1]}") from None
    record = _record("torchscript", precision, "torch") | measured
    return files.with_artifact("torchscript", script, record)


def with_engine(files: ModelFiles, trt: Any) -> ModelFiles:
    engine = build_engine(trt, files.content[GRAPH], files.encoding)
    precision, library = files.card["onnx"]["precision"], trt.__name__
    record = _record("tensorrt", precision) | {
        "libraries": files.card["onnx"]["libraries"] | {library: trt.__version__},
        "library": library,
        "target_gpu": target_gpu(trt),
        "largest_batch": ENCODINGS[files.encoding].engine_cases,
    }
    try:
        runtime = TensorRtRuntime(engine, library, files.spec)
    except UnavailableError as error:
        if torch.cuda.is_available():
            announce(f"The engine was built, but could not be checked here. {error}")
        return files.with_artifact("tensorrt", engine, record | UNVERIFIED)
    measured = measure(runtime, files.answers, "tensorrt", precision, ExportError)
    return files.with_artifact("tensorrt", engine, record | measured)


def _record(target: str, precision: str, *libraries: str) -> dict[str, Any]:
    return {
        "file": ARTIFACTS[target],
        "precision": precision,
        "libraries": {name: version(name) for name in libraries},
        "target_gpu": "any, or none",
    }
