"""An ONNX graph of opset 20 as tensors of one case."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from inspect import signature
from typing import Any

import numpy as np

from psiforge._src.deploy.compiler import functions as f
from psiforge._src.deploy.compiler import graph, images
from psiforge._src.deploy.compiler.graph import Tensor, apply, concatenate, take, tensor
from psiforge._src.deploy.compiler.onnx_file import TYPES, Node, UnsupportedError, read_graph
from psiforge._src.deploy.compiler.savings import merged_product

_FLOATS, _BOOL = (1, 11), 9  # of the TYPES


def translate(file: bytes, inputs: Mapping[str, Tensor], wanted: Sequence[str]) -> list[Tensor]:
    """The graph's values of the wanted names, for those inputs.

    Raises:
        UnsupportedError: If they need an operation that we lack. The message names it.
    """
    nodes, constants = read_graph(file)
    values = {name: tensor(array) for name, array in constants.items()} | dict(inputs)
    whole = {name for name, array in constants.items() if array.dtype.kind in "iu"}
    for node in nodes:
        results = _results(node, [values[name] if name else None for name in node.inputs])
        if _gives_integers(node, whole):
            whole.update(node.outputs)
            results = [f.truncate(results[0])] if node.op == "Div" else results
        values.update(zip(node.outputs, results, strict=False))
    return [values[name] for name in wanted]


def _results(node: Node, args: list[Tensor | None]) -> list[Tensor]:
    try:
        operator = _OPERATORS[node.op]
        signature(operator).bind(*args, **node.attributes)
    except KeyError, TypeError:
        cause = " with these attributes" if node.op in _OPERATORS else ""
    else:
        try:
            results = operator(*args, **node.attributes)
            return results if isinstance(results, list) else [results]
        except NotImplementedError as error:
            cause = f" with {error}"
    raise UnsupportedError(
        f"The model's graph has the operation {node.op}{cause}, which psiforge can't compile. "
        "Write the network without it, or deploy all of its map for onnx."
    )


def _gives_integers(node: Node, whole: set[str]) -> bool:
    if node.op == "Cast":
        return node.attributes["to"] not in _FLOATS
    if node.op in ("Constant", "ConstantOfShape"):
        return any(np.asarray(each).dtype.kind in "iu" for each in node.attributes.values())
    return node.op in ("Shape", "ArgMax", "ArgMin") or node.inputs[node.op == "Where"] in whole


def _known(values: Tensor | None, default: Sequence[int] = ()) -> list[int]:
    """The whole numbers of a shape or of some axes."""
    if values is None:
        return list(default)
    if values.op != "constant":
        raise NotImplementedError("a shape that depends on the inputs")
    return [int(each) for each in values.data.ravel()]


def _cast(x: Tensor, to: int, saturate: int = 1) -> Tensor:
    if to not in TYPES:
        raise NotImplementedError("a type other than float32")
    return x if to in _FLOATS else 1 - f.equal(x, 0) if to == _BOOL else f.truncate(x)


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    x = f.maximum(x, low) if low else x
    return f.minimum(x, high) if high else x


def _gemm(
    a: Tensor, b: Tensor, c: Tensor | None = None, alpha: float = 1, beta: float = 1, **turned: int
) -> Tensor:
    a, b = (x.transpose() if turned.get(key) else x for x, key in ((a, "transA"), (b, "transB")))
    return merged_product(a, b) * alpha + (c * beta if c else 0)


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * f.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
    return 0.5 * x * (1 + f.erf(x * math.sqrt(0.5)))


def _reduction(
    op: str, x: Tensor, axes: Tensor | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    rank = len(x.shape)
    gone = sorted(
        axis % rank for axis in _known(axes) or range(0 if noop_with_empty_axes else rank)
    )
    kept = [n for axis, n in enumerate(x.shape) if axis not in gone]
    shape = [1 if axis in gone else n for axis, n in enumerate(x.shape)] if keepdims else kept
    if not gone:
        return x
    if gone[-1] - gone[0] >= len(gone):  # they are no neighbours
        x = x.transpose(*gone, *(axis for axis in range(rank) if axis not in gone))
        gone = list(range(len(gone)))
    x = x.reshape(*x.shape[: gone[0]], -1, *x.shape[gone[-1] + 1 :])
    total = graph.reduce("sum" if op == "mean" else op, x, gone[0]).reshape(*shape)
    return total * (total.size / x.size) if op == "mean" else total


def _argmax(x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        raise NotImplementedError("select_last_index")
    found = f.argmax(x.viewed(lambda a: np.moveaxis(a, axis, -1)))
    return found.viewed(lambda a: np.expand_dims(a, axis)) if keepdims else found


def _softmax(x: Tensor, axis: int = -1) -> Tensor:
    terms = f.exp(x - _reduction("amax", x, tensor(axis)))
    return terms * (1 / _reduction("sum", terms, tensor(axis)))


def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    axes = tensor(np.arange(len(x.shape))[axis:])
    centred = x - _reduction("mean", x, axes)
    spread = f.sqrt(_reduction("mean", centred * centred, axes) + epsilon)
    return centred * (1 / spread) * scale + (bias or 0)


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return x.reshape(*(n or (0 if allowzero else x.shape[k]) for k, n in enumerate(_known(shape))))


def _slice(x: Tensor, starts: Tensor, ends: Tensor, *rest: Tensor | None) -> Tensor:
    axes, steps, key = (*rest, None, None)[0], (*rest, None, None)[1], [slice(None)] * len(x.shape)
    ranges = map(slice, _known(starts), _known(ends), _known(steps, [1] * starts.size), strict=True)
    for axis, chosen in zip(_known(axes, range(starts.size)), ranges, strict=True):
        key[axis] = chosen
    return x[*key]


def _split(
    x: Tensor, sizes: Tensor | None = None, axis: int = 0, num_outputs: int = 1
) -> list[Tensor]:
    ends = np.cumsum([0, *_known(sizes, [math.ceil(x.shape[axis] / num_outputs)] * num_outputs)])
    return [_slice(x, *map(tensor, (*ends[k : k + 2], axis))) for k in range(len(ends) - 1)]


def _pad(
    x: Tensor,
    pads: Tensor,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
    mode: str = "constant",
) -> Tensor:
    widths = np.zeros((len(x.shape), 2), np.int64)
    widths[_known(axes, range(len(x.shape)))] = np.reshape(_known(pads), (2, -1)).T
    if mode != "constant":
        return take(x, np.pad(_places(x), widths, mode))  # type: ignore[call-overload]
    if (value := graph.uniform(fill or tensor(0))) is None:
        raise NotImplementedError("a value that depends on the inputs")
    return f.pad(x, widths.tolist(), value)


def _places(x: Tensor) -> np.ndarray:
    return np.arange(x.size).reshape(x.shape)


def _from_end(index: Tensor, length: Any) -> Tensor:
    return f.where(index < 0, index + length, index)


def _gather(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    axis %= len(x.shape)
    if index.op == "constant" and not index.shape:
        return x[*[slice(None)] * axis, int(index.data)]
    starts, rank = _places(x).take(0, axis), len(index.shape)
    taken = take(x, _from_end(index, x.shape[axis]) * math.prod(x.shape[axis + 1 :]), starts)
    return taken.viewed(lambda a: np.moveaxis(a, range(-rank, 0), range(axis, axis + rank)))


def _gather_elements(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    axis %= len(x.shape)
    starts = _places(x).take([0], axis)[*map(slice, index.shape)]
    return take(x, _from_end(index, x.shape[axis]) * math.prod(x.shape[axis + 1 :]) + starts)


def _gather_nd(x: Tensor, index: Tensor, batch_dims: int = 0) -> Tensor:
    if batch_dims:
        raise NotImplementedError("batch_dims")
    depth, rank = index.shape[-1], len(index.shape) - 1
    steps = np.array(graph.dense_strides(x.shape)[:depth])
    taken = take(x, _from_end(index, np.array(x.shape[:depth])) @ steps, _places(x)[(0,) * depth])
    return taken.viewed(lambda a: np.moveaxis(a, range(-rank, 0), range(rank)))


def _cumulative_sum(x: Tensor, axis: Tensor, exclusive: int = 0, reverse: int = 0) -> Tensor:
    (along,) = _known(axis)
    terms = np.triu(np.ones((x.shape[along],) * 2), exclusive)
    sums = x.viewed(lambda a: np.moveaxis(a, along, -1)) @ (terms.T if reverse else terms)
    return sums.viewed(lambda a: np.moveaxis(a, -1, along))


def _tile(x: Tensor, repeats: Tensor) -> Tensor:
    for axis, count in enumerate(_known(repeats)):
        x = concatenate([x] * count, axis)
    return x


def _of_all(op: str) -> Callable[..., Tensor]:
    return lambda *args: reduce(partial(apply, op), args)


_SAME = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "Where": "where"}
_SAME |= {"Less": "less", "LessOrEqual": "less_equal", "And": "multiply", "Or": "maximum"}
_SAME |= {op: op.lower() for op in ("Equal", "Sqrt", "Exp", "Log", "Sin", "Cos", "Floor", "Abs")}
_REDUCTIONS = {"ReduceSum": "sum", "ReduceMean": "mean", "ReduceMax": "amax", "ReduceMin": "amin"}
_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: partial(apply, op) for name, op in _SAME.items()},
    **{name: partial(_reduction, op) for name, op in _REDUCTIONS.items()},
    "ReduceL1": lambda x, *axes, **how: _reduction("sum", abs(x), *axes, **how),
    "ReduceL2": lambda x, *axes, **how: f.sqrt(_reduction("sum", x * x, *axes, **how)),
    "ReduceSumSquare": lambda x, *axes, **how: _reduction("sum", x * x, *axes, **how),
    "ArgMax": _argmax,
    "ArgMin": lambda x, **how: _argmax(-x, **how),
    "CumSum": _cumulative_sum,
    "Max": _of_all("maximum"),
    "Min": _of_all("minimum"),
    "Sum": _of_all("add"),
    "Greater": lambda x, y: x > y,
    "GreaterOrEqual": lambda x, y: x >= y,
    "Not": lambda x: 1 - x,
    "Xor": lambda x, y: abs(x - y),
    "IsNaN": lambda x: 1 - f.equal(x, x),
    "IsInf": lambda x, detect_negative=1, detect_positive=1: (
        detect_negative * f.equal(x, -math.inf) + detect_positive * f.equal(x, math.inf)
    ),
    "Cast": _cast,
    "Identity": lambda x: x,
    "Neg": lambda x: -x,
    "Reciprocal": lambda x: 1 / x,
    "Sign": f.sign,
    "Ceil": lambda x: -f.floor(-x),
    "Mod": lambda x, y, fmod=0: x - y * (f.truncate if fmod else f.floor)(x / y),
    "Clip": _clip,
    "Pow": f.power,
    "Tan": lambda x: f.sin(x) / f.cos(x),
    "Asin": f.asin,
    "Acos": lambda x: math.pi / 2 - f.asin(x),
    "Atan": f.atan,
    "Erf": f.erf,
    "Tanh": f.tanh,
    "Sigmoid": f.sigmoid,
    "Relu": lambda x: f.maximum(x, 0),
    "LeakyRelu": lambda x, alpha=0.01: f.where(x < 0, alpha * x, x),
    "PRelu": lambda x, slope: f.where(x < 0, slope * x, x),
    "Elu": lambda x, alpha=1: f.where(x < 0, alpha * (f.exp(x) - 1), x),
    "Softplus": lambda x: f.where(x > 20, x, f.log(1 + f.exp(x))),
    "Gelu": _gelu,
    "Softmax": _softmax,
    "LayerNormalization": _layer_norm,
    "MatMul": merged_product,
    "Gemm": _gemm,
    "Conv": images.convolution,
    "MaxPool": images.max_pool,
    "Resize": images.resize,
    "GridSample": images.grid_sample,
    "Constant": lambda **value: tensor(*value.values()),
    "ConstantOfShape": lambda shape, value=0: tensor(np.full(_known(shape), np.ravel(value)[0])),
    "Range": lambda start, end, step: tensor(np.arange(start.data, end.data, step.data)),
    "Shape": lambda x, start=0, end=None: tensor(x.shape[start:end]),
    "Reshape": _reshape,
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Squeeze": lambda x, axes=None: x.viewed(lambda a: a.squeeze(tuple(_known(axes)) or None)),
    "Unsqueeze": lambda x, axes: x.viewed(lambda a: np.expand_dims(a, tuple(_known(axes)))),
    "Transpose": lambda x, perm=(): x.transpose(*perm),
    "Expand": lambda x, shape: x.expand(*np.broadcast_shapes(x.shape, _known(shape))),
    "Concat": lambda *parts, axis: concatenate(parts, axis),
    "Tile": _tile,
    "Slice": _slice,
    "Split": _split,
    "Pad": _pad,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
}
