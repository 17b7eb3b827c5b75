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
from surrogates.models import ARCHITECTURES, find_architecture
from surrogates.surrogate import Blueprint, Surrogate

_CHECKED_CASES = 65  # with the runtime's chunks, this also checks a batch of one
_TOLERANCE = 1e-5  # relative L2


def restore(files: ModelFiles) -> Surrogate:
    """For our own architectures only, since a card must not choose what is imported."""
    card = files.card
    architecture = find_architecture(ARCHITECTURES[card["architecture"]])
    blueprint = Blueprint(architecture, card["width"], card["recipe"]["encoding"], files.domain)
    return blueprint.build(safetensors.torch.load(files.weights))


def with_onnx(files: ModelFiles, surrogate: Surrogate) -> ModelFiles:
    """The model with a new graph, and the check's result on its card."""
    graph, check = checked_graph(surrogate, Space.from_dict(files.card["dataset"]["space"]))
    return ModelFiles(files.card | {"onnx": check}, files.weights, graph)


def checked_graph(surrogate: Surrogate, space: Space) -> tuple[bytes, dict[str, Any]]:
    cases = draw_cases(space, _CHECKED_CASES, 0, np.arange(_CHECKED_CASES))
    parameters = torch.tensor(cases.columns(surrogate.domain.inputs), dtype=torch.float32)
    graph = _export(surrogate, parameters)
    return graph, check_graph(graph, surrogate, parameters)


def _export(surrogate: Surrogate, parameters: torch.Tensor) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is absent
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own
            program = torch.onnx.export(
                surrogate,
                (parameters,),
                input_names=[INPUT],
                output_names=OUTPUTS,
                dynamic_shapes=({0: torch.export.Dim("cases")},),
                opset_version=20,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ExportError(
            f"{type(surrogate.network).__name__} can't be exported to ONNX: {cause} "
            "Use operations that ONNX has, and branch on neither values nor the batch size."
        ) from error
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's paths in them
    return program.model_proto.SerializeToString()


def check_graph(graph: bytes, surrogate: Surrogate, parameters: torch.Tensor) -> dict[str, Any]:
    with torch.no_grad():  # one by one, since a network on the whole grid needs much memory
        outputs = zip(*map(surrogate, parameters.split(1)), strict=True)
        expected, expected_flags = (torch.cat(output).numpy() for output in outputs)
    psi, flags = OnnxRuntime(graph, surrogate.blueprint.encoding)(parameters.numpy())
    differing = (psi != expected).any((1, 2))  # an untrained network may give zero in both
    worst = float(relative_l2(psi[differing], expected[differing]).max(initial=0))
    if not worst <= _TOLERANCE or (flags != expected_flags).any():
        raise ExportError(
            f"The graph disagrees with torch (relative L2 {worst:.1e}, allowed {_TOLERANCE:g}), "
            "so it was not stored. Install the versions in requirements.txt, and check that the "
            "network treats each case of a batch apart."
        )
    libraries = {name: version(name) for name in ("torch", "onnx", "onnxruntime")}
    return {"rel_l2_against_torch": worst, "checked_cases": len(psi), "libraries": libraries}
