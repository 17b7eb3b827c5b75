"""Refusing a graph that keeps tensors in other files, which no hash on its card covers."""

from collections.abc import Iterator, Sequence
from typing import Any

from psiforge._base.errors import InputError

_KEY = b"location"  # under which an external tensor names its file


def refuse_external_data(graph: bytes, label: object) -> None:
    """Raise InputError if any tensor of this ONNX model would be read from another file.

    A runtime would look for that file in the current folder. `label` names the graph in the error.
    """
    if _KEY not in graph:  # protobuf stores text as it is, so this spares the slow import of onnx
        return

    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_from_string(graph)
    except DecodeError:
        raise InputError(f"{label} is not an ONNX graph. Deploy the model again.") from None
    for part in _messages(model):
        if isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            raise InputError(
                f"{label} keeps the tensor {part.name!r} as external data, in a file that the "
                "card's hashes do not cover, so it is refused. Use the model as psiforge train or "
                "psiforge deploy wrote it, with every weight inside the graph."
            )


def _messages(message: Any) -> Iterator[Any]:
    """A protobuf message and all those inside it, so that no place for a tensor is missed."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if isinstance(value, Sequence) else [value]:
                yield from _messages(inner)
