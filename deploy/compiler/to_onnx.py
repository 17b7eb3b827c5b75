"""A graph as an ONNX model for any number of cases."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from psiforge._src.deploy.compiler.evaluation import Arrays, evaluate
from psiforge._src.deploy.compiler.graph import Shape, Tensor

_OPSET, _IR_VERSION = 20, 10
_OPERATORS = {"subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul"}
_OPERATORS |= {"maximum": "Max", "minimum": "Min", "less_equal": "LessOrEqual"}
_OPERATORS |= {"sum": "ReduceSum", "amax": "ReduceMax", "amin": "ReduceMin"}


class _Nodes(Arrays):
    """Its arrays are the names of values."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], TensorProto] = {}

    def add(self, op: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, values: np.ndarray) -> str:
        stored = numpy_helper.from_array(values, f"constant_{len(self.constants)}")
        return self.constants.setdefault((values.dtype, values.shape, stored.raw_data), stored).name

    def _whole(self, values: Any) -> str:
        return self.constant(np.array(values, np.int64))

    def reshape(self, array: str, shape: Shape) -> str:
        return self.add("Reshape", array, self._whole([0, *shape]))

    def call(self, name: str, *arrays: str) -> str:
        return self.add(_OPERATORS.get(name, name.capitalize()), *arrays)

    def compare(self, name: str, left: str, right: str) -> str:
        return self.add("Cast", self.call(name, left, right), to=TensorProto.FLOAT)

    def where(self, flags: str, chosen: str, otherwise: str) -> str:
        return self.add("Where", self.add("Cast", flags, to=TensorProto.BOOL), chosen, otherwise)

    def reduce(self, name: str, array: str, axis: int) -> str:
        return self.add(_OPERATORS[name], array, self._whole([axis]), keepdims=0)

    def concatenate(self, arrays: Sequence[str], axis: int) -> str:
        return self.add("Concat", *arrays, axis=axis)

    def columns(self, array: str, places: np.ndarray) -> str:
        if (np.diff(places) == 1).all():
            return self.add("Slice", array, *map(self._whole, ([places[0]], [places[-1] + 1], [1])))
        return self.add("Gather", array, self.constant(places.astype(np.int32)), axis=1)

    def take(self, array: str, places: str) -> str:
        whole = self.add("Cast", places, to=TensorProto.INT64)
        return self.add("GatherElements", array, whole, axis=1)

    def zeros(self, array: str) -> str:
        return self.add("ConstantOfShape", self.add("Shape", array, end=1))


def onnx_model(row: Tensor, outputs: Mapping[str, Tensor], flags: Mapping[str, Tensor]) -> bytes:
    """The file's content. Its results are the outputs, and then the flags as booleans."""
    nodes, results, declared = _Nodes(), {**outputs, **flags}, []
    values = evaluate(list(results.values()), {row.data: row.data}, nodes)
    for (name, node), value in zip(results.items(), values, strict=True):
        kind = TensorProto.BOOL if name in flags else TensorProto.FLOAT
        nodes.add("Cast", value, name=name, to=kind)
        declared.append(helper.make_tensor_value_info(name, kind, ["cases", *node.shape]))
    given = helper.make_tensor_value_info(row.data, TensorProto.FLOAT, ["cases", *row.shape])
    graph = helper.make_graph(
        nodes.nodes, "psiforge", [given], declared, [*nodes.constants.values()]
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION
    ).SerializeToString()
