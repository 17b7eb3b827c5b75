"""Running a graph on many cases with a library of arrays. Each array's first axis is the cases'."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psiforge._src.deploy.compiler.graph import (
    COMPARISONS,
    REDUCTIONS,
    Shape,
    Tensor,
    dense_strides,
    ordered,
)


class Arrays:
    """The steps of a graph in numpy. A subclass has those of another library."""

    library: Any = np

    def constant(self, values: np.ndarray) -> Any:
        return values

    def reshape(self, array: Any, shape: Shape) -> Any:
        """The shape is that of one case."""
        return array.reshape(-1, *shape) if math.prod(shape) else np.empty((1, *shape))

    def call(self, name: str, *arrays: Any) -> Any:
        """A function of numpy's by its name."""
        return getattr(self.library, name)(*arrays)

    def compare(self, name: str, left: Any, right: Any) -> Any:
        return self.call(name, left, right).astype(np.float32)

    def where(self, flags: Any, chosen: Any, otherwise: Any) -> Any:
        return self.call("where", flags != 0, chosen, otherwise)

    def reduce(self, name: str, array: Any, axis: int) -> Any:
        return self.call(name, array, axis)

    def concatenate(self, arrays: Sequence[Any], axis: int) -> Any:
        return self.call("concatenate", arrays, axis)

    def columns(self, array: Any, places: np.ndarray) -> Any:
        """Of (cases, n): the same columns for every case, in the shape of the places."""
        return array[:, places]

    def take(self, array: Any, places: Any) -> Any:
        """Of (cases, n): each case's own columns."""
        return np.take_along_axis(array, places.astype(np.int64), 1)

    def zeros(self, array: Any) -> Any:
        """(cases,)."""
        return np.zeros(len(array), np.float32)


def evaluate(
    results: Sequence[Tensor], inputs: Mapping[str, Any], arrays: Arrays | None = None
) -> list[Any]:
    """The results for the inputs, which are given by their names."""
    arrays, order = arrays or Arrays(), ordered(results)
    last_use = {arg: node for node in order for arg in node.args} | dict.fromkeys(results)
    values: dict[Tensor, Any] = {}
    zeros = arrays.zeros(next(iter(inputs.values()))) if inputs else None

    def for_each_case(node: Tensor) -> Any:
        if node.op != "constant" or zeros is None:
            return values[node]
        return arrays.call("add", values[node], arrays.reshape(zeros, (1,) * len(node.shape)))

    with np.errstate(all="ignore"):
        for node in order:
            if node.op in ("input", "constant"):
                given = inputs[node.data] if node.op == "input" else None
                values[node] = arrays.constant(node.data[None]) if given is None else given
                continue
            fetch = for_each_case if node.op in ("concatenate", "take") else values.__getitem__
            values[node] = _step(node, list(map(fetch, node.args)), arrays)
            for arg in {each for each in node.args if last_use[each] is node}:
                del values[arg]
        return list(map(for_each_case, results))


def _step(node: Tensor, args: list[Any], arrays: Arrays) -> Any:
    op, shape = node.op, node.shape
    if op == "view":
        return _view(node, args[0], arrays)
    if op in REDUCTIONS:
        return arrays.reduce(op, args[0], node.data + 1)
    if op == "concatenate":
        return arrays.concatenate(args, node.data + 1)
    if op == "take":
        index = arrays.call("floor", arrays.reshape(args[1], (1, node.args[1].size)))
        offsets = np.array(node.data, np.float32)[None, :, None]
        places = arrays.call("add", index, arrays.constant(offsets))
        return arrays.reshape(arrays.take(args[0], arrays.reshape(places, (node.size,))), shape)
    for n, arg in enumerate(node.args):
        if missing := len(shape) - len(arg.shape):
            args[n] = arrays.reshape(args[n], (1,) * missing + arg.shape)
    if op in COMPARISONS:
        return arrays.compare(op, *args)
    if op == "where":
        return arrays.where(*args)
    return args[0] if op in ("copy", "frozen") else arrays.call(op, *args)


def _view(node: Tensor, array: Any, arrays: Arrays) -> Any:
    (base, _, strides), shape = node.place, node.shape
    if (node.size, strides) == (base.size, dense_strides(shape)):
        return arrays.reshape(array, shape)
    flat = arrays.columns(arrays.reshape(array, (base.size,)), node.places.ravel())
    return arrays.reshape(flat, shape)
