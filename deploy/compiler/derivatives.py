"""A graph's first derivatives, as a further graph. They are carried forwards from the input."""

import math
from collections.abc import Sequence

import numpy as np

from psiforge._src.deploy.compiler.functions import cos, equal, sign, sin, where
from psiforge._src.deploy.compiler.graph import (
    COMPARISONS,
    Tensor,
    concatenate,
    matmul,
    ordered,
    take,
    tensor,
    view,
)

type _Slope = Tensor | None  # with a first axis for the inputs; None stands for zero

_STEPWISE = (*COMPARISONS, "floor", "frozen", "constant", "input")


def jacobians(results: Sequence[Tensor], row: Tensor, count: int) -> list[Tensor]:
    """Each result's derivatives by so many first elements of an input, along a new first axis."""
    slopes: dict[Tensor, Tensor] = {row: tensor(np.eye(count, row.size))}
    for node in ordered(results):
        given = [slopes.get(arg) for arg in node.args]
        if node.op not in _STEPWISE and any(given) and (slope := _slope(node, given, count)):
            slopes[node] = slope.expand(count, *node.shape)
    return [slopes.get(each) or tensor(np.zeros((count, *each.shape))) for each in results]


def _slope(node: Tensor, given: list[_Slope], count: int) -> _Slope:
    (x, *_), (slope, *_) = node.args, given
    if node.op == "concatenate":
        pairs = zip(given, node.args, strict=True)
        return concatenate([d or np.zeros((count, *arg.shape)) for d, arg in pairs], node.data + 1)
    if node.op not in ("view", "take", "sum", "amax", "amin"):
        pairs = zip(given, node.args, strict=True)
        rank = len(node.shape)
        return _broadcasting(node, [d and d[:, *[None] * (rank - len(a.shape))] for d, a in pairs])
    if slope is None:
        return None
    if node.op == "view":
        flat, start, (row, step) = slope.reshape(count, x.size).place
        offset, strides = node.data
        return view(
            flat,
            (count, *node.shape),
            start + step * offset,
            [row, *np.multiply(strides, step).tolist()],
        )
    if node.op == "take":
        offsets = np.add.outer(np.arange(count) * x.size, node.data)
        return take(slope, node.args[1], offsets).reshape(count, *node.shape)
    if node.op == "sum":
        return slope.sum(node.data + 1)
    chosen = equal(x, node.viewed(lambda layout: np.expand_dims(layout, node.data)))
    return where(chosen, slope, 0).sum(node.data + 1) / chosen.sum(node.data)


def _broadcasting(node: Tensor, given: list[_Slope]) -> _Slope:
    """For a matrix product or an elementwise operation, from slopes of the result's rank."""
    x, y = node.args[0], node.args[-1]
    dx, dy = given[0], given[-1]
    terms: list[_Slope]
    match node.op:
        case "matmul":
            terms = [dx and matmul(dx, y), dy and matmul(x, dy)]
        case "add":
            terms = [dx, dy]
        case "subtract":
            terms = [dx, dy and -dy]
        case "multiply":
            terms = [dx and dx * y, dy and dy * x]
        case "divide":
            terms = [dx and dx * (1 / y), dy and dy * (-node / y)]
        case "maximum" | "minimum":
            terms = [where(equal(node, x), dx or 0, dy or 0)]
        case "where":
            terms = [where(x, given[1] or 0, dy or 0) if given[1] or dy else None]
        case _:
            terms = [dx and dx * _derivative(node.op, x, node)]
    present = [each for each in terms if each]
    return sum(present[1:], present[0]) if present else None


def _derivative(op: str, x: Tensor, result: Tensor) -> Tensor | float:
    """A root or a logarithm is given no slope at 0, where the true one would make NaN of zeros."""
    match op:
        case "sqrt":
            return where(x > 0, 0.5 / result, 0)
        case "log":
            return where(result > -math.inf, 1 / x, 0)
        case "exp":
            return result
        case "sin":
            return cos(x)
        case "cos":
            return -sin(x)
        case "abs":
            return sign(x)
    return 1.0
