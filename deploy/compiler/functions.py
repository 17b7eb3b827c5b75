"""Functions of tensors, in terms of the graph's few operations."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from psiforge._src.deploy.compiler.graph import Operand, Tensor, apply, concatenate, tensor, uniform

where, maximum, minimum, equal, frozen = (
    partial(apply, op) for op in ("where", "maximum", "minimum", "equal", "frozen")
)
sqrt, exp, log, sin, cos, floor = (
    partial(apply, op) for op in ("sqrt", "exp", "log", "sin", "cos", "floor")
)

_LARGEST_WHOLE_POWER = 16
# atan(x) / x as a polynomial in x², for x from 0 to 1.
_ATAN_SERIES = Chebyshev.interpolate(lambda t: np.arctan(t**0.5) / t**0.5, 8, [0, 1])
_ATAN = _ATAN_SERIES.convert(kind=Polynomial).coef.tolist()
# Abramowitz and Stegun, 7.1.26, which is within 1.5e-7.
_ERF = (0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def polynomial(coefficients: Sequence[Operand], x: Tensor) -> Tensor:
    """Σ c_k x^k."""
    total = tensor(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def sign(x: Tensor) -> Tensor:
    return (x > 0) - (x < 0)


def truncate(x: Tensor) -> Tensor:
    return where(x < 0, -floor(-x), floor(x))


def power(base: Tensor, exponent: Tensor) -> Tensor:
    """A negative base needs a constant, whole exponent."""
    if base.op == exponent.op == "constant":
        with np.errstate(all="ignore"):
            return tensor(base.data**exponent.data)
    known = uniform(exponent) if exponent.size == 1 else None
    if known == 0.5:
        return sqrt(base)
    if known is None or not known.is_integer() or abs(known) > _LARGEST_WHOLE_POWER:
        return exp(exponent * log(base))
    product = math.prod([base] * abs(int(known)), start=tensor(np.ones(base.shape)))
    return product if known >= 0 else 1 / product


def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + exp(minimum(-x, 80)))  # an infinite term would have no derivative


def tanh(x: Tensor) -> Tensor:
    series = x * polynomial([1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835], x * x)
    return where(abs(x) < 0.25, series, 2 * sigmoid(2 * x) - 1)


def erf(x: Tensor) -> Tensor:
    size = 1 - polynomial(_ERF, 1 / (1 + 0.3275911 * abs(x))) * exp(-x * x)
    return where(x < 0, -size, size)


def atan(x: Tensor) -> Tensor:
    steep = abs(x) > 1
    small = where(steep, 1 / x, x)
    angle = small * polynomial(_ATAN, small * small)
    return where(steep, math.pi / 2 * sign(x) - angle, angle)


def asin(x: Tensor) -> Tensor:
    if x.op == "constant":
        return tensor(np.arcsin(x.data))
    return 2 * atan(x / (1 + sqrt((1 - x) * (1 + x))))


def argmax(values: Tensor) -> Tensor:
    """The first place of the largest value along the last axis."""
    count = values.shape[-1]
    return where(values >= values.max(-1)[..., None], np.arange(count), count - 1).min(-1)


def pad(values: Tensor, widths: Sequence[Sequence[int]], fill: float = 0) -> Tensor:
    """With so many elements before and after, along each axis."""
    for axis, (before, after) in enumerate(widths):
        head, tail = values.shape[:axis], values.shape[axis + 1 :]
        ends = [np.full((*head, max(count, 0), *tail), fill) for count in (before, after)]
        kept = slice(max(-before, 0), values.shape[axis] + min(after, 0))
        values = concatenate([ends[0], values[(*[slice(None)] * axis, kept)], ends[1]], axis)
    return values
