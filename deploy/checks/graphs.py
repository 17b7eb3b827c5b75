"""Fitting an exported error check to a model, and joining it to the model's graph."""

from typing import cast

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import CommonSubexpressionEliminationPass, RemoveUnusedNodesPass

from psiforge._src.deploy.checks import COLUMNS, FILES
from psiforge._src.deploy.runtimes.runtime import ESTIMATE, IN_TRAINED_RANGE, INPUT, OUTPUTS
from psiforge._src.surrogates.inputs.spec import InputSpec, is_coarse


def check_alone(graph: bytes) -> bytes:
    """The part of a model's graph from its rows, ψ and range flags, to its flags and estimates."""
    model = ir.from_proto(onnx.load_from_string(graph))
    inputs = INPUT, OUTPUTS[0], IN_TRAINED_RANGE
    model.graph = ir.convenience.extract(model.graph, inputs, (OUTPUTS[1], ESTIMATE))
    model.graph.inputs[2].name, model.graph.outputs[0].name = OUTPUTS[1], "good"
    return ir.to_proto(model).SerializeToString()


def with_check(graph: bytes, exported_check: ir.Model) -> bytes:
    """The graph, with an `in_range` that is true only where the check also accepts the field."""
    model, check = ir.from_proto(onnx.load_from_string(graph)), exported_check.graph
    network, (good, _) = model.graph, check.outputs
    for ours, theirs in zip(check.inputs, [*network.inputs, *network.outputs], strict=True):
        ours.replace_all_uses_with(theirs)
    nodes, constants = list(check), list(check.initializers.values())
    check.outputs.clear()
    check.initializers.clear()
    check.remove(nodes)
    for node in nodes:
        node.name = f"check.{node.name}"
    for value in (*constants, *(value for node in nodes for value in node.outputs)):
        value.name = ESTIMATE if value.name == ESTIMATE else f"check.{value.name}"
    network.extend(nodes)
    for value in constants:
        network.register_initializer(value)
    network.outputs[1].name = IN_TRAINED_RANGE
    good.name, good.shape, network.outputs[1] = OUTPUTS[1], network.outputs[1].shape, good
    return ir.to_proto(model).SerializeToString()


def stored_check(spec: InputSpec, encoding: str) -> ir.Model:
    """The export that ships with the package, fitted to that model's grid and inputs."""
    kind = spec.check(encoding)
    model = ir.load(FILES[kind])
    graph, (rows, psi, _, *lines) = model.graph, model.graph.inputs
    for node in graph:
        for value in node.outputs:  # a runtime works them out again, with the grid's true size
            value.shape = None
    psi.shape = ir.Shape(["cases", *spec.grid])
    for line, points in zip(lines, spec.grid, strict=True):
        graph.inputs.remove(line)
        line.replace_all_uses_with(_constant(graph, str(line.name), np.linspace(-1, 1, points)))
    for node in list(graph):
        if node.op_type == "Conv" and not is_coarse(spec.grid):  # the sharpening
            node.outputs[0].replace_all_uses_with(cast(ir.Value, node.inputs[0]))
    if spec.inputs != COLUMNS[kind]:
        _add_fixed_columns(graph, rows, spec, COLUMNS[kind])
    CommonSubexpressionEliminationPass()(model)  # with no sharpening, samples are taken twice
    RemoveUnusedNodesPass()(model)
    return model


def _constant(graph: ir.Graph, name: str, array: np.ndarray) -> ir.Value:
    value = ir.val(name, const_value=ir.tensor(array.astype(np.float32), name=name))
    graph.register_initializer(value)
    return value


def _add_fixed_columns(graph: ir.Graph, rows: ir.Value, spec: InputSpec, wanted: list[str]) -> None:
    """Let the graph take the model's inputs, and fill in the parameters that did not vary."""
    constants = [
        _constant(graph, "placing", np.equal.outer(spec.inputs, wanted)),
        _constant(graph, "fixed", np.array([spec.fixed.get(name, 0) for name in wanted])),
    ]
    node = ir.node("Gemm", [None, *constants], outputs=[ir.val("all_columns")], name="fill")
    rows.replace_all_uses_with(node.outputs[0])
    node.replace_input_with(0, rows)
    rows.shape = ir.Shape(["cases", len(spec.inputs)])
    graph.insert_before(graph[0], node)
