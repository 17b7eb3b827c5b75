"""The torch definition as one ONNX graph."""

import logging
import warnings

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from deploy.runtimes.runtime import INPUT, OUTPUTS
from factory.errors import ExportError
from surrogates.surrogate import Surrogate


def export_graph(surrogate: Surrogate) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns that torchvision is absent
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own
            program = torch.onnx.export(
                surrogate,
                (torch.ones(5, len(surrogate.domain.inputs)),),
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
