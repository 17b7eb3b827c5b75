"""The torch definition as one ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, DeduplicateInitializersPass
from torch import Tensor, nn

from psiforge._base.errors import ExportError
from psiforge._src.deploy.checks import FILES
from psiforge._src.deploy.checks.graphs import stored_check, with_check
from psiforge._src.deploy.format.definition import in_precision
from psiforge._src.deploy.runtimes.runtime import ESTIMATE, INPUT, OUTPUTS
from psiforge._src.surrogates.models.surrogate import Surrogate

_SHARED_NUMBERS = 100_000  # at most, in a constant that both the network and its check hold


class _Unchecked(nn.Module):
    def __init__(self, surrogate: Surrogate) -> None:
        super().__init__()
        self.surrogate = surrogate

    def forward(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        return self.surrogate.unchecked(parameters)


class _CheckAlone(_Unchecked):
    def forward(self, parameters: Tensor, psi: Tensor, in_range: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        return self.surrogate.check(self.surrogate.tensors(parameters), psi, in_range)


def export_graph(surrogate: Surrogate, precision: str) -> bytes:
    """The model's graph. The network and its error check are exported apart, and then joined."""
    surrogate = in_precision(surrogate, precision)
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
    encoding = surrogate.config.encoding
    # Exporting takes seconds, so a check that is the same for all weights is exported already.
    if spec.check(encoding) in FILES:
        return with_check(graph, stored_check(spec, encoding))
    model = ir.from_proto(onnx.load_from_string(with_check(graph, _exported_check(surrogate))))
    # A runtime then sees which steps the check shares with the network, and takes them once.
    DeduplicateInitializersPass(size_limit=_SHARED_NUMBERS)(model)
    return ir.to_proto(model).SerializeToString()


def _exported_check(surrogate: Surrogate) -> ir.Model:
    spec, same = surrogate.spec, {0: torch.export.Dim.DYNAMIC}
    inputs = {
        INPUT: (torch.ones(5, len(spec.inputs)), {0: torch.export.Dim("cases")}),
        OUTPUTS[0]: (torch.ones(5, *spec.grid), same),
        OUTPUTS[1]: (torch.ones(5, dtype=torch.bool), same),
    }
    graph = export_module(_CheckAlone(surrogate).eval(), inputs, ("good", ESTIMATE))
    return ir.from_proto(onnx.load_from_string(graph))


def export_module(
    module: nn.Module, inputs: dict[str, tuple[Tensor, dict[int, Any]]], outputs: Sequence[str]
) -> bytes:
    """Export a module. `inputs` gives each name an example, and the axes that may vary."""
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
