"""What an ONNX file says of itself."""

import onnx

from psiforge._src.deploy.outputs.labels import metadata
from psiforge._src.deploy.outputs.selection import Selection
from psiforge._src.surrogates.inputs.spec import InputSpec


def with_metadata(graph: bytes, spec: InputSpec, selection: Selection) -> bytes:
    """The graph with the names and units of its inputs and outputs, and its grid."""
    model = onnx.load_from_string(graph)
    onnx.helper.set_model_props(model, metadata(spec, selection))
    return model.SerializeToString()
