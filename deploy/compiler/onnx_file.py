"""Reading an ONNX file's nodes and constants. The light installation has no package for that.

The file is a protobuf message. The numbers of its fields are those of onnx.proto.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from psiforge._base.errors import ExportError

# TensorProto.DataType. A graph in float16 is left to ONNX Runtime.
TYPES = {1: "<f4", 2: "u1", 3: "i1", 6: "<i4", 7: "<i8", 9: "?", 11: "<f8"}

type _Fields = dict[int, list[Any]]


class UnsupportedError(ExportError):
    """A graph has an operation or a type that the compiler can't translate."""


class Node(NamedTuple):
    op: str
    inputs: list[str]  # an empty name stands for one that is left out
    outputs: list[str]
    attributes: dict[str, Any]


def read_graph(file: bytes) -> tuple[list[Node], dict[str, np.ndarray]]:
    """The nodes in their order, and the constants by their names."""
    graph = _fields(_fields(memoryview(file))[7][0])
    constants = [_fields(each) for each in graph[5]]
    return list(map(_node, graph[1])), {_text(each[8][0]): _array(each) for each in constants}


def _node(message: memoryview) -> Node:
    node = _fields(message)
    attributes = {_text(each[1][0]): _attribute(each) for each in map(_fields, node[5])}
    return Node(_text(node[4][0]), list(map(_text, node[1])), list(map(_text, node[2])), attributes)


def _attribute(fields: _Fields) -> Any:
    match fields[20][0]:
        case 1:
            return float(_floats(fields[2]).sum())
        case 2:
            return sum(_integers(fields[3]))
        case 3:
            return "".join(map(_text, fields[4]))
        case 4:
            return _array(_fields(fields[5][0]))
        case 6:
            return _floats(fields[7]).tolist()
        case 7:
            return _integers(fields[8])
    return None  # a subgraph, whose operation is refused by its name


def _array(fields: _Fields) -> np.ndarray:
    if (kind := fields[2][0]) not in TYPES:
        raise UnsupportedError(f"The constant {_text(fields[8][0])} is neither float32 nor whole.")
    if fields[9] or fields[4] or fields[10]:
        values = np.frombuffer(b"".join(fields[9] + fields[4] + fields[10]), TYPES[kind])
    else:
        values = np.array(_integers(fields[5] + fields[7]), TYPES[kind])
    return values.reshape(_integers(fields[1]))


def _fields(message: memoryview) -> _Fields:
    """Each field's values: a number, or the bytes of anything else."""
    fields: _Fields = defaultdict(list)
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            number, at = _varint(message, at)
            fields[key >> 3].append(number)
        else:
            size, at = _varint(message, at) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], at)
            fields[key >> 3].append(message[at : at + size])
            at += size
    return fields


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """A signed number of seven bits a byte, and where the next field starts."""
    number = shift = 0
    while message[at] > 127:
        number, shift, at = number | (message[at] & 127) << shift, shift + 7, at + 1
    number |= message[at] << shift
    return number - (number >> 63 << 64), at + 1


def _integers(values: list[Any]) -> list[int]:
    """A repeated field, whether or not it is packed."""
    numbers = [each for each in values if isinstance(each, int)]
    packed, at = memoryview(b"".join(each for each in values if not isinstance(each, int))), 0
    while at < len(packed):
        number, at = _varint(packed, at)
        numbers.append(number)
    return numbers


def _floats(values: list[memoryview]) -> np.ndarray:
    return np.frombuffer(b"".join(values), "<f4")


def _text(value: memoryview) -> str:
    return str(value, "utf-8")
