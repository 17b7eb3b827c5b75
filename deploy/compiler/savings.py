"""Ways to get the same values from fewer weights. Reading the weights takes most of a call's time.

A machine's flux map is a linear function of some hundred numbers. So a few of its nodes, or a
matrix product with them, can be had without the whole map.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from psiforge._base.arrays import Doubles, Integers
from psiforge._src.deploy.compiler.graph import (
    ELEMENTWISE,
    Tensor,
    apply,
    matmul,
    ordered,
    replaced,
    tensor,
)

type _Box = tuple[slice, ...]

_FEWEST_WEIGHTS, _MOST_WEIGHTS = 2**12, 2**23  # of a matrix that is merged with earlier steps
_DEEPEST = 12  # steps back
_ALL = slice(None)


def merged_product(row: Tensor, matrix: Tensor) -> Tensor:
    """row @ matrix. A constant matrix joins the linear steps before it, if that saves weights."""
    is_plain = matrix.op == "constant" and row.shape == (1, matrix.shape[0])
    if not is_plain or len(matrix.shape) != 2 or matrix.size < _FEWEST_WEIGHTS:
        return row @ matrix
    return _cheapest(row, matrix.data.T[:, None].astype(np.float64), _DEEPEST).build()


class _Way(NamedTuple):
    terms: int  # the rows of all its matrices
    build: Callable[[], Tensor]


def _cheapest(node: Tensor, weights: Doubles, depth: int) -> _Way:
    """The way to a row of sums over a node, for weights of the shape (sums, *node.shape)."""
    flat = weights.reshape(len(weights), -1).T
    if node.op == "constant":
        return _Way(0, lambda: tensor(node.data.reshape(1, -1) @ flat))
    direct = _Way(node.size, lambda: node.reshape(1, -1) @ flat)
    largest = max((arg.size for arg in node.args if arg.op != "constant"), default=0)
    if not depth or largest * len(weights) > _MOST_WEIGHTS:
        return direct
    parts, factor = _linear_parts(node, weights)
    ways = [_cheapest(arg, _summed_to(arg, each), depth - 1) for arg, each in parts]
    if not ways or (terms := sum(each.terms for each in ways)) >= direct.terms:
        return direct
    return _Way(terms, lambda: sum((each.build() for each in ways), tensor(0)) * factor)


def _linear_parts(node: Tensor, weights: Doubles) -> tuple[list[tuple[Tensor, Doubles]], Tensor]:
    """The arguments in which a node is linear, with their weights; and a factor on the sums."""
    a, b, one = *(node.args[:1] + node.args[-1:] or (node, node)), tensor(1)
    match node.op:
        case "add":
            return [(a, weights), (b, weights)], one
        case "copy":
            return [(a, weights)], one
        case "view":
            spread = np.zeros((a.size, len(weights)))
            np.add.at(spread, node.places.ravel(), weights.reshape(len(weights), -1).T)
            return [(a, spread.T.reshape(-1, *a.shape))], one
        case "multiply" if b.op == "constant":
            return [(a, weights * b.data)], one
        case "multiply" if b.size == 1:
            return [(a, weights)], b.reshape()
        case "matmul" if b.op == "constant":
            return [(a, weights @ np.swapaxes(b.data, -1, -2))], one
        case "matmul" if a.op == "constant":
            return [(b, np.swapaxes(a.data, -1, -2) @ weights)], one
    return [], one


def _summed_to(node: Tensor, weights: Doubles) -> Doubles:
    """The weights of an argument that was broadcast."""
    weights = weights.sum(tuple(range(1, weights.ndim - len(node.shape))))
    return weights.sum(tuple(k for k, n in enumerate(node.shape, 1) if n == 1), keepdims=True)


def without_whole(whole: Tensor, results: Sequence[Tensor]) -> list[Tensor]:
    """The same results. If they read under half of `whole`, only those parts are worked out."""
    base = whole.place[0]
    readers = [node for node in ordered(results) if base in node.args]
    boxes = {node: _box(base, node.places) if node.op == "view" else None for node in readers}
    if base in results or not all(boxes.values()) or 2 * sum(x.size for x in boxes) > base.size:
        return list(results)

    @cache
    def part(node: Tensor, box: _Box) -> Tensor:
        box = tuple(each if n > 1 else _ALL for each, n in zip(box, node.shape, strict=True))
        if (shape := node[box].shape) == node.shape or not node.args:
            return node[box]
        a, b = node.args[0], node.args[-1]
        if node.op in ELEMENTWISE:
            return apply(node.op, *(part(x, box[len(box) - len(x.shape) :]) for x in node.args))
        if node.op == "matmul":
            rows, columns = (*box[:-1], _ALL), (*box[:-2], _ALL, box[-1])
            return matmul(part(a, rows[-len(a.shape) :]), part(b, columns[-len(b.shape) :]))
        if node.op == "view" and (inner := _box(a, node.places[box])):
            return part(a, inner).reshape(*shape)
        if node.op == "view" and a.op == "matmul" and a.size == a.shape[-1]:
            row, matrix = a.args
            if matrix.op == "constant":
                return (row @ matrix.data[..., node.places[box].ravel()]).reshape(*shape)
        return node[box]

    return replaced(results, {x: part(base, box).reshape(*x.shape) for x, box in boxes.items()})


def _box(node: Tensor, places: Integers) -> _Box | None:
    """The slices of a node that give those places of its flattened values, in that order."""
    lines = [np.unique(each) for each in np.unravel_index(places, node.shape)]
    box = tuple(slice(x[0], x[-1] + 1, max(x[:2][-1] - x[0], 1)) for x in lines)
    chosen = np.arange(node.size).reshape(node.shape)[box]
    return box if np.array_equal(chosen.ravel(), places.ravel()) else None
