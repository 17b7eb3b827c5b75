"""Tensors of one case, as the nodes of a graph. They are used as numpy's arrays are.

Every value is a float32: a flag is 0 or 1, and an index is a whole number. Making a node folds
constants, and returns the existing node if there is an equal one.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from psiforge._base.arrays import Floats, Integers

type Shape = tuple[int, ...]
type Operand = Tensor | ArrayLike

COMPARISONS = ("less", "less_equal", "equal")
# The operations that work element by element. `frozen` is a copy that has no derivative.
ELEMENTWISE = (
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "where", "copy", "frozen"),
    *("sqrt", "exp", "log", "sin", "cos", "floor", "abs", *COMPARISONS),
)
REDUCTIONS = ("sum", "amax", "amin")

_SHORT_SUM = 4  # a matrix product with no more terms is written out, and so joins its neighbours
_NODES: "WeakValueDictionary[tuple[Any, ...], Tensor]" = WeakValueDictionary()


class Tensor:
    """The result of `op` on `args`.

    `data` is an input's name, a constant's array, a view's offset and strides in its flattened
    argument, the axis of a reduction or of a concatenation, or the offsets of a `take`.
    """

    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    def __init__(self, op: str, args: "tuple[Tensor, ...]", shape: Shape, data: Any = None) -> None:
        self.op, self.args, self.shape, self.data = op, args, shape, data
        self.size = math.prod(shape)

    def __add__(self, other: Operand) -> "Tensor":
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> "Tensor":
        return apply("subtract", self, other)

    def __mul__(self, other: Operand) -> "Tensor":
        return apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Tensor":
        return apply("divide", self, other)

    def __matmul__(self, other: Operand) -> "Tensor":
        return matmul(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Operand) -> "Tensor":
        return apply("subtract", other, self)

    def __rtruediv__(self, other: Operand) -> "Tensor":
        return apply("divide", other, self)

    def __rmatmul__(self, other: Operand) -> "Tensor":
        return matmul(other, self)

    def __neg__(self) -> "Tensor":
        return self * -1

    def __abs__(self) -> "Tensor":
        return apply("abs", self)

    def __lt__(self, other: Operand) -> "Tensor":
        return apply("less", self, other)

    def __le__(self, other: Operand) -> "Tensor":
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> "Tensor":
        return apply("less", other, self)

    def __ge__(self, other: Operand) -> "Tensor":
        return apply("less_equal", other, self)

    def __getitem__(self, key: Any) -> "Tensor":
        """With whole numbers, slices and None."""
        key = key if isinstance(key, tuple) else (key,)
        return self.viewed(lambda layout: layout[key if ... in key else (*key, ...)])

    def reshape(self, *shape: int) -> "Tensor":
        shape = np.broadcast_to(0, self.shape).reshape(shape).shape
        try:
            return self.viewed(lambda layout: layout.reshape(shape, copy=False))
        except ValueError:
            return apply("copy", self).reshape(*shape)

    def transpose(self, *axes: int) -> "Tensor":
        return self.viewed(lambda layout: layout.transpose(*axes))

    def expand(self, *shape: int) -> "Tensor":
        return self.viewed(lambda layout: np.broadcast_to(layout, shape))

    def clip(self, low: Operand, high: Operand) -> "Tensor":
        return apply("minimum", apply("maximum", self, low), high)

    def sum(self, axis: int | None = None) -> "Tensor":
        return reduce("sum", self, axis)

    def max(self, axis: int | None = None) -> "Tensor":
        return reduce("amax", self, axis)

    def min(self, axis: int | None = None) -> "Tensor":
        return reduce("amin", self, axis)

    @property
    def place(self) -> "tuple[Tensor, int, Shape]":
        """The tensor that holds the values, and their offset and strides in it."""
        if self.op == "view":
            return self.args[0], self.data[0], self.data[1]
        return self, 0, dense_strides(self.shape)

    @property
    def places(self) -> Integers:
        """Where each element stands in the flattened tensor that holds it."""
        (_, offset, strides), lines = self.place, np.indices(self.shape, sparse=True)
        steps = (line * stride for line, stride in zip(lines, strides, strict=True))
        return np.asarray(sum(steps, offset))

    def viewed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Tensor":
        """The view that a function makes of an array. numpy works out its strides for us."""
        base, offset, strides = self.place
        before = as_strided(np.zeros(1, np.int8), self.shape, strides)  # which is never read
        after = change(before)
        return view(
            base, after.shape, offset + after.ctypes.data - before.ctypes.data, after.strides
        )


def dense_strides(shape: Shape) -> Shape:
    """In elements, with 0 for an axis of length 1."""
    return tuple(math.prod(shape[axis + 1 :]) * (n > 1) for axis, n in enumerate(shape))


def placeholder(name: str, *shape: int) -> Tensor:
    """An input."""
    return Tensor("input", (), shape, name)


def tensor(value: Operand) -> Tensor:
    """The value itself, or a constant."""
    if isinstance(value, Tensor):
        return value
    with np.errstate(over="ignore"):
        array = np.array(value, np.float32, order="C")
    key = array.shape, hashlib.sha1(array.tobytes(), usedforsecurity=False).digest()
    return _NODES.setdefault(key, Tensor("constant", (), array.shape, array))


def uniform(node: Tensor) -> float | None:
    """The one value of a constant whose elements are all alike."""
    if node.op != "constant" or not node.size:
        return None
    first = node.data.flat[0]
    return float(first) if node.size == 1 or (node.data == first).all() else None


def apply(op: str, *operands: Operand) -> Tensor:
    """One of the ELEMENTWISE operations, which broadcast."""
    args = [tensor(each) for each in operands]
    shape = np.broadcast_shapes(*(each.shape for each in args))
    if op in ("add", "multiply", "maximum", "minimum") and args[0].op == "constant":
        args.reverse()
    neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
    if op in neutral and uniform(args[1]) == neutral[op]:
        return args[0].expand(*shape)
    return _node(op, args, shape)


def view(base: Tensor, shape: Shape, offset: int, strides: Sequence[int]) -> Tensor:
    """Elements of a tensor that is no view itself."""
    strides = tuple(stride * (n > 1) for stride, n in zip(strides, shape, strict=True))
    if (shape, offset, strides) == (base.shape, 0, dense_strides(shape)):
        return base
    return _node("view", [base], shape, (offset, strides))


def matmul(left: Operand, right: Operand) -> Tensor:
    """As numpy's."""
    a, b = tensor(left), tensor(right)
    if len(a.shape) == 1:
        return matmul(a[None], b)[..., 0, :] if len(b.shape) > 1 else (a * b).sum()
    if len(b.shape) == 1:
        return matmul(a, b[:, None])[..., 0]
    terms, batch = a.shape[-1], np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    assert terms == b.shape[-2], (a.shape, b.shape)
    shape = (*batch, a.shape[-2], b.shape[-1])
    if a.op == b.op == "constant":
        return _node("matmul", [a, b], shape)
    if terms <= _SHORT_SUM:
        parts = [a[..., k, None] * b[..., k, None, :] for k in range(terms)]
        return sum(parts[1:], parts[0])
    if shape[-1] == 1:  # the kernel's vectors run along the result's rows
        row = b[..., None, :, 0]
        if a.op == "constant" and shape[-2] > 1:
            return matmul(row, np.swapaxes(a.data, -1, -2)).reshape(*shape)
        return (a * row).sum(-1)[..., None]
    return _node("matmul", [a, b], shape)


def reduce(op: str, values: Tensor, axis: int | None = None) -> Tensor:
    """One of the REDUCTIONS along an axis, or over all elements."""
    if axis is None:
        values, axis = values.reshape(-1), 0
    axis %= len(values.shape)
    shape = values.shape[:axis] + values.shape[axis + 1 :]
    if values.shape[axis] == 1:
        return values.reshape(*shape)
    return _node(op, [values], shape, axis)


def concatenate(operands: Iterable[Operand], axis: int = 0) -> Tensor:
    """As numpy's."""
    given = [tensor(each) for each in operands]
    parts, axis = [each for each in given if each.size] or given[:1], axis % len(given[0].shape)
    shape = list(parts[0].shape)
    shape[axis] = sum(each.shape[axis] for each in parts)
    return parts[0] if len(parts) == 1 else _node("concatenate", parts, tuple(shape), axis)


def stack(operands: Iterable[Operand], axis: int = 0) -> Tensor:
    """As numpy's."""
    parts = [tensor(each).viewed(lambda a: np.expand_dims(a, axis)) for each in operands]
    return concatenate(parts, axis)


def take(values: Operand, index: Operand, offsets: ArrayLike = 0) -> Tensor:
    """The flattened values at `offsets + index`, with the shape of the offsets and then the index.

    An index is kept within the values, even if it is NaN. The offsets must not be negative.
    """
    source, places, steps = tensor(values).reshape(-1), tensor(index), np.asarray(offsets, np.int64)
    last = source.size - 1 - int(steps.max())
    assert steps.min() >= 0
    assert 0 <= last < 2**24
    places = apply("minimum", apply("where", places > 0, places, 0), last)
    shape = steps.shape + places.shape
    return _node("take", [source, places], shape, tuple(steps.ravel().tolist()))


def ordered(results: Iterable[Tensor]) -> list[Tensor]:
    """The nodes that the results need and no others, each after its arguments."""
    order: dict[Tensor, None] = {}
    waiting = list(results)[::-1]
    while waiting:
        if missing := [each for each in waiting[-1].args if each not in order]:
            waiting += missing[::-1]
        else:
            order[waiting.pop()] = None
    return list(order)


def replaced(results: Sequence[Tensor], views: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """The results, with other tensors in the place of some views."""
    new = dict(views)
    for node in ordered(results):
        if node not in new and any(arg in new for arg in node.args):
            new[node] = _node(node.op, [new.get(x, x) for x in node.args], node.shape, node.data)
    return [new.get(each, each) for each in results]


def _node(op: str, args: Sequence[Tensor], shape: Shape, data: Any = None) -> Tensor:
    node = Tensor(op, tuple(args), shape, data)
    if all(each.op == "constant" for each in args):
        return tensor(_folded(node))
    return _NODES.setdefault((op, *map(id, args), shape, data), node)


def _folded(node: Tensor) -> Floats:
    from psiforge._src.deploy.compiler.evaluation import evaluate  # which imports this module

    return evaluate([node], {})[0][0]
