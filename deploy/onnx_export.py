"""The torch definition as one ONNX graph, checked against it."""

import logging
import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import safetensors.torch
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from deploy.files import ModelFiles
from deploy.onnx_runtime import INPUT, OUTPUTS, OnnxRuntime
from factory.dataset.sampling import draw_cases
from factory.dataset.space import Space
from factory.errors import ExportError
from surrogates.metrics import relative_l2
from surrogates.surrogate import Surrogate

_CHECKED_CASES = 65  # with the runtime's chunks, this also checks a batch of one
_TOLERANCE = 1e-5  # relative L2


def restore(files: ModelFiles) -> Surrogate:
    surrogate = Surrogate(files.card["architecture"], files.domain)
    surrogate.load_state_dict(safetensors.torch.load(files.weights))
    return surrogate.eval()


def with_onnx(files: ModelFiles) -> ModelFiles:
    """The model with a graph built anew from its weights, and the check's result on its card."""
    surrogate = restore(files)
    cases = draw_cases(
        Space.from_dict(files.card["dataset"]["space"]),
        _CHECKED_CASES,
        0,
        np.arange(_CHECKED_CASES),
    )
    parameters = torch.tensor(cases.columns(files.domain.inputs), dtype=torch.float32)
    graph = _export(surrogate, parameters)
    return ModelFiles(
        files.card | {"onnx": check_graph(graph, surrogate, parameters)}, files.weights, graph
    )


def _export(surrogate: Surrogate, parameters: torch.Tensor) -> bytes:
    logging.getLogger("torch.onnx").setLevel(
        logging.ERROR
    )  # it warns of torchvision, which we don't use
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's, about itself
        program = torch.onnx.export(
            surrogate,
            (parameters,),
            input_names=[INPUT],
            output_names=OUTPUTS,
            dynamic_shapes=({0: torch.export.Dim("cases")},),
            opset_version=20,
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's paths in them
    return program.model_proto.SerializeToString()


def check_graph(graph: bytes, surrogate: Surrogate, parameters: torch.Tensor) -> dict[str, Any]:
    with torch.no_grad():
        expected, expected_flags = (output.numpy() for output in surrogate(parameters))
    psi, flags = OnnxRuntime(graph)(parameters.numpy())
    worst = float(relative_l2(psi, expected).max())
    if not worst <= _TOLERANCE or (flags != expected_flags).any():
        raise ExportError(
            f"The graph disagrees with torch (relative L2 {worst:.1e}, allowed {_TOLERANCE:g}), "
            "so it was not stored. Install the versions in requirements.txt."
        )
    libraries = {name: version(name) for name in ("torch", "onnx", "onnxruntime")}
    return {"rel_l2_against_torch": worst, "checked_cases": len(psi), "libraries": libraries}
