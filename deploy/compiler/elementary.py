"""The elementary functions on vectors, with no branches. Each is within a few roundings.

A library's would take one lane at a time, and longer for some arguments than for others.
"""

import math
from collections.abc import Callable, Sequence

from psiforge._src.deploy.compiler.code import Code, Value

_ROUNDER = 1.5 * 2**23  # adding this rounds a float, and leaves the result in its lowest bits
_SIGN, _MANTISSA, _ONE, _TWO_TO_23 = 0x80000000, 0x007FFFFF, 0x3F800000, 0x4B000000
# Constants in parts, of which the first ones are so short that their multiples are exact.
_LN2 = (0.693359375, math.log(2) - 0.693359375)
_PI = (3.140625, 0.0009670257568359375, math.pi - 3.140625 - 0.0009670257568359375)
_EXP = [1 / math.factorial(k) for k in range(8)]
_SIN = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)]
_ATANH = [2 / (2 * k + 1) for k in range(5)]


def _call(code: Code, op: str, *args: Value | float) -> Value:
    return code.call(op, *(x if isinstance(x, str) else code.number(x) for x in args))


def _polynomial(code: Code, coefficients: Sequence[float], x: Value) -> Value:
    total = code.number(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _call(code, "multiply_add", total, x, coefficient)
    return total


def _less_multiple(code: Code, x: Value, factor: Value, parts: Sequence[float]) -> Value:
    for part in parts:
        x = _call(code, "multiply_add", factor, -part, x)
    return x


def _abs(code: Code, x: Value) -> Value:
    return code.call("bits_and", x, code.bits(_SIGN - 1))


def _floor(code: Code, x: Value) -> Value:
    large = code.call("bits_or", code.call("bits_and", x, code.bits(_SIGN)), code.bits(_TWO_TO_23))
    nearest = code.call("subtract", code.call("add", x, large), large)
    above = _call(code, "bits_and", code.call("less", x, nearest), 1)
    has_fraction = _call(code, "less", _abs(code, x), 2**23)
    return code.call("select", has_fraction, code.call("subtract", nearest, above), x)


def _exp(code: Code, x: Value) -> Value:
    """2^n e^r. At the limits, the exponent's bits make 2^n zero or infinite."""
    x = _call(code, "lesser_of", _call(code, "greater_of", x, -88), 89)
    rounded = _call(code, "multiply_add", x, 1 / math.log(2), _ROUNDER + 127)
    rest = _less_multiple(code, x, _call(code, "subtract", rounded, _ROUNDER + 127), _LN2)
    return code.call("multiply", _polynomial(code, _EXP, rest), code.call("to_exponent", rounded))


def _log(code: Code, x: Value) -> Value:
    """n ln 2 + 2 atanh((m - 1) / (m + 1)), for x = 2^n m and m within a factor √2 of 1."""
    biased = code.call("bits_or", code.call("from_exponent", x), code.bits(_TWO_TO_23))
    m = code.call("bits_or", code.call("bits_and", x, code.bits(_MANTISSA)), code.bits(_ONE))
    high = _call(code, "less", math.sqrt(2), m)
    n = code.call(
        "add", _call(code, "subtract", biased, 2**23 + 127), _call(code, "bits_and", high, 1)
    )
    m = code.call("select", high, _call(code, "multiply", m, 0.5), m)
    s = code.call("divide", _call(code, "subtract", m, 1), _call(code, "add", m, 1))
    series = code.call("multiply", s, _polynomial(code, _ATANH, code.call("multiply", s, s)))
    result = _call(code, "multiply_add", n, math.log(2), series)
    result = code.call("select", _call(code, "less", x, math.inf), result, x)
    result = _call(code, "select", _call(code, "equal", x, 0), -math.inf, result)
    return code.call("bits_or", result, _call(code, "less", x, 0))


def _wave(code: Code, x: Value, phase: float) -> Value:
    """sin(x + π phase), which is ± sin(r) for an r within π / 2 of zero."""
    rounded = _call(code, "add", _call(code, "multiply_add", x, 1 / math.pi, phase), _ROUNDER)
    turns = _call(code, "subtract", _call(code, "subtract", rounded, _ROUNDER), phase)
    rest = _less_multiple(code, x, turns, _PI)
    size = code.call("multiply", rest, _polynomial(code, _SIN, code.call("multiply", rest, rest)))
    return code.call("bits_xor", size, code.call("to_sign", rounded))


FUNCTIONS: dict[str, Callable[[Code, Value], Value]] = {
    "abs": _abs,
    "floor": _floor,
    "exp": _exp,
    "log": _log,
    "sin": lambda code, x: _wave(code, x, 0),
    "cos": lambda code, x: _wave(code, x, 0.5),
}
