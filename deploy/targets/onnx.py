"""The torch definition as one ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from psiforge._base.errors import ExportError
from psiforge._src.deploy.checks.graphs import with_check
from psiforge._src.deploy.runtimes.runtime import INPUT, OUTPUTS
from psiforge._src.surrogates.models.surrogate import Surrogate


class _Unchecked(nn.Module):
    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        self.surrogate = surrogate

    def forward(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        return self.surrogate.unchecked(parameters)


def export_graph(surrogate: Surrogate) -> bytes:
    """The error check is the same for all weights. Its own export, made once, is joined on."""
    spec = surrogate.spec
    inputs = {INPUT: (torch.ones(5, len(spec.inputs)), {0: torch.export.Dim("cases")})}
    try:
        graph = export_module(_Unchecked(surrogate).eval(), inputs, OUTPUTS)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ExportError(
            f"{type(surrogate.network).__name__} can't be exported to ONNX: {cause} "
            "Use operations that ONNX has, and branch on neither values nor the batch size."
        ) from error
    return with_check(graph, spec, surrogate.config.encoding)


def export_module(
    module: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, Any]]], outputs: Sequence[str]
) -> bytes:
    """Each input's name stands with an example of it, and with its axes that may vary."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is absent
    examples, axes = zip(*inputs.values(), strict=True)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own
        program = torch.onnx.export(
            module,
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=axes,
            opset_version=20,
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's paths in them
    return program.model_proto.SerializeToString()
